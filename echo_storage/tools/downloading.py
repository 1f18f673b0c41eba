"""The tool that hands a file, or a folder as a zip, to the user."""

import functools
import io
import posixpath
import shutil
import tempfile
import time
from collections.abc import Mapping
from typing import IO, Annotated, NamedTuple

from echo_storage.errors import AccessDeniedError, InvalidPathError, IsAFolderError, LimitError, NotFoundError, listed
from echo_storage.spaces import FileCard, SpaceRouter, Version
from echo_storage.spaces.cards import CardStream, Pin, gone, open_pinned
from echo_storage.text.clipping import well_formed
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import tool
from echo_storage.tools.paths import REPORT_PREFIX
from echo_storage.tools.reports import artifact_finalize
from echo_storage.tools.results import ToolResult
from echo_storage.tools.revising_reports import report_at
from echo_storage.units import MB, human_size, limit
from echo_storage.volume.streams import sha256_of

ZIP = "z1"  # The kind of a ref that stands for a folder.
_MAX_FILES = 10_000
_MAX_FOLDER_BYTES = 900  # What a ref has room for.
_EARLIEST_IN_A_ZIP = 315_619_200  # 2 January 1980.


class _Moment(NamedTuple):
    """A folder as it once was. No zip is stored: it is made again from the folder and its history.

    Attributes:
        folder: Its full path.
        modified: The latest time at which one of its files had been written.
        replaced: The latest time at which one had gone to history.
    """

    folder: str
    modified: float
    replaced: float


@tool("Give the user a file, or a folder as a zip.", needs="files", read_only=True)
def download_file(context: Context, path: Annotated[str, "Its full path."]) -> ToolResult:
    try:
        if path.startswith(REPORT_PREFIX):
            raise NotFoundError("This chat has no such finished report.")
        card = context.files.download(path)
    except IsAFolderError:
        if context.files.resolve(path) == "/":
            raise
        return _download_folder(context.files, context.files.stat(path).path)
    except NotFoundError:
        report = report_at(context, path)
        if report is None or report.state != "final":
            raise
        return artifact_finalize.run(context, report.id)  # Of a finished report, that only gives the cards again.
    return ToolResult(f"The user can now download {card.path} ({human_size(card.size)}).", cards=(card,))


def open_zip_card(files: SpaceRouter, ref: str) -> CardStream:
    pin = Pin.parse(ref)
    try:
        modified, replaced, folder = pin.target.split(" ", 2)
        moment = _Moment(folder, float(modified), float(replaced))
        now = functools.partial(_zip_now, files, moment)
        then = functools.partial(_zip_then, files, moment)
        return open_pinned(_card(files, pin, folder), [now, then])
    except (ValueError, OverflowError, AccessDeniedError):
        raise gone() from None


def _download_folder(files: SpaceRouter, folder: str) -> ToolResult:
    if len(folder.encode()) > _MAX_FOLDER_BYTES:
        raise InvalidPathError("The folder's path is too long for a download. Move it higher up.")
    times = _times_of_files(files, folder)
    if not times:
        raise NotFoundError(f"{folder} holds no files, so there is nothing to download.")
    replaced = max((version.replaced.timestamp() for version in files.history(folder)), default=0)
    moment = _Moment(folder, max(times.values()), replaced)
    with _zip(files, moment, dict.fromkeys(times)) as stream:
        sha256 = sha256_of(stream)
        pin = Pin(ZIP, stream.tell(), sha256, f"{moment.modified} {moment.replaced} {folder}")
    card = _card(files, pin, folder)
    count = "1 file" if len(times) == 1 else f"{len(times):,} files"
    text = f"The user can now download {folder}/ as {card.name} ({count}, {human_size(card.size)})."
    space = next(each for each in files.spaces if f"{folder}/".startswith(f"/{each.name}/"))
    if getattr(space, "directory", None) is not None:
        text += " It leaves out links, .git and what git ignores."
    return ToolResult(text, cards=(card,))


def _card(files: SpaceRouter, pin: Pin, folder: str) -> FileCard:
    return FileCard(posixpath.basename(folder) + ".zip", folder, pin, functools.partial(open_zip_card, files))


def _times_of_files(files: SpaceRouter, folder: str) -> dict[str, float]:
    """By path, when each file in the folder was written."""
    paths = files.glob("**", folder)
    if paths.truncated or len(paths) > _MAX_FILES:
        raise LimitError(f"{folder} has over {_MAX_FILES:,} files, the limit for a zip. Give a folder inside it.")
    if paths.skipped:
        raise AccessDeniedError(f"{listed(list(paths.skipped))} cannot be read, so the zip would not be whole.")
    infos = [info for info in map(files.stat, paths) if info.kind == "file"]
    max_bytes = limit(files.layout.config.spaces.max_file_mb, MB)
    if sum(info.size for info in infos) > max_bytes:
        raise LimitError(f"{folder} holds over {human_size(max_bytes)}, the limit for a zip. Give a folder inside it.")
    return {info.path: info.modified.timestamp() for info in infos}


def _zip_now(files: SpaceRouter, moment: _Moment) -> IO[bytes]:
    return _zip(files, moment, dict.fromkeys(_times_of_files(files, moment.folder)))


def _zip_then(files: SpaceRouter, moment: _Moment) -> IO[bytes]:
    """Each file that has not been written since, and the first version that has been kept since of each other."""
    contents: dict[str, Version | None] = {}
    if files.exists(moment.folder):
        times = _times_of_files(files, moment.folder)
        contents = {path: None for path, modified in times.items() if modified <= moment.modified}
    for version in files.history(moment.folder):
        if version.replaced.timestamp() > moment.replaced:
            contents[version.path] = version
    return _zip(files, moment, contents)


def _zip(files: SpaceRouter, moment: _Moment, contents: Mapping[str, Version | None]) -> IO[bytes]:
    """The same contents always give the same bytes."""
    import zipfile

    date = time.gmtime(max(moment.modified, _EARLIEST_IN_A_ZIP))[:6]
    stream = tempfile.SpooledTemporaryFile(max_size=4 * MB)  # noqa: SIM115
    with zipfile.ZipFile(stream, "w") as archive:
        for path, version in sorted(contents.items()):
            entry = zipfile.ZipInfo(well_formed(path.removeprefix(moment.folder + "/")), date)
            entry.compress_type = zipfile.ZIP_DEFLATED
            entry.create_system = 3  # Unix, whichever host makes it.
            entry.external_attr = 0o100644 << 16
            with files.open(path, version=version) as source:
                entry.file_size = source.seek(0, io.SEEK_END)
                source.seek(0)
                with archive.open(entry, "w") as target:
                    shutil.copyfileobj(source, target)
    stream.seek(0)
    return stream
