"""Spaces as a deepagents backend."""

import base64
import contextlib
from collections.abc import Callable
from typing import TypeVar

from echo_storage.errors import (
    AccessDeniedError,
    InvalidPathError,
    IsAFolderError,
    LimitError,
    NotFoundError,
    StorageError,
    needing,
)
from echo_storage.spaces import AgentSpace, FileCard, FileInfo, SpaceRouter
from echo_storage.spaces.cards import announce
from echo_storage.spaces.paths import fold, split_path
from echo_storage.text.clipping import well_formed
from echo_storage.text.documents.formats import is_document_name
from echo_storage.text.encodings import UTF8
from echo_storage.text.media import extension
from echo_storage.units import MB

with needing("deepagents"):
    from deepagents.backends import protocol as da
    from deepagents.backends.utils import _get_backend_read_file_type, normalize_read_bounds

__all__ = ["SpaceBackend", "private_space"]

_PRIVATE = "deepagents"
_PRIVATE_FOLDERS, _BLOBS = {"conversation_history", "large_tool_results"}, "blobs"  # Where its middleware writes.
_MAX_BYTES, _MAX_MATCHES = 20 * MB, 10_000
_CODES = (
    (NotFoundError, da.FILE_NOT_FOUND),
    (AccessDeniedError, da.PERMISSION_DENIED),
    (IsAFolderError, da.IS_DIRECTORY),
    (InvalidPathError, da.INVALID_PATH),
)

_Result = TypeVar("_Result")


def private_space(*, per_user: bool = True, retention_days: float | None = None) -> AgentSpace:
    """Where each user's conversation history and large results are. Give it to a `Sweeper` to expire them."""
    return AgentSpace(
        _PRIVATE, key="echo_storage.integrations.deepagents", per_user=per_user, retention_days=retention_days
    )


