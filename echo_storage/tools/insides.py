"""What the tools need of a router beyond its public calls. No other module of theirs reaches into it."""

import contextlib
import functools
import stat
from collections.abc import Callable, Iterator, Sequence

from echo_storage.errors import AccessDeniedError, NotFoundError
from echo_storage.layout import host_volume
from echo_storage.spaces import FileInfo, SpaceRouter, Version, planning
from echo_storage.spaces.applying import apply
from echo_storage.spaces.content import Content
from echo_storage.spaces.finding import Finder
from echo_storage.spaces.history import mode_of
from echo_storage.spaces.paths import check_names_a_file
from echo_storage.spaces.router.reading import info_at
from echo_storage.spaces.router.writing import _put
from echo_storage.spaces.steps import Deferred, Expect, Put
from echo_storage.spaces.viewing import text_of
from echo_storage.text.editing import continuation
from echo_storage.text.revising import Revision
from echo_storage.text.search import deadline
from echo_storage.volume import OpenFile, blocks


def check_not_read_only(files: SpaceRouter, path: str) -> None:
    """A write replaces a file by a rename, which its mode does not prevent. Its owner meant it to."""
    space, key = files._routes.place(path)
    if space.mount is None:
        return
    space.check_writable(key)
    with contextlib.suppress(NotFoundError):
        if not host_volume(files.layout, space.mount.root, f"/{space.name}").mode(key) & stat.S_IWUSR:
            raise AccessDeniedError(f"{space.files.show(key)} is read-only. Ask the user, or write a new file.")


def revise(
    files: SpaceRouter, path: str, change: Callable[[Revision], None], encoding: str | None, if_sha256: str | None
) -> tuple[FileInfo, Revision]:
    """Change a text file as it is at that moment. `change` runs again if another writer came first."""
    space, key = files._routes.place(path)
    check_size = space.meter(key).check
    revision = None

    def revised(file: OpenFile | None) -> Content:
        nonlocal revision
        if file is None:
            raise space.files.missing(key)
        check_size(file.stat().size)
        with file.open() as stream:
            text = planning._editable(space, key, stream, encoding)
            stream.seek(0)
            revision = Revision(stream.read(), text.encoding, text.name, check_size)
        change(revision)
        return revision.data

    try:
        info = _put(Put(space, key, expected=planning.expecting(if_sha256), rewrite=revised))
    except NotFoundError:
        raise space.similar_names(key).error() from None
    assert revision
    return info, revision


def append(files: SpaceRouter, path: str, text: str, if_sha256: str | None) -> FileInfo:
    """Add text to a file, in its encoding and line ends, or make the file. Concurrent appends all land."""
    space, key = files._routes.place(path)
    check_names_a_file(path)

    def extended(file: OpenFile) -> Iterator[bytes]:
        with file.open() as stream:
            addition = continuation(planning._editable(space, key, stream, None), text)
            stream.seek(0)
            yield from blocks(stream)
        yield addition

    def rewrite(file: OpenFile | None) -> Content:
        return extended(file) if file else text

    return _put(Put(space, key, expected=planning.expecting(if_sha256), rewrite=rewrite))


def bring_back(files: SpaceRouter, versions: Sequence[Version]) -> None:
    """Restore deleted files. One that someone has written meanwhile is a conflict, and stays."""
    steps = []
    for version in versions:
        space, key = files._routes.place(version.path)
        content = Deferred(functools.partial(space.history.open, key, version.id))
        mode = mode_of(version.id)
        steps.append(Put(space, key, content, Expect.NO_FILE, mode=mode, growth=version.size, restores=True))
    apply(steps)


def finder(files: SpaceRouter, path: str, glob: str | None, skip_files: int) -> Finder:
    """A search that says how far it came, and can go on from there."""
    if files._routes.find(path):
        place, _ = files._routes.read(path, info_at)  # A nearly right name is forgiven, as in a read.
        path = place.path
    return Finder(files._routes, path, glob or None, until=deadline(), skip_files=skip_files)


def document_text(files: SpaceRouter, path: str, version: Version | None) -> bytes:
    """The text of a document, or of one of its versions, as UTF-8."""
    space, key = files._routes.readable(path)
    with files.open(path, version=version) as stream, text_of(space, stream, key, None, live=False) as text:
        return b"".join(text.blocks())
