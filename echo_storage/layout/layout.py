"""The home, the workspace and their settings."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from echo_storage.config import load_config
from echo_storage.errors import (
    AccessDeniedError,
    ConfigError,
    ConflictError,
    InvalidPathError,
    NotFoundError,
    StorageError,
    quoted,
)
from echo_storage.layout.checkup import Problem, add_ignore_lines, find_problems
from echo_storage.layout.places import WORKSPACE_DATA, Places, home_folders
from echo_storage.layout.usage import Usage, measure
from echo_storage.layout.volumes import home_volume, host_volume, workspace_volume
from echo_storage.records import MAX_YAML_BYTES, from_yaml
from echo_storage.volume import LocalVolume

log = logging.getLogger("echo_storage")

PathLike = str | os.PathLike[str]


class Layout(Places):
    """Where an agent keeps things: a home for all projects, and optionally one project's workspace.

    Building one reads the two config files and creates nothing.
    """

    def __init__(
        self,
        home: PathLike | None = None,
        workspace: PathLike | None = ".",
        *,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        self.home = Path.home() / WORKSPACE_DATA if home is None else absolute("home", home)
        self.config_file, self.cache_dir = self.home / "config.yaml", self.home / "cache"
        self._load(workspace, overrides)

    @classmethod
    def for_app(
        cls, name: str, workspace: PathLike | None = ".", *, overrides: Mapping[str, Any] | None = None
    ) -> Self:
        """A layout in the operating system's own data, config and cache folders for an application."""
        from platformdirs import PlatformDirs

        if not isinstance(name, str) or not name.strip(". ") or any(char in name for char in "/\\:\0"):
            raise ConfigError(f"An application's name must be a plain folder name, not {quoted(name)}.")
        folders, self = PlatformDirs(name, appauthor=False), cls.__new__(cls)
        self.home = folders.user_data_path
        self.config_file, self.cache_dir = folders.user_config_path / "config.yaml", folders.user_cache_path
        self._load(workspace, overrides)
        return self

    def __repr__(self) -> str:
        return f"Layout(home={str(self.home)!r}, workspace={self.workspace and str(self.workspace)!r})"

    def ensure(self) -> Self:
        """Create both trees, and make git ignore the workspace's private folders."""
        for folder in home_folders(self):
            home_volume(self, folder).mkdir("")
        if self.workspace:
            host_volume(self, self.workspace, "The workspace").mkdir("")
            volume = workspace_volume(self)
            add_ignore_lines(volume)
            for key in ("memory", "knowledge/local_docs", "tasks", "sessions"):
                volume.mkdir(key)
        return self

    def plugin_dir(self, name: str) -> Path:
        """A plugin's own folder, made if need be."""
        if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]{0,63}(?<!\.)", name):
            raise InvalidPathError(
                f"A plugin's name has up to 64 letters, digits, '_', '-' and '.', unlike {quoted(name)}."
            )
        volume = home_volume(self, self.plugins_dir)
        volume.mkdir(name)
        if name not in (entry.key for entry in volume.list()):  # This disk is blind to the difference.
            raise ConflictError(f"Another plugin's name differs from {name} only in case. Rename one.")
        return self.plugins_dir / name

    def usage(self) -> Mapping[str, Usage]:
        """Files and bytes by component, each beside its cap."""
        return measure(self)

    def check(self, *, fix: bool = False) -> Sequence[Problem]:
        """Find loose modes, plaintext secrets and missing ignore lines. `fix` mends all but the secrets."""
        return list(find_problems(self, self._workspace_config(), fix=fix))

    def _load(self, workspace: PathLike | None, overrides: Mapping[str, Any] | None) -> None:
        self.workspace = None if workspace is None else absolute("workspace", workspace)
        if (data := self.workspace_data_dir) and os.path.realpath(data) == os.path.realpath(self.home):
            self.workspace = None
        real = Path(os.path.realpath(self.config_file))  # People link it from their dotfiles.
        content = self._read_config(real.parent, real.name, self.config_file)
        self.config = load_config(
            (str(self.config_file), content), (str(self.workspace_config_file), self._workspace_config()), overrides
        )

    def _workspace_config(self) -> object:
        if self.workspace is None or self.workspace_config_file is None:
            return None
        try:
            return self._read_config(self.workspace, f"{WORKSPACE_DATA}/config.yaml", self.workspace_config_file)
        except ConfigError as error:
            if not isinstance(error.__cause__, AccessDeniedError):
                raise
            log.warning("%s It is ignored.", error)
            return None

    def _read_config(self, root: Path, key: str, shown: Path) -> object:
        try:
            data = LocalVolume(root, locks=self.home / "locks", label=str(root)).read(key, size=MAX_YAML_BYTES + 1)
            return from_yaml(data, str(shown))
        except NotFoundError:
            return None
        except StorageError as error:
            raise ConfigError(str(error)) from error


def absolute(name: str, path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path) or "\0" in str(path):
        raise ConfigError(f"{name} must be a path, not {quoted(path)}.")
    return Path(os.path.abspath(os.path.expanduser(path)))
