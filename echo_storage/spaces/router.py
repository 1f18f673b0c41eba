"""The file operations of one agent acting for one user."""

import io
from collections.abc import Iterable, Sequence
from typing import IO

from echo_storage.errors import (
    AccessDeniedError,
    InvalidPathError,
    LimitError,
    NotFoundError,
    require_count,
    require_text,
)
from echo_storage.layout import Layout
from echo_storage.spaces import transfer
from echo_storage.spaces.attachments import Attachment
from echo_storage.spaces.cards import FILE, CardStream, FileCard, Pin, gone, open_pinned
from echo_storage.spaces.content import Content
from echo_storage.spaces.finding import Finder
from echo_storage.spaces.history import Version
from echo_storage.spaces.kinds import AgentSpace, Declared
from echo_storage.spaces.paths import VirtualPath, check_names_a_file
from echo_storage.spaces.prompt import describe
from echo_storage.spaces.results import Entries, FileInfo, Paths, TextPage
from echo_storage.spaces.routing import Routes
from echo_storage.spaces.space import Space
from echo_storage.text.encodings import canonical
from echo_storage.text.paging import cut_page
from echo_storage.text.patterns import compile_pattern
from echo_storage.text.search import MAX_CONTEXT, GrepResult, OutOfTime, deadline
from echo_storage.text.source import is_plain
from echo_storage.units import utc
from echo_storage.volume.streams import sha256_of


