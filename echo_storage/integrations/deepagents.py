"""Spaces as a deepagents backend, with or without commands."""

import base64
import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from echo_storage.errors import (
    AccessDeniedError,
    InvalidPathError,
    IsAFolderError,
    LimitError,
    NotAFolderError,
    NotFoundError,
    StorageError,
    needing,
)
from echo_storage.names import digest
from echo_storage.running import Sandbox, check_runner
from echo_storage.running.caps import Cap
from echo_storage.running.commands import Command, run, shell
from echo_storage.spaces import AgentSpace, FileCard, FileInfo, SpaceRouter
from echo_storage.spaces.cards import announce
from echo_storage.spaces.paths import fold, split_path
from echo_storage.text.clipping import well_formed
from echo_storage.text.documents.formats import is_document_name
from echo_storage.text.encodings import UTF8
from echo_storage.text.media import extension
from echo_storage.units import MB

with needing("deepagents"):
    from deepagents.backends import protocol
    from deepagents.backends.utils import _get_backend_read_file_type, normalize_read_bounds

__all__ = ["SandboxBackend", "SpaceBackend", "private_space"]

_PRIVATE_SPACE = "deepagents"
# Where its middleware writes.
_PRIVATE_FOLDERS = {"conversation_history", "large_tool_results"}
_BLOBS_FOLDER = "blobs"

_MAX_BYTES = 20 * MB
_MAX_SANDBOX_MEDIA_BYTES = 512_000  # What deepagents asks of every sandbox.
_MAX_MATCHES = 10_000
_MAX_UNREAD_NAMED = 10
_ERROR_CODES = {
    NotFoundError: protocol.FILE_NOT_FOUND,
    AccessDeniedError: protocol.PERMISSION_DENIED,
    IsAFolderError: protocol.IS_DIRECTORY,
    InvalidPathError: protocol.INVALID_PATH,
}

_Result = TypeVar("_Result")


def private_space(*, per_user: bool = True, retention_days: float | None = None) -> AgentSpace:
    """Declare the hidden space that holds conversation histories and large results, so that a `Sweeper` expires them.

    Args:
        per_user: Whether each user has their own, as they do when the backend's router has a user.
        retention_days: How long a file stays after its last change. By default, for ever.

    Returns:
        The space, for `Sweeper(spaces=...)`.
    """
    return AgentSpace(
        _PRIVATE_SPACE, key="echo_storage.integrations.deepagents", per_user=per_user, retention_days=retention_days
    )


