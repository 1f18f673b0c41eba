"""The tools that show a file's earlier versions, and bring one back."""

import itertools
from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated

from echo_storage.errors import InvalidArgumentError, NotFoundError, StorageError, listed, quoted
from echo_storage.spaces import Version
from echo_storage.text.clipping import one_line, size_of
from echo_storage.text.diffing import MAX_PATCH_BYTES, Content, compare
from echo_storage.text.documents.formats import is_document_name
from echo_storage.text.media import extension
from echo_storage.tools import insides
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import tool
from echo_storage.tools.parameters import FilePath
from echo_storage.tools.results import ToolResult
from echo_storage.tools.saving import writable_path, written
from echo_storage.units import human_size

_VersionId = Annotated[str | None, "Its id. Default: the last one."]

_VERSIONS_LISTED = 20
_LONGEST_PAUSE = timedelta(minutes=2)  # Between two files of one deletion.


@tool("List a file's earlier versions, and show what changed since one.", needs="files", read_only=True, opt_in=True)
def diff_file(context: Context, path: FilePath, version: _VersionId = None) -> ToolResult:
    path = context.files.resolve(path)
    history = context.files.history(path)
    if not history:
        context.files.ls(path)  # For a path that never was, this names what may have been meant.
        return ToolResult(f"{path} has no earlier version.")
    if _is_folder(context, path, history):
        return ToolResult(_listing(f"Earlier versions below {path}/", history, context.budget, with_paths=True))
    versions = [each for each in history if _is_of(each, path)]
    chosen = _choose(path, versions, version)
    heading = f"Changes from {chosen.id} to now:"
    # From the chosen one on, so that asking for the oldest that is listed shows those before it.
    listing = _listing(f"Earlier versions of {path}", versions[versions.index(chosen) :], context.budget // 3)
    text = f"{listing}\n{heading}\n{_patch(context, path, chosen)}".rstrip("\n")
    return ToolResult(text if size_of(text) <= context.budget else context.offload("diff_file", text, context.budget))


@tool(
    "Bring back a file's earlier version, or a deleted file or folder.",
    needs="files",
    destructive=True,
    opt_in=True,
    goes_with="write_file",
)
def revert_file(context: Context, path: FilePath, version: _VersionId = None) -> ToolResult:
    path = writable_path(context, path)
    history = context.files.history(path)
    if not history:
        context.files.ls(path)
        raise NotFoundError(f"{path} has no earlier version.")
    if _is_folder(context, path, history):
        if version:
            raise InvalidArgumentError(f"{path} is a folder, which has no versions. Leave version out, or name a file.")
        return _revert_folder(context, path, history)
    chosen = _choose(path, [each for each in history if _is_of(each, path)], version)
    existed = context.files.exists(path)
    info = context.files.revert(path, chosen)
    context.state.note_seen(info.path, info.sha256, whole=False)
    notes = [f"It is as it was until {_time(chosen)}."]
    if existed:
        notes.append("What it replaced is now the last version.")
    return written(context, "Brought back", info, notes)


def _revert_folder(context: Context, folder: str, history: Sequence[Version]) -> ToolResult:
    """Bring back the files that went last, together. Those that are there stay as they are."""
    newest = {version.path: version for version in reversed(history)}
    missing = [version for version in newest.values() if not context.files.exists(version.path)]
    if not missing:
        raise NotFoundError(f"No file is missing from {folder}/. To undo a change, name the file.")
    missing.sort(key=lambda version: version.replaced, reverse=True)
    deleted_after = context.state.deleted_after(folder)
    together = missing[:1]
    for later, earlier in itertools.pairwise(missing):
        is_before_the_deletion = earlier.replaced.timestamp() <= deleted_after < later.replaced.timestamp()
        if is_before_the_deletion or later.replaced - earlier.replaced > _LONGEST_PAUSE:
            break
        together.append(earlier)
    insides.bring_back(context.files, together)

    def names(versions: Sequence[Version]) -> str:
        return listed(sorted(one_line(version.path.removeprefix(folder + "/")) for version in versions))

    count = "1 file" if len(together) == 1 else f"{len(together):,} files"
    text = f"Brought back {count} in {folder}/: {names(together)}."
    if left := missing[len(together) :]:
        text += f" Not brought back, since they went earlier: {names(left)}."
    return ToolResult(text)


def _is_folder(context: Context, path: str, history: Sequence[Version]) -> bool:
    if context.files.exists(path):
        return context.files.stat(path).is_dir
    return not _is_of(history[0], path)


def _is_of(version: Version, path: str) -> bool:
    """History may spell a name in another Unicode form, so the depth tells a file's version from a folder's."""
    return version.path.count("/") == path.count("/")


def _choose(path: str, versions: Sequence[Version], version_id: str | None) -> Version:
    for version in versions:
        if version_id is None or version.id == version_id.strip():
            return version
    ids = listed([version.id for version in versions], 5) or "none"
    raise NotFoundError(f"{path} has no version {quoted(version_id)}. It has, the last first: {ids}.")


def _patch(context: Context, path: str, version: Version) -> str:
    old = _content(context, path, version, version.size)
    new = _content(context, path, None, context.files.stat(path).size) if context.files.exists(path) else None
    patch = compare(path.lstrip("/"), old, new, context.files.layout.config.text.encodings).patch
    if new and old.size == new.size <= MAX_PATCH_BYTES and old.read() == new.read():
        return "Its text is the same."
    return patch


def _content(context: Context, path: str, version: Version | None, size: int) -> Content:
    def read() -> bytes:
        with context.files.open(path, version=version) as stream:
            return stream.read()

    if not is_document_name(extension(path)):
        return Content(size, read)
    try:
        text = insides.document_text(context.files, path, version)
    except StorageError:
        return Content(size, read)
    return Content(len(text), lambda: text)


def _listing(title: str, versions: Sequence[Version], budget: int, *, with_paths: bool = False) -> str:
    rows = [f"{title}, the last first:"]
    room = budget - size_of(rows[0]) - len("[And 1,000,000 older ones.]")
    for shown, version in enumerate(versions):
        row = f"{version.id} ({human_size(version.size)}, until {_time(version)})"
        if with_paths:
            row += f" {one_line(version.path)}"
        room -= size_of(row) + 1
        if shown and (room < 0 or shown == _VERSIONS_LISTED):
            rows.append(f"[And {len(versions) - shown:,} older ones.]")
            break
        rows.append(row)
    return "\n".join(rows)


def _time(version: Version) -> str:
    return f"{version.replaced:%Y-%m-%d %H:%M:%S} UTC"
