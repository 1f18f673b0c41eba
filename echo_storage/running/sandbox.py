"""The settings of a sandbox."""

import math
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from echo_storage.errors import ConfigError, quoted
from echo_storage.layout import absolute
from echo_storage.running.bubblewrap import find_bubblewrap
from echo_storage.running.system import OWN_FOLDERS, check_space_names
from echo_storage.spaces import SpaceRouter


class Sandbox:
    """Runs a model's commands under bubblewrap, on Linux. Give it to a `Toolbox` as `runner`.

    A command sees the spaces at their virtual paths, the system's programs, this Python with its packages, and an
    empty `/tmp`. A sandbox keeps nothing between commands, so one can serve every user and thread.

    Args:
        timeout: The most seconds that a command may take. A call can ask for less, but not for more.
        memory_mb: The most memory that a command's processes and its `/tmp` may take together.
        network: Whether commands share the host's network, which includes the host's own ports.
        read_only: More files and folders of the host to show, each at its own path.
        env: Variables to set for each command. None of the host's are passed on.

    Raises:
        ConfigError: An argument cannot work, the system is not Linux, or bubblewrap 0.8 or later is not installed.
    """

    def __init__(
        self,
        *,
        timeout: float = 120,
        memory_mb: float = 2048,
        network: bool = False,
        read_only: Iterable[str | os.PathLike[str]] = (),
        env: Mapping[str, str] | None = None,
    ) -> None:
        if not isinstance(network, bool):
            raise ConfigError(f"network must be True or False, not {quoted(network)}.")
        if env is not None and not is_environment(env):
            raise ConfigError("env must map the names of variables to text.")
        paths = [read_only] if isinstance(read_only, str | os.PathLike) else read_only
        self._timeout = _positive("timeout", timeout)
        self._memory_mb = _positive("memory_mb", memory_mb)
        self._network = network
        self._read_only = [_showable(path) for path in paths]
        self._env = dict(env or {})
        self._bubblewrap = find_bubblewrap()

    def __repr__(self) -> str:
        return f"Sandbox(timeout={self._timeout}, memory_mb={self._memory_mb}, network={self._network})"


def check_runner(runner: object, files: SpaceRouter) -> None:
    """Refuse, before the first command, a runner that cannot work with these spaces."""
    if not isinstance(runner, Sandbox):
        raise ConfigError(f"runner must be a Sandbox, not {quoted(runner)}.")
    check_space_names(files._routes.spaces, runner._read_only)


def is_environment(env: object) -> bool:
    return isinstance(env, Mapping) and all(_is_variable(name, value) for name, value in env.items())


def _is_variable(name: object, value: object) -> bool:
    return (
        isinstance(name, str) and isinstance(value, str) and name != "" and "=" not in name and "\0" not in name + value
    )


def _positive(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
        raise ConfigError(f"{name} must be a number above zero, not {quoted(value)}.")
    return value


def _showable(given: object) -> Path:
    path = absolute("Each of read_only", given)
    if not path.exists():
        raise ConfigError(f"read_only names {path}, which does not exist.")
    if any(Path(folder).is_relative_to(spelling) for folder in OWN_FOLDERS for spelling in (path, path.resolve())):
        raise ConfigError(f"read_only names {path}, and a command has its own. Name something inside it.")
    return path
