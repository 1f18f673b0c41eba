"""Spaces as a pydantic-ai workspace. Import it from `echo_storage.integrations.pydantic_ai`."""

import math
import posixpath
from collections.abc import Mapping, Sequence

from echo_storage.errors import AccessDeniedError, InvalidArgumentError, NotAFolderError, NotFoundError, needing
from echo_storage.names import digest
from echo_storage.running import Sandbox, caps, check_runner
from echo_storage.running.commands import Command, run, shell, working_folder
from echo_storage.spaces import FileInfo, SpaceRouter

with needing("pydantic-ai"):
    from anyio import to_thread
    from pydantic_ai import workspaces

__all__: list[str] = []  # `SpaceWorkspace` is public in the module `pydantic_ai`.

_PROVIDER = "echo-storage"


class SpaceWorkspace:
    """A router's files as a pydantic-ai workspace, for `agent.run(..., workspace=...)`.

    A path must start with the exact name of its space, as it must in a command. Errors are the library's own, each of
    which is also the builtin that pydantic-ai expects.

    Args:
        files: The spaces of one agent and user.
        runner: The sandbox that commands run in. Without one, the workspace has no `run`.

    Raises:
        ConfigError: `runner` is no `Sandbox`, or a space is named like a system folder.
    """

    def __init__(self, files: SpaceRouter, runner: Sandbox | None = None) -> None:
        self._files = files
        if runner is not None:
            check_runner(runner, files)
            self.run = _Commands(files, runner).run  # pydantic-ai offers commands wherever it finds this attribute.

    @property
    def ref(self) -> workspaces.WorkspaceRef:
        """The identity of this agent's and user's spaces. It grants nothing: build each workspace from a router."""
        return workspaces.WorkspaceRef(provider=_PROVIDER, id=digest(self._files.agent, self._files.user or ""))

    async def working_dir(self) -> str:
        """Name the folder that commands and relative paths start in.

        Returns:
            The agent's space or, where there is none, the first space.
        """
        return working_folder(self._files)

    async def read_bytes(self, path: str) -> bytes:
        """Read a whole file.

        Args:
            path: The file's full path.

        Returns:
            Its bytes.

        Raises:
            NotFoundError: There is no such file.
            IsAFolderError: The path is a folder.
        """
        return await to_thread.run_sync(self._files.read_bytes, self._readable(path))

    async def write_bytes(self, path: str, data: bytes) -> None:
        """Create or replace a file, and make its folders. What it replaces goes to history.

        Args:
            path: The file's full path.
            data: Its bytes.

        Raises:
            AccessDeniedError: The path is in a read-only space, or in none.
            IsAFolderError: The path is a folder.
            NotAFolderError: A part of the path is a file.
            LimitError: The file is too large, or the quota is full.
        """
        await to_thread.run_sync(self._files.write, self._writable(path), data)

    async def stat(self, path: str) -> workspaces.FileEntry:
        """Describe a file or a folder.

        Args:
            path: Its full path.

        Returns:
            Its name, kind and size.

        Raises:
            NotFoundError: Nothing is there.
        """
        return _entry(await to_thread.run_sync(self._files.stat, self._readable(path)))

    async def list_dir(self, path: str) -> Sequence[workspaces.FileEntry]:
        """List a folder.

        Args:
            path: The folder's full path. `/` lists the spaces.

        Returns:
            What is directly in it.

        Raises:
            NotFoundError: There is no such folder.
            NotAFolderError: The path is a file.
        """
        if not (await self.stat(path)).is_dir:
            raise NotAFolderError(f"{path} is a file, not a folder.")
        return [_entry(info) for info in await to_thread.run_sync(self._files.ls, path)]

    async def make_dir(self, path: str) -> None:
        """Make a folder and those above it. One that exists is no error.

        Args:
            path: The folder's full path.

        Raises:
            FileExistsError: The path is a file.
            NotAFolderError: A part above it is a file.
            AccessDeniedError: The path is in a read-only space, or in none.
        """
        if not await self.exists(path):
            await to_thread.run_sync(self._files.mkdir, self._writable(path))
        elif not (await self.stat(path)).is_dir:
            raise FileExistsError(f"{path} is a file. Choose another name for the folder.")

    async def remove(self, path: str) -> None:
        """Delete a file, or a folder with all that it holds. The files go to history.

        Args:
            path: Its full path.

        Raises:
            NotFoundError: Nothing is there.
            InvalidPathError: The path is `/` or a space.
            AccessDeniedError: The space is read-only.
        """
        await to_thread.run_sync(lambda: self._files.delete(self._readable(path), recursive=True))

    async def exists(self, path: str) -> bool:
        """Say whether a file or a folder is at a path.

        Args:
            path: The full path.

        Returns:
            Whether anything is there.
        """
        return self._is_in_the_spaces(path) and await to_thread.run_sync(self._files.exists, path)

    async def move(self, src: str, dst: str) -> None:
        """Move a file or a folder. A file that is at `dst` is replaced, and goes to history.

        Args:
            src: The full path to move.
            dst: The full new path.

        Raises:
            NotFoundError: Nothing is at `src`.
            AccessDeniedError: One of the paths is in a read-only space, or `dst` is in none.
        """
        await to_thread.run_sync(lambda: self._files.move(self._readable(src), self._writable(dst), overwrite=True))

    async def copy(self, src: str, dst: str) -> None:
        """Copy a file or a folder. A file that is at `dst` is replaced, and goes to history.

        Args:
            src: The full path to copy.
            dst: The full path of the copy.

        Raises:
            NotFoundError: Nothing is at `src`.
            AccessDeniedError: `dst` is in a read-only space, or in none.
            LimitError: The quota is full.
        """
        await to_thread.run_sync(lambda: self._files.copy(self._readable(src), self._writable(dst), overwrite=True))

    async def realpath(self, path: str) -> str:
        """Give a path in its plainest form. No link is ever followed, so this looks at no file.

        Args:
            path: A full path.

        Returns:
            The path without `.`, `..` and repeated slashes.
        """
        return posixpath.normpath(path)

    def _is_in_the_spaces(self, path: str) -> bool:
        """The router would put any other path in the agent's space, where a command would not find it."""
        top = path.strip("/").partition("/")[0]
        return top == "" or any(space.name == top for space in self._files.spaces)

    def _readable(self, path: str) -> str:
        if not self._is_in_the_spaces(path):
            raise NotFoundError(self._outside(path))
        return path

    def _writable(self, path: str) -> str:
        if not self._is_in_the_spaces(path):
            raise AccessDeniedError(self._outside(path))
        return path

    def _outside(self, path: str) -> str:
        names = ", ".join(f"/{space.name}/" for space in self._files.spaces)
        return f"{path} is in no space. Start the path with one of: {names}"