class SpaceRouter:
    """Files under `/{space}/{path}`. A path that names no space is in the agent's.

    It is cheap to build for each request, and safe to share between threads.
    """

    def __init__(
        self,
        layout: Layout,
        agent: str = "default",
        user: str | None = None,
        *,
        spaces: Iterable[Declared] | None = None,
    ) -> None:
        self._layout, self._agent, self._user = layout, agent, user
        self._routes = Routes(layout, [AgentSpace()] if spaces is None else list(spaces), agent, user)

    def __repr__(self) -> str:
        return f"SpaceRouter(agent={self.agent!r}, user={self.user!r}, spaces={[each.name for each in self.spaces]})"

    @property
    def layout(self) -> Layout:
        return self._layout

    @property
    def agent(self) -> str:
        return self._agent

    @property
    def user(self) -> str | None:
        return self._user

    @property
    def spaces(self) -> Sequence[Declared]:
        return tuple(space.declared for space in self._routes.spaces)

    def system_prompt(self, language: str = "en") -> str:
        """What goes where, what is read-only and where uploads are, in "en" or "zh"."""
        return describe(self._routes, language)

    def resolve(self, path: VirtualPath) -> str:
        """The full path that a path stands for, whether or not anything is there."""
        found = self._routes.find(path)
        return found[0].files.show(found[1]) if found else "/"

    # Reading

    def stat(self, path: VirtualPath) -> FileInfo:
        if self._routes.find(path) is None:
            return FileInfo("/", 0, utc(0), "folder")
        return _info(*self._routes.readable(path))

    def exists(self, path: VirtualPath) -> bool:
        try:
            return bool(self.stat(path))
        except NotFoundError:
            return False

    def open(self, path: VirtualPath, *, version: Version | str | None = None) -> IO[bytes]:
        """A seekable binary stream for reading the file, or a version from its history."""
        if version is None:
            return self._routes.read(path, _opened)[2]
        space, key = self._routes.readable(path)
        return space.history.open(key, version)

    def read_bytes(self, path: VirtualPath) -> bytes:
        return self._routes.read(path, _whole)[2]

    def read_text(self, path: VirtualPath, *, encoding: str | None = None) -> str:
        """The whole file as text, with its own line ends and without a BOM. A document is converted."""
        space, key, data = self._routes.read(path, _whole)
        if encoding is None and is_plain(data):
            return data.decode()
        with space.text(io.BytesIO(data), key, encoding) as text:
            return b"".join(text.blocks()).decode(errors="replace")

    def read_page(
        self,
        path: VirtualPath,
        *,
        offset: int = 0,
        limit: int | None = None,
        column: int = 0,
        max_bytes: int = 24_000,
        encoding: str | None = None,
    ) -> TextPage:
        """At most `limit` lines and `max_bytes`, after `offset` lines and `column` bytes, in bounded memory."""
        space, key, stream = self._routes.read(path, _opened)
        with stream, space.text(stream, key, encoding, sha256 := sha256_of(stream)) as text:
            cut = cut_page(
                text.blocks(),
                offset=require_count("offset", offset),
                column=require_count("column", column),
                limit=None if limit is None else require_count("limit", limit, 1),
                max_bytes=require_count("max_bytes", max_bytes, 1),
            )
        next_offset, next_column = cut.next or (None, 0)
        return TextPage(text.name, cut.text, cut.total_lines, next_offset, next_column, text.encoding, sha256)

    def ls(self, path: VirtualPath = "/") -> Sequence[FileInfo]:
        """A folder's entries, sorted by path; of a file, the file itself."""
        if self._routes.find(path) is None:
            found = [self.stat(f"/{space.name}") for space in self._routes.spaces]
        elif not (info := self._routes.read(path, _info)).is_dir:
            found = [info]
        else:
            space, key = self._routes.readable(info.path)
            found = [space.info(entry) for entry in space.files.list(key) if not space.hides(entry.key)]
        return Entries(sorted(found, key=lambda each: each.path))

    def glob(self, pattern: str, path: VirtualPath = "/") -> Paths:
        """The sorted paths of the files that match. A pattern without `/` matches names at any depth."""
        finder, paths = Finder(self._routes, path, require_text("The pattern", pattern), until=deadline()), Paths()
        try:
            paths.extend(finder.paths())
        except OutOfTime:
            paths.truncated = True
        paths.skipped = finder.skipped
        return paths

    def grep(
        self,
        pattern: str,
        path: VirtualPath = "/",
        *,
        literal: bool = False,
        ignore_case: bool = False,
        glob: str | None = None,
        context: int = 0,
        limit: int = 1000,
        offset: int = 0,
        encoding: str | None = None,
    ) -> GrepResult:
        """The lines that match an RE2 pattern, in order of path, after the first `offset` of them."""
        search = compile_pattern(pattern, literal=literal, ignore_case=ignore_case)
        if require_count("context", context) > MAX_CONTEXT:
            raise LimitError(f"context may be at most {MAX_CONTEXT} lines. Read the file for more.")
        path = self._routes.read(path, _info).path if self._routes.find(path) else path
        return Finder(self._routes, path, glob or None, until=deadline()).grep(
            search,
            encoding=None if encoding is None else canonical(encoding),
            context=context,
            offset=require_count("offset", offset),
            limit=require_count("limit", limit, 1),
        )

    # Writing

    def write(
        self, path: VirtualPath, content: Content, *, overwrite: bool = True, if_sha256: str | None = None
    ) -> FileInfo:
        """Store text, bytes or a stream. Text keeps the encoding, BOM and line ends of a file that it replaces."""
        space, key = self._routes.place(path)
        check_names_a_file(path)
        return space.write(key, content, overwrite=overwrite, if_sha256=if_sha256)

    def edit(
        self,
        path: VirtualPath,
        old: str,
        new: str,
        *,
        replace_all: bool = False,
        encoding: str | None = None,
        if_sha256: str | None = None,
    ) -> FileInfo:
        """Replace `old`, which must occur once unless `replace_all`. Every other byte stays as it was."""
        space, key = self._routes.place(path)
        old, new = require_text("old", old, empty=True), require_text("new", new, empty=True)
        return space.edit(key, old, new, replace_all=replace_all, encoding=encoding, if_sha256=if_sha256)

    def mkdir(self, path: VirtualPath) -> FileInfo:
        """Make a folder and its parents. One that exists is no error."""
        space, key = self._routes.place(path)
        space.check_writable(key)
        space.files.mkdir(key)
        return self.stat(path)

    def copy(self, src: VirtualPath, dst: VirtualPath, *, overwrite: bool = False) -> FileInfo:
        """Copy a file or a folder to the path `dst`."""
        transfer.copy(*self._routes.readable(src), *self._destination(src, dst), overwrite=overwrite)
        return self.stat(dst)

    def move(self, src: VirtualPath, dst: VirtualPath, *, overwrite: bool = False) -> FileInfo:
        """Move a file or a folder to the path `dst`. Within a space this is atomic."""
        (source, key), (target, new_key) = self._routes.place(src), self._destination(src, dst)
        if source is target:
            return source.move(key, new_key, overwrite=overwrite)
        transfer.move(source, key, target, new_key, overwrite=overwrite)
        return self.stat(dst)

    def delete(self, path: VirtualPath, *, recursive: bool = False) -> None:
        """Delete a file or an empty folder; with `recursive`, any folder."""
        space, key = self._routes.place(path)
        space.delete(key, recursive=recursive)

    # History

    def history(self, path: VirtualPath) -> Sequence[Version]:
        """What was overwritten or deleted at a path, or below it, the newest first."""
        space, key = self._routes.readable(path)
        return space.history.versions(key)

    def revert(self, path: VirtualPath, version: Version | str | None = None) -> FileInfo:
        """Bring a version back, by default the newest. What it replaces becomes a version in turn."""
        space, key = self._routes.readable(path)
        stream, mode = space.history.recall(key, version)
        with stream:
            return space.write(key, stream, overwrite=True, mode=None if space.files.stat(key) else mode)

    def purge(self, path: VirtualPath) -> None:
        """Erase a file or folder for good, with its history. Of a mount's root, only the history is erased."""
        space, key = self._routes.place(path)
        space.purge(key)

    # To and from the user

    def upload(self, file_name: str, data: Content) -> Attachment:
        """Store a user's file in their personal space's `uploads`. It never replaces another."""
        if self._routes.personal is None:
            raise AccessDeniedError("Uploads need a personal space. Give the router a PersonalSpace and a user.")
        info = transfer.upload(self._routes.personal, file_name, data)
        return Attachment(info.path.rpartition("/")[2], info.path, info.size)

    def download(self, path: VirtualPath | FileInfo) -> FileCard:
        """A card for the file as it is now or, given the result of a write, for exactly what that wrote."""
        if isinstance(path, FileInfo) and path.sha256:
            return self._card(Pin(FILE, path.size, path.sha256, path.path))
        space, key, stream = self._routes.read(path.path if isinstance(path, FileInfo) else path, _opened)
        with stream:
            sha256 = sha256_of(stream)
            return self._card(Pin(FILE, stream.tell(), sha256, space.files.show(key)))

    def open_card(self, ref: str) -> CardStream:
        """The bytes that a card was made for, if this router may read them and they are still kept."""
        if (pin := Pin.parse(ref)).kind != FILE:
            raise gone()
        try:
            space, key = self._routes.readable(pin.target)
            return open_pinned(self._card(pin), space.contents(key, pin.size))
        except (InvalidPathError, AccessDeniedError):
            raise gone() from None

    def _destination(self, src: VirtualPath, dst: VirtualPath) -> tuple[Space, str]:
        space, key = self._routes.readable(src)
        if (entry := space.files.stat(key)) is None:
            raise space.near(key).error()
        if entry.kind != "folder":
            check_names_a_file(dst)
        return self._routes.place(dst)

    def _card(self, pin: Pin) -> FileCard:
        return FileCard(pin.target.rpartition("/")[2], pin.target, pin, self.open_card)


def _info(space: Space, key: str) -> FileInfo:
    if (entry := space.files.stat(key)) is None:
        raise space.files.missing(key)
    return space.info(entry)


def _opened(space: Space, key: str) -> tuple[Space, str, IO[bytes]]:
    return space, key, space.files.open(key)


def _whole(space: Space, key: str) -> tuple[Space, str, bytes]:
    return space, key, space.files.read(key)