class SpaceBackend(da.BackendProtocol):
    """The router's files. What the middleware writes goes to `private`, a router that only this user has."""

    def __init__(
        self, router: SpaceRouter, *, on_card: Callable[[FileCard], object] | None = None, exact_paths: bool = False
    ) -> None:
        self._files, self._on_card, self._exact = router, on_card, exact_paths
        own = [private_space(per_user=router.user is not None)]
        self.private = SpaceRouter(router.layout, router.agent, router.user, spaces=own)
        self._unread: set[str] = set()

    def ls(self, path: str) -> da.LsResult:
        return self._run(
            da.LsResult, path, lambda files: da.LsResult(entries=[self._entry(files, e) for e in files.ls(path)])
        )

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> da.ReadResult:
        def read(files: SpaceRouter) -> da.ReadResult:
            if _get_backend_read_file_type(file_path) != "text":  # Its middleware then expects base64.
                return _read_media(files, file_path)
            return _read_text(files, file_path, *normalize_read_bounds(offset, limit), self._encoding(files))

        return self._run(da.ReadResult, file_path, read)

    def grep(
        self, pattern: str, path: str | None = None, glob: str | None = None, *, max_count: int | None = None
    ) -> da.GrepResult:
        def grep(files: SpaceRouter) -> da.GrepResult:
            most = _MAX_MATCHES if max_count is None else max(max_count, 0)
            found = files.grep(
                pattern,
                path or "/",
                literal=True,
                glob=_anchored(files, glob, path),
                limit=most or 1,
                encoding=self._encoding(files),
            )
            matches = [da.GrepMatch(path=self._shown(files, m.path), line=m.line, text=m.text) for m in found.matches]
            unread = [f"{name} {why}" for name, why in found.skipped.items() if is_document_name(extension(name))]
            error = None if matches else "\n".join(unread[:10]) or None  # With one, it would fail the whole call.
            return da.GrepResult(error, matches[:most], found.truncated or len(matches) > most)

        return self._run(da.GrepResult, path or "/", grep)

    def glob(self, pattern: str, path: str | None = None) -> da.GlobResult:
        def glob(files: SpaceRouter) -> da.GlobResult:
            found = files.glob(_anchored(files, pattern, path) or "", path or "/")
            matches = [da.FileInfo(path=self._shown(files, each), is_dir=False) for each in found]
            why: da.GlobTruncationReason | None = (
                "budget" if found.truncated else "unreadable" if found.skipped else None
            )
            return da.GlobResult(None, matches, why is not None, why)

        return self._run(da.GlobResult, path or "/", glob)

    def write(self, file_path: str, content: str) -> da.WriteResult:
        def write(files: SpaceRouter) -> da.WriteResult:
            earlier = ""
            if file_path in self._unread:  # The middleware takes a history that it failed to fetch for a new one.
                with contextlib.suppress(NotFoundError):
                    earlier = files.read_text(file_path, encoding=UTF8)
            info = files.write(file_path, well_formed(earlier + content).encode() if files is self.private else content)
            self._unread.discard(file_path)
            return da.WriteResult(path=self._written(files, info))

        return self._run(da.WriteResult, file_path, write)

    def edit(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> da.EditResult:
        def edit(files: SpaceRouter) -> da.EditResult:
            count = (
                files.read_text(file_path).replace("\r\n", "\n").count(old_string.replace("\r\n", "\n"))
                if replace_all
                else 1
            )
            new = well_formed(new_string) if files is self.private else new_string
            info = files.edit(file_path, old_string, new, replace_all=replace_all, encoding=self._encoding(files))
            return da.EditResult(path=self._written(files, info), occurrences=count)

        return self._run(da.EditResult, file_path, edit)

    def delete(self, file_path: str) -> da.DeleteResult:
        def delete(files: SpaceRouter) -> da.DeleteResult:
            files.delete(file_path, recursive=True)
            return da.DeleteResult(path=file_path)

        return self._run(da.DeleteResult, file_path, delete)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[da.FileUploadResponse]:
        def upload(path: str, data: bytes) -> da.FileUploadResponse:
            try:
                self._router(path).write(path, data)
            except StorageError as error:
                return da.FileUploadResponse(path, _code(error))
            return da.FileUploadResponse(path)

        return [upload(*each) for each in files]

    def download_files(self, paths: list[str]) -> list[da.FileDownloadResponse]:
        def download(path: str) -> da.FileDownloadResponse:
            try:
                return da.FileDownloadResponse(path, self._router(path).read_bytes(path))
            except StorageError as error:
                if "/conversation_history/" in path and not isinstance(error, NotFoundError):
                    self._unread.add(path)
                return da.FileDownloadResponse(path, error=_code(error))

        return list(map(download, paths))

    def _run(self, failed: Callable[[str], _Result], path: str, work: Callable[[SpaceRouter], _Result]) -> _Result:
        files = self._files
        try:
            return work(files := self._router(path))
        except StorageError as error:
            return failed(str(error).replace(f"/{_PRIVATE}/", "/") if files is self.private else str(error))

    def _router(self, path: str) -> SpaceRouter:
        parts, files = split_path(path), self._files
        in_a_space = bool(parts) and any(fold(space.name) == fold(parts[0]) for space in files.spaces)
        # They are further down where the host has set an `artifacts_root`.
        if not in_a_space and (parts[:1] == [_BLOBS] or _PRIVATE_FOLDERS.intersection(parts)):
            return self.private
        if self._exact and (full := self._taken_for(path)) != "/" + "/".join(parts):
            raise InvalidPathError(f"Give the exact, full path: {full}")
        return files

    def _taken_for(self, path: str) -> str:
        with contextlib.suppress(NotFoundError):
            if not self._files.exists(path):
                with self._files.open(path):  # It is there under a name that is almost the same.
                    return self._files.ls(path)[0].path
        return self._files.resolve(path)

    def _encoding(self, files: SpaceRouter) -> str | None:
        """A tool's output is text, even with a NUL in it."""
        return UTF8 if files is self.private else None

    def _shown(self, files: SpaceRouter, path: str) -> str:
        return path.removeprefix(f"/{_PRIVATE}") if files is self.private else path

    def _entry(self, files: SpaceRouter, info: FileInfo) -> da.FileInfo:
        path = self._shown(files, info.path) + "/" * info.is_dir
        return da.FileInfo(path=path, is_dir=info.is_dir, size=info.size, modified_at=info.modified.isoformat())

    def _written(self, files: SpaceRouter, info: FileInfo) -> str:
        if self._on_card and files is not self.private:
            announce(self._on_card, files.download(info))
        return self._shown(files, info.path)


def _read_text(files: SpaceRouter, path: str, offset: int, limit: int, encoding: str | None) -> da.ReadResult:
    page = files.read_page(path, offset=offset, limit=limit or 1, max_bytes=_MAX_BYTES, encoding=encoding)
    if not page.total_lines or not limit:
        return da.ReadResult(
            file_data=da.FileData(content="", encoding="utf-8"), no_lines_requested=bool(page.total_lines)
        )
    if offset >= page.total_lines:
        return da.ReadResult(f"{path} has only {page.total_lines} lines. Use a smaller offset.")
    end = offset + page.text.removesuffix("\n").count("\n") + 1
    text = page.text.replace("\r\n", "\n") + " [The rest of this line is cut.]" * bool(page.next_column)
    following = end if end < page.total_lines else None
    return da.ReadResult(
        None, da.FileData(content=text, encoding="utf-8"), page.total_lines, offset + 1, end, following
    )


def _read_media(files: SpaceRouter, path: str) -> da.ReadResult:
    with files.open(path) as stream:
        if len(data := stream.read(_MAX_BYTES + 1)) > _MAX_BYTES:
            raise LimitError(f"{path} is over 20 MB, too large to show. If it is a document, search it with grep.")
    return da.ReadResult(file_data=da.FileData(content=base64.b64encode(data).decode(), encoding="base64"))


def _anchored(files: SpaceRouter, pattern: str | None, path: str | None) -> str | None:
    """To deepagents, a leading slash is the folder that is searched."""
    folder = files.resolve(path or "/").rstrip("/")
    return folder + pattern if pattern and pattern.startswith("/") and not pattern.startswith(folder + "/") else pattern


def _code(error: StorageError) -> str:
    return next((code for kind, code in _CODES if isinstance(error, kind)), str(error))
