"""The router's calls that read one file or folder."""

import io
from collections.abc import Sequence
from typing import IO

from echo_storage.errors import NotFoundError, require_count, require_text
from echo_storage.spaces.history import Version
from echo_storage.spaces.paths import VirtualPath
from echo_storage.spaces.results import Entries, FileInfo, TextPage
from echo_storage.spaces.router.base import RouterBase
from echo_storage.spaces.space import Space
from echo_storage.spaces.viewing import text_of
from echo_storage.text.paging import Cut, Position
from echo_storage.text.remembering import learned_of
from echo_storage.text.sections import Section, lines_of
from echo_storage.text.source import Text, is_plain
from echo_storage.units import utc


class Reading(RouterBase):
    def stat(self, path: VirtualPath) -> FileInfo:
        """Look at an entry.

        Args:
            path: A file, a folder, a space or `/`.

        Returns:
            Its full path, size, time and kind.

        Raises:
            NotFoundError: Nothing is there.
        """
        if self._routes.find(path) is None:
            return FileInfo("/", 0, utc(0), "folder")
        return info_at(*self._routes.readable(path))

    def exists(self, path: VirtualPath) -> bool:
        """Tell whether anything is at a path.

        Args:
            path: The exact path. A nearly right one does not count.

        Returns:
            True for a file, a folder, a link or a special file.

        Raises:
            InvalidPathError: The path is malformed.
        """
        try:
            self.stat(path)
        except NotFoundError:
            return False
        return True

    def ls(self, path: VirtualPath = "/") -> Sequence[FileInfo]:
        """List a folder.

        Args:
            path: The folder. `/` lists the spaces, and a file lists itself.

        Returns:
            The entries, sorted by path.

        Raises:
            NotFoundError: Nothing is there. The message names what may have been meant.
        """
        if self._routes.find(path) is None:
            found = [self.stat(f"/{space.name}") for space in self._routes.spaces]
        else:
            (space, key), info = self._routes.read(path, info_at)
            if info.is_dir:
                found = [space.info(entry) for entry in space.files.list(key) if not space.hides(entry.key)]
            else:
                found = [info]
        return Entries(sorted(found, key=lambda each: each.path))

    def open(self, path: VirtualPath, *, version: Version | str | None = None) -> IO[bytes]:
        """Open a file for reading. Later writes through a router do not change what the stream gives.

        Args:
            path: The file.
            version: An entry of `history(path)`, or its id, to read in place of the file as it is.

        Returns:
            A seekable binary stream, to be closed by the caller.

        Raises:
            NotFoundError: There is no such file or version.
            IsAFolderError: The path is a folder.
            AccessDeniedError: It is a link or a special file.
        """
        if version is None:
            _, stream = self._routes.read(path, open_at)
            return stream
        space, key = self._routes.readable(path)
        return space.history.open(key, space.history.choose(key, version))

    def read_bytes(self, path: VirtualPath) -> bytes:
        """Read a whole file as it is stored.

        Args:
            path: The file.

        Returns:
            Its bytes.

        Raises:
            NotFoundError: There is no such file. The message names what may have been meant.
            IsAFolderError: The path is a folder.
            AccessDeniedError: It is a link or a special file.
        """
        _, data = self._routes.read(path, _bytes_at)
        return data

    def read_text(self, path: VirtualPath, *, encoding: str | None = None, rendered: bool = False) -> str:
        """Read a whole file as text. A document, such as a workbook, a Word file or a PDF, is converted.

        Args:
            path: The file.
            encoding: A text file's encoding, if the one that is detected is wrong.
            rendered: Take a notebook, an e-mail or RTF as the text that it shows, and not as its source.

        Returns:
            The text, with the file's own line ends and without a BOM.

        Raises:
            NotFoundError: There is no such file. The message names what may have been meant.
            NotTextError: The file is neither text nor a document that can be read.
            LimitError: A document is too large or too slow to convert.
            MissingExtraError: It is a document, and the `documents` extra is not installed.
        """
        (space, key), data = self._routes.read(path, _bytes_at)
        if encoding is None and not rendered and is_plain(data):
            return data.decode()
        with text_of(space, io.BytesIO(data), key, encoding, rendered=rendered, recognise=True) as text:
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
        section: str | None = None,
        rendered: bool = False,
    ) -> TextPage:
        """Read a part of a text file or a document, in bounded memory. Consecutive pages join to the whole text.

        Args:
            path: The file.
            offset: How many lines to skip.
            limit: The most lines to give.
            column: How many bytes of the first line to skip, as the last page's `next_column` said.
            max_bytes: The most that the page may take in UTF-8, with room for a number before each line.
            encoding: A text file's encoding, if the one that is detected is wrong.
            section: Read only the first section of `outline` with this title or, failing that, the pages or slides
                with these numbers, as in `"7"` or `"7-9"`. `offset` still counts from the start of the file.
                It implies `rendered`.
            rendered: Take a notebook, an e-mail or RTF as the text that it shows, and not as its source.

        Returns:
            The page, and where the next one starts.

        Raises:
            NotFoundError: There is no such file or section. The message names what may have been meant.
            NotTextError: The file is neither text nor a document that can be read.
            InvalidArgumentError: A count is negative or not a whole number.
            LimitError: A document is too large or too slow to convert.
        """
        require_count("offset", offset)
        require_count("column", column)
        require_count("max_bytes", max_bytes, 1)
        if limit is not None:
            require_count("limit", limit, 1)
        if section is not None:
            require_text("section", section)
            rendered = True
        (space, key), stream = self._routes.read(path, open_at)
        with stream:
            sha256 = learned_of(stream).hash_of(stream)
            with text_of(space, stream, key, encoding, sha256, rendered=rendered, recognise=True) as text:
                if section is None:
                    cut = text.page(offset=offset, column=column, limit=limit, max_bytes=max_bytes)
                else:
                    first_line, last_line = lines_of(text.sections(), section, text.name)
                    offset = max(offset, first_line - 1)
                    cut = _page_up_to(last_line, text, Position(offset, column), limit, max_bytes)
        next_offset, next_column = cut.next or (None, 0)
        return TextPage(
            path=text.name,
            text=cut.text,
            total_lines=cut.total_lines,
            next_offset=next_offset,
            next_column=next_column,
            encoding=text.encoding,
            sha256=sha256,
            first_line=offset + 1,
            converted=text.converted is not None,
            encoding_guessed=text.guessed,
        )

    def outline(self, path: VirtualPath) -> Sequence[Section]:
        """List the sheets, pages, slides or headings of a document or a Markdown file, or a notebook's cells.

        Args:
            path: The file.

        Returns:
            The sections in the order of their first lines; none for other text. For a notebook, an e-mail or RTF,
            the lines are those of the rendered text.

        Raises:
            NotFoundError: There is no such file. The message names what may have been meant.
            NotTextError: The file is neither text nor a document that can be read.
            LimitError: A document is too large or too slow to convert.
        """
        (space, key), stream = self._routes.read(path, open_at)
        with stream, text_of(space, stream, key, None, rendered=True, recognise=True) as text:
            return text.sections()

    def history(self, path: VirtualPath) -> Sequence[Version]:
        """List what was overwritten or deleted at a path.

        Args:
            path: A file, which need not exist any more. For a folder or a space, all that was below it.

        Returns:
            The versions that are still kept, the newest first.

        Raises:
            InvalidPathError: The path is malformed, or is `/`.
        """
        space, key = self._routes.readable(path)
        return space.history.versions(key)


def _page_up_to(last_line: int, text: Text, start: Position, limit: int | None, max_bytes: int) -> Cut:
    lines_left = last_line - start.offset
    limit = max(min(limit or lines_left, lines_left), 1)
    cut = text.page(offset=start.offset, column=start.column, limit=limit, max_bytes=max_bytes)
    if lines_left <= 0:
        return Cut("", cut.total_lines, None)
    if cut.next and cut.next.offset >= last_line:
        return cut._replace(next=None)
    return cut


def info_at(space: Space, key: str) -> FileInfo:
    entry = space.files.stat(key)
    if entry is None:
        raise space.files.missing(key)
    return space.info(entry)


def open_at(space: Space, key: str) -> IO[bytes]:
    return space.files.open(key)


def _bytes_at(space: Space, key: str) -> bytes:
    return space.files.read(key)