class _Commands:
    def __init__(self, files: SpaceRouter, runner: Sandbox) -> None:
        self._files = files
        self._runner = runner

    async def run(
        self,
        command: workspaces.WorkspaceCommand,
        *,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> workspaces.CommandResult:
        if timeout is not None and not 0 < timeout < math.inf:
            raise InvalidArgumentError("timeout must be a number of seconds above zero, or None.")
        request = Command(_argv(command, shell), timeout, env or {}, merge_output=False)
        try:
            outcome = await to_thread.run_sync(run, self._runner, self._files, request, abandon_on_cancel=True)
        finally:
            request.cancelled.set()

        stdout = outcome.stdout
        if outcome.cap is caps.Cap.TIME:
            raise workspaces.WorkspaceTimeoutError(str(outcome.error), stdout=stdout, stderr=outcome.stderr)
        if outcome.cap is caps.Cap.OUTPUT:
            limit = caps.MAX_OUTPUT_BYTES
            raise workspaces.WorkspaceOutputLimitError(
                str(outcome.error), limit=limit, stdout=stdout, stderr=outcome.stderr
            )
        if outcome.error or outcome.exit_code is None:
            raise workspaces.WorkspaceError(str(outcome.error)) from outcome.error
        stderr = "\n".join(filter(None, [outcome.stderr, *outcome.problems()]))
        return workspaces.CommandResult(exit_code=outcome.exit_code, stdout=stdout, stderr=stderr)


def _argv(command: workspaces.WorkspaceCommand, is_script: bool) -> list[str]:
    if isinstance(command, str) != is_script:
        raise TypeError("A command is text with shell=True, and a list of arguments without it.")
    if isinstance(command, str):
        return shell(command)
    if not command:
        raise InvalidArgumentError("The command is empty.")
    return list(command)


def _entry(info: FileInfo) -> workspaces.FileEntry:
    size = None if info.is_dir else info.size
    return workspaces.FileEntry(name=posixpath.basename(info.path), path=info.path, is_dir=info.is_dir, size=size)
