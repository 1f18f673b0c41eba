"""The home, the workspace and their settings."""

import contextlib
import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from echo_storage.config import Layer, load_config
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
from echo_storage.layout.places import (
    CACHE,
    CONFIG_FILE,
    WORKSPACE_DATA,
    WORKSPACE_FOLDERS,
    Places,
    home_folders,
    reserved_paths,
)
from echo_storage.layout.usage import Usage, measure
from echo_storage.layout.volumes import home_volume, host_volume, read_config_below, read_config_file, workspace_volume
from echo_storage.records import from_yaml
from echo_storage.volume.real_names import as_listed, is_same

log = logging.getLogger("echo_storage")

PathLike = str | os.PathLike[str]

_PLUGIN_NAME = re.compile(r"\w[\w.-]{0,63}(?<!\.)")


class Layout(Places):
    """Where an agent keeps things: a home for all projects, and optionally one project's workspace.

    Every store takes one. Building it reads the two config files and creates nothing. Each entry of the two trees
    is an attribute, such as `spill_dir` or `tasks_file`; the workspace's are None where there is no workspace.

    Args:
        home: The folder for the data of all projects and users. By default, `~/.echo-agent`.
        workspace: The project's root, whose data is kept in its `.echo-agent` folder. Give None on a server.
        overrides: Settings that win over both config files, such as `{"spill": {"retention_days": 3}}`.

    Attributes:
        home: The home, as an absolute path.
        workspace: The project's root, as an absolute path. It is also None if its data folder would be the home.
        config: The merged settings.
        config_file: The home's `config.yaml`, which need not exist.
        cache_dir: The folder of the caches.

    Raises:
        ConfigError: `home` or `workspace` is no path, a config file cannot be read, or a setting has a bad value.
    """

    def __init__(
        self,
        home: PathLike | None = None,
        workspace: PathLike | None = ".",
        *,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        given = Path.home() / WORKSPACE_DATA if home is None else absolute("home", home)
        self.home = Path(as_listed(str(given)))  # Some disks keep a lock for each case of a folder's name.
        self.config_file = self.home / CONFIG_FILE
        self.cache_dir = self.home / CACHE
        self._load(workspace, overrides)

    @classmethod
    def for_app(
        cls, name: str, workspace: PathLike | None = ".", *, overrides: Mapping[str, Any] | None = None
    ) -> Self:
        """Build a layout in the operating system's own data, config and cache folders for an application.

        Args:
            name: The application's name, which becomes a folder's name, such as `myagent`.
            workspace: The project's root, or None for no workspace.
            overrides: Settings that win over both config files.

        Returns:
            A layout whose home is the data folder: on Linux, `~/.local/share/myagent`.

        Raises:
            ConfigError: `name` is no plain folder name, a config file cannot be read, or a setting has a bad value.
        """
        from platformdirs import PlatformDirs

        if not isinstance(name, str) or not name.strip(". ") or any(char in name for char in "/\\:\0"):
            raise ConfigError(f"An application's name must be a plain folder name, not {quoted(name)}.")
        folders = PlatformDirs(name, appauthor=False)
        layout = cls.__new__(cls)
        layout.home = folders.user_data_path
        layout.config_file = folders.user_config_path / CONFIG_FILE
        layout.cache_dir = folders.user_cache_path
        layout._load(workspace, overrides)
        return layout

    def __repr__(self) -> str:
        workspace = None if self.workspace is None else str(self.workspace)
        return f"Layout(home={str(self.home)!r}, workspace={workspace!r})"

    def ensure(self) -> Self:
        """Create the folders of both trees, and make git ignore the workspace's private ones.

        It is optional, since each store makes what it needs on its first write, and it is safe to repeat.

        Returns:
            This layout, so that the call can be chained.

        Raises:
            AccessDeniedError: A folder may not be made, or the workspace's data folder is a link.
            NotAFolderError: A file is where a folder belongs.
        """
        for folder in home_folders(self):
            home_volume(self, folder).mkdir("")
        if self.workspace:
            host_volume(self, self.workspace, "The workspace").mkdir("")
            volume = workspace_volume(self)
            add_ignore_lines(volume)
            for key in WORKSPACE_FOLDERS:
                volume.mkdir(key)
        return self

    def plugin_dir(self, name: str) -> Path:
        """Give a plugin a folder of its own in the home, and make it if need be.

        Args:
            name: The plugin's name: up to 64 letters, digits, `_`, `-` and `.`.

        Returns:
            The folder, directly below `plugins_dir`.

        Raises:
            InvalidPathError: The name is not of that form.
            ConflictError: The disk is blind to case, and another plugin's name differs only in case.
        """
        if not isinstance(name, str) or not _PLUGIN_NAME.fullmatch(name):
            raise InvalidPathError(
                f"A plugin's name has up to 64 letters, digits, '_', '-' and '.', unlike {quoted(name)}."
            )
        volume = home_volume(self, self.plugins_dir)
        volume.mkdir(name)
        if name not in (entry.key for entry in volume.list()):  # This disk is blind to the difference.
            raise ConflictError(f"Another plugin's name differs from {name} only in case. Rename one.")
        return self.plugins_dir / name

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Let the kernel say what has changed, so that searches and checkpoints need not walk every folder.

        It covers the workspace, and the spaces and mounts on this disk that are used inside the block, through any
        layout with this home and in any thread. Results stay the same, except that a write through `mmap`, or
        through a hard link from outside, goes unseen until the next walk. Only Linux has it; elsewhere, and in a
        forked child, the block does nothing.

        Returns:
            A context manager. Blocks may be nested, and watching ends with the last.
        """
        from echo_storage.walking.watching import watching

        with watching(self.home):
            yield

    def usage(self) -> Mapping[str, Usage]:
        """Count the files and bytes that each component holds, on the disk or in the bucket.

        Returns:
            A `Usage` for each of `spaces`, `indexes`, `users`, `spill`, `artifacts`, `checkpoints`, `cache`,
            `staging`, `database`, `memory`, `knowledge`, `logs`, `skills` and `plugins`, and for `workspace` if there
            is one. `files`, `history`, `drafts` and `documents` show the parts of `spaces`, so leave them out of a sum.

        Raises:
            BackendError: The disk or the bucket failed.
        """
        return measure(self)

    def check(self, *, fix: bool = False) -> Sequence[Problem]:
        """Find private files that other users may read, secrets in the workspace's config and missing ignore lines.

        Args:
            fix: Whether to tighten the modes and add the lines. A secret is only ever reported.

        Returns:
            What was found, including what was then fixed. It is empty if all is well.

        Raises:
            ConfigError: The workspace's config file cannot be read.
            AccessDeniedError: A folder may not be read, or a fix is not permitted.
        """
        return list(find_problems(self, self._workspace_config(), fix=fix))

    def _load(self, workspace: PathLike | None, overrides: Mapping[str, Any] | None) -> None:
        self.workspace = None if workspace is None else absolute("workspace", workspace)
        data_dir = self.workspace_data_dir
        if data_dir and is_same(data_dir, self.home):
            self.workspace = None
        source = str(self.config_file)
        self.config = load_config(
            home=Layer(source, _parsed(lambda: read_config_file(self, self.config_file), source)),
            workspace=Layer(str(self.workspace_config_file), self._workspace_config()),
            overrides=Layer("overrides", overrides),
            reserved=reserved_paths(),
        )

    def _workspace_config(self) -> object:
        """The content of the workspace's config file. One that is a link, or may not be read, is passed over."""
        if (root := self.workspace) is None:
            return None
        key = f"{WORKSPACE_DATA}/{CONFIG_FILE}"
        try:
            return _parsed(lambda: read_config_below(self, root, key), str(self.workspace_config_file))
        except ConfigError as error:
            if not isinstance(error.__cause__, AccessDeniedError):
                raise
            log.warning("%s It is ignored.", error)
            return None


def _parsed(read: Callable[[], bytes], source: str) -> object:
    """The content of a config file, or None if there is none."""
    try:
        return from_yaml(read(), source)
    except NotFoundError:
        return None
    except StorageError as error:
        raise ConfigError(str(error)) from error


def absolute(name: str, path: object) -> Path:
    """The argument called `name` as an absolute path, with `~` expanded and links left as they are."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path) or "\0" in str(path):
        raise ConfigError(f"{name} must be a path, not {quoted(path)}.")
    return Path(os.path.abspath(os.path.expanduser(path)))