class SpaceBackend(protocol.BackendProtocol):
    """A router's files as a deepagents backend. A failure is the `error` of a result, and is not raised.

    Args:
        router: The spaces of one agent and user.
        on_card: Called with a card for each file that the model writes or edits.
        exact_paths: Whether to refuse every spelling of a path but the full one. Set it when you use deepagents'
            `permissions=`, which match only one spelling.

    Attributes:
        private: A router that only this user and agent have. It holds what the middleware writes under
            `/conversation_history/`, `/large_tool_results/` and `/blobs/`.
    """

    def __init__(
        self, router: SpaceRouter, *, on_card: Callable[[FileCard], object] | None = None, exact_paths: bool = False
    ) -> None:
        self._files = router
        self._on_card = on_card
        self._exact_paths = exact_paths
        self._unfetched_histories: set[str] = set()
        space = private_space(per_user=router.user is not None)
        self.private = SpaceRouter(router.layout, router.agent, router.user, spaces=[space])

    def ls(self, path: str) -> protocol.LsResult:
        """List a folder.

        Args:
            path: The folder. `/` lists the spaces.

        Returns:
            Its entries, in which a folder's path ends in a slash. For a file, an error.
        """

        def ls(files: SpaceRouter) -> protocol.LsResult:
            entries = files.ls(path)
            # The router lists a file as itself, also one of almost this name.
            if _is_one_file(files, path, entries):
                raise NotAFolderError(f"{entries[0].path} is a file, not a folder. Read it instead.")
            return protocol.LsResult(entries=[self._entry(files, info) for info in entries])

        return self._run(path, ls, protocol.LsResult)

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> protocol.ReadResult:
        """Read a file. Workbooks and Word files read as text.

        Args:
            file_path: The file.
            offset: How many lines to skip.
            limit: The most lines to give.

        Returns:
            The lines. For what deepagents sends to the model as a file, such as an image or a PDF of up to 20 MB,
            all of it in base64.
        """

        def read(files: SpaceRouter) -> protocol.ReadResult:
            if _get_backend_read_file_type(file_path) != "text":  # Its middleware then expects base64.
                return _read_media(files, file_path)
            skipped_lines, most_lines = normalize_read_bounds(offset, limit)
            return _read_text(files, file_path, skipped_lines, most_lines, self._encoding(files))

        return self._run(file_path, read, protocol.ReadResult)

    def grep(
        self, pattern: str, path: str | None = None, glob: str | None = None, *, max_count: int | None = None
    ) -> protocol.GrepResult:
        """Search files, documents too, for a piece of text.

        Args:
            pattern: The exact text. It is not a regular expression.
            path: The file or folder to search. By default, every space.
            glob: A pattern for the files to search.
            max_count: The most matches to give. By default, 10,000.

        Returns:
            The matching lines. If there are none, the error names the documents that could not be read.
        """
        folder = path or "/"
        limit = _MAX_MATCHES if max_count is None else max(max_count, 0)

        def grep(files: SpaceRouter) -> protocol.GrepResult:
            found = files.grep(
                pattern,
                folder,
                literal=True,
                glob=_anchored(files, glob, folder) if glob else glob,
                limit=max(limit, 1),
                encoding=self._encoding(files),
            )
            matches = [
                protocol.GrepMatch(path=self._shown(files, match.path), line=match.line, text=match.text)
                for match in found.matches
            ]
            # An error beside matches would fail the whole call.
            error = None if matches else _unread_documents(found.skipped)
            truncated = found.truncated or len(matches) > limit
            return protocol.GrepResult(error=error, matches=matches[:limit], truncated=truncated)

        return self._run(folder, grep, protocol.GrepResult)

    def glob(self, pattern: str, path: str | None = None) -> protocol.GlobResult:
        """Find files by name.

        Args:
            pattern: A glob, such as `**/*.py`. A leading slash stands for `path`, and `*` matches a leading dot.
            path: The folder to search. By default, every space.

        Returns:
            The files, and whether the search was cut short or met a folder that it could not read.
        """
        folder = path or "/"

        def glob(files: SpaceRouter) -> protocol.GlobResult:
            found = files.glob(_anchored(files, pattern or "", folder), folder)
            matches = [protocol.FileInfo(path=self._shown(files, each), is_dir=False) for each in found]
            if found.truncated:
                return protocol.GlobResult(matches=matches, truncated=True, truncation_reason="budget")
            if found.skipped:
                return protocol.GlobResult(matches=matches, truncated=True, truncation_reason="unreadable")
            return protocol.GlobResult(matches=matches)

        return self._run(folder, glob, protocol.GlobResult)

    def write(self, file_path: str, content: str) -> protocol.WriteResult:
        """Create or replace a file. What it replaces goes to history.

        Args:
            file_path: The file.
            content: Its whole text. A conversation history that could not be fetched is added to instead.

        Returns:
            The file's full path.
        """

        def write(files: SpaceRouter) -> protocol.WriteResult:
            earlier = ""
            # The middleware takes a history that it failed to fetch for a new one.
            if file_path in self._unfetched_histories:
                with contextlib.suppress(NotFoundError):
                    earlier = files.read_text(file_path, encoding=UTF8)
            if files is self.private:
                info = files.write(file_path, well_formed(earlier + content).encode())
            else:
                info = files.write(file_path, content)
            self._unfetched_histories.discard(file_path)
            self._announce(files, info)
            return protocol.WriteResult(path=self._shown(files, info.path))

        return self._run(file_path, write, protocol.WriteResult)

    def edit(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> protocol.EditResult:
        """Replace a piece of text in a file.

        Args:
            file_path: The file.
            old_string: The text to replace. It must occur exactly once, unless `replace_all` is set.
            new_string: What to put there.
            replace_all: Whether to replace every occurrence.

        Returns:
            The file's full path, and how many occurrences were replaced.
        """

        def edit(files: SpaceRouter) -> protocol.EditResult:
            occurrences = 1
            if replace_all:
                text = files.read_text(file_path).replace("\r\n", "\n")
                occurrences = text.count(old_string.replace("\r\n", "\n"))
            new = well_formed(new_string) if files is self.private else new_string
            info = files.edit(file_path, old_string, new, replace_all=replace_all, encoding=self._encoding(files))
            self._announce(files, info)
            return protocol.EditResult(path=self._shown(files, info.path), occurrences=occurrences)

        return self._run(file_path, edit, protocol.EditResult)

    def delete(self, file_path: str) -> protocol.DeleteResult:
        """Delete a file, or a folder with all that it holds. The files go to history.

        Args:
            file_path: The file or folder.

        Returns:
            The path, as it was given.
        """

        def delete(files: SpaceRouter) -> protocol.DeleteResult:
            files.delete(file_path, recursive=True)
            return protocol.DeleteResult(path=file_path)

        return self._run(file_path, delete, protocol.DeleteResult)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[protocol.FileUploadResponse]:
        """Create or replace several files. One that fails does not stop the others.

        Args:
            files: Each file's path and bytes.

        Returns:
            One response for each file, in order.
        """
        return [self._upload(path, data) for path, data in files]

    def download_files(self, paths: list[str]) -> list[protocol.FileDownloadResponse]:
        """Read the bytes of several files. One that fails does not stop the others.

        Args:
            paths: The files.

        Returns:
            One response for each file, in order.
        """
        return [self._download(path) for path in paths]

    def _upload(self, path: str, data: bytes) -> protocol.FileUploadResponse:
        try:
            self._router_for(path).write(path, data)
        except StorageError as error:
            return protocol.FileUploadResponse(path, error=_error_code(error))
        return protocol.FileUploadResponse(path)

    def _download(self, path: str) -> protocol.FileDownloadResponse:
        try:
            return protocol.FileDownloadResponse(path, content=self._router_for(path).read_bytes(path))
        except StorageError as error:
            if "/conversation_history/" in path and not isinstance(error, NotFoundError):
                self._unfetched_histories.add(path)
            return protocol.FileDownloadResponse(path, error=_error_code(error))

    def _run(self, path: str, work: Callable[[SpaceRouter], _Result], failure: Callable[[str], _Result]) -> _Result:
        """Do `work` on the router that has the path. An error's message goes to `failure`."""
        files = self._files
        try:
            files = self._router_for(path)
            return work(files)
        except StorageError as error:
            message = self._explain(error)
            if files is self.private:
                message = message.replace(f"/{_PRIVATE_SPACE}/", "/")
            return failure(message)

    def _explain(self, error: StorageError) -> str:
        return str(error)

    def _router_for(self, path: str) -> SpaceRouter:
        names = split_path(path)
        if self._is_private(names):
            return self.private
        if self._exact_paths:
            exact = self._exact_path(path)
            if exact != "/" + "/".join(names):
                raise InvalidPathError(f"Give the exact, full path: {exact}")
        return self._files

    def _is_private(self, names: list[str]) -> bool:
        if not names or any(fold(space.name) == fold(names[0]) for space in self._files.spaces):
            return False
        # The private folders are further down where the host has set an `artifacts_root`.
        return names[0] == _BLOBS_FOLDER or not _PRIVATE_FOLDERS.isdisjoint(names)

    def _exact_path(self, path: str) -> str:
        with contextlib.suppress(NotFoundError):
            if not self._files.exists(path):
                with self._files.open(path):  # It is there under a name that is almost the same.
                    return self._files.ls(path)[0].path
        return self._files.resolve(path)

    def _encoding(self, files: SpaceRouter) -> str | None:
        """A tool's output is text, even with a NUL in it."""
        return UTF8 if files is self.private else None

    def _shown(self, files: SpaceRouter, path: str) -> str:
        return path.removeprefix(f"/{_PRIVATE_SPACE}") if files is self.private else path

    def _entry(self, files: SpaceRouter, info: FileInfo) -> protocol.FileInfo:
        path = self._shown(files, info.path)
        if info.is_dir:
            path += "/"
        return protocol.FileInfo(path=path, is_dir=info.is_dir, size=info.size, modified_at=info.modified.isoformat())

    def _announce(self, files: SpaceRouter, info: FileInfo) -> None:
        if self._on_card and files is not self.private:
            announce(self._on_card, files.download(info))


class SandboxBackend(SpaceBackend, protocol.SandboxBackendProtocol):
    """A `SpaceBackend` that also runs commands, so that deepagents offers its `execute` tool.

    Its results take the form that deepagents expects of a sandbox. An image or a PDF is read up to 500 KB.

    Args:
        files: The spaces of one agent and user.
        runner: The sandbox that commands run in.
        on_card: Called with a card for each file that the model writes or edits, and for the first 20 that a command
            writes.
        exact_paths: Whether to refuse every spelling of a path but the full one.

    Raises:
        ConfigError: `runner` is no `Sandbox`, or a space is named like a system folder.
    """

    def __init__(
        self,
        files: SpaceRouter,
        runner: Sandbox,
        *,
        on_card: Callable[[FileCard], object] | None = None,
        exact_paths: bool = False,
    ) -> None:
        check_runner(runner, files)
        super().__init__(files, on_card=on_card, exact_paths=exact_paths)
        self._runner = runner

    @property
    def id(self) -> str:
        """A name that is the same for every backend of this agent and user."""
        return "echo-storage-" + digest(self._files.agent, self._files.user or "")

    def execute(self, command: str, *, timeout: int | None = None) -> protocol.ExecuteResponse:
        """Run a shell command with the spaces at their virtual paths, and keep what it changes in them.

        Args:
            command: The command, for bash. It starts in the agent's space.
            timeout: Seconds after which to stop it, up to the sandbox's own timeout. None or 0 means that one.

        Returns:
            The output and the exit code. If the command was stopped or its changes could not be kept, the output
            ends with the reason, and the code is 124 after a timeout and 1 otherwise.
        """
        try:
            outcome = run(self._runner, self._files, Command(shell(command), timeout or None))
        except StorageError as error:
            return protocol.ExecuteResponse(str(error), exit_code=1)
        if self._on_card:
            for card in outcome.cards(self._files):
                announce(self._on_card, card)
        output = "\n".join(filter(None, [outcome.stdout, *outcome.problems()]))
        if outcome.cap is Cap.TIME:
            return protocol.ExecuteResponse(output, exit_code=124)
        exit_code = 1 if outcome.error else outcome.exit_code
        return protocol.ExecuteResponse(output, exit_code, truncated=outcome.cap is Cap.OUTPUT)

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> protocol.ReadResult:
        """Read a file. Workbooks and Word files read as text.

        Args:
            file_path: The file.
            offset: How many lines to skip.
            limit: The most lines to give.

        Returns:
            The lines, without the last one's line end. For an image or a PDF of up to 500 KB, all of it in base64.
        """
        result = super().read(file_path, offset, limit)
        data = result.file_data
        if data is None:
            return result
        if data["encoding"] != "base64":
            data["content"] = data["content"].removesuffix("\n")
        elif len(base64.b64decode(data["content"])) > _MAX_SANDBOX_MEDIA_BYTES:
            problem = f"Binary file exceeds maximum preview size of {_MAX_SANDBOX_MEDIA_BYTES} bytes"
            return protocol.ReadResult(error=f"File '{file_path}': {problem}")
        return result

    def _entry(self, files: SpaceRouter, info: FileInfo) -> protocol.FileInfo:
        entry = super()._entry(files, info)
        entry["path"] = entry["path"].removesuffix("/")
        return entry

    def _upload(self, path: str, data: bytes) -> protocol.FileUploadResponse:
        if not path.startswith("/"):
            return protocol.FileUploadResponse(path, error=protocol.INVALID_PATH)
        return super()._upload(path, data)

    def _download(self, path: str) -> protocol.FileDownloadResponse:
        if not path.startswith("/"):
            return protocol.FileDownloadResponse(path, error=protocol.INVALID_PATH)
        return super()._download(path)

    def _explain(self, error: StorageError) -> str:
        """Lead with the words by which deepagents knows a sandbox's errors."""
        message = str(error)
        if isinstance(error, NotFoundError):
            return f"File not found. {message}"
        if message.startswith("The text to replace is not in"):
            return f"String not found. {message}"
        if message.startswith("The text to replace occurs more than once"):
            return f"Multiple occurrences. {message}"
        return message


def _is_one_file(files: SpaceRouter, path: str, entries: Sequence[FileInfo]) -> bool:
    """Whether a listing is of a file. A folder's entries lie one level deeper than the path."""
    return len(entries) == 1 and entries[0].path.count("/") == files.resolve(path).rstrip("/").count("/")


def _read_text(files: SpaceRouter, path: str, offset: int, limit: int, encoding: str | None) -> protocol.ReadResult:
    page = files.read_page(path, offset=offset, limit=max(limit, 1), max_bytes=_MAX_BYTES, encoding=encoding)
    if page.total_lines == 0 or limit == 0:
        nothing = protocol.FileData(content="", encoding="utf-8")
        return protocol.ReadResult(file_data=nothing, no_lines_requested=page.total_lines > 0)
    if offset >= page.total_lines:
        return protocol.ReadResult(error=f"{path} has only {page.total_lines} lines. Use a smaller offset.")
    end_line = offset + page.text.removesuffix("\n").count("\n") + 1
    text = page.text.replace("\r\n", "\n")
    if page.next_column:
        text += " [The rest of this line is cut.]"
    return protocol.ReadResult(
        file_data=protocol.FileData(content=text, encoding="utf-8"),
        total_lines=page.total_lines,
        start_line=offset + 1,
        end_line=end_line,
        next_offset=end_line if end_line < page.total_lines else None,
    )


def _read_media(files: SpaceRouter, path: str) -> protocol.ReadResult:
    with files.open(path) as stream:
        data = stream.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise LimitError(f"{path} is over 20 MB, too large to show. If it is a document, search it with grep.")
    return protocol.ReadResult(file_data=protocol.FileData(content=base64.b64encode(data).decode(), encoding="base64"))


def _anchored(files: SpaceRouter, pattern: str, folder: str) -> str:
    """To deepagents, a leading slash is the folder that is searched."""
    prefix = files.resolve(folder).rstrip("/")
    if pattern.startswith("/") and not pattern.startswith(prefix + "/"):
        return prefix + pattern
    return pattern


def _unread_documents(skipped: Mapping[str, str]) -> str | None:
    lines = [f"{path} {reason}" for path, reason in skipped.items() if is_document_name(extension(path))]
    return "\n".join(lines[:_MAX_UNREAD_NAMED]) if lines else None


def _error_code(error: StorageError) -> str:
    for error_type, code in _ERROR_CODES.items():
        if isinstance(error, error_type):
            return code
    return str(error)
