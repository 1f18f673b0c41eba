"""What a command sees of the host besides the spaces: the system's programs, and this Python.

Paths are plain text here. This runs before every command, and `pathlib` would take most of its time.
"""

import functools
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from echo_storage import import_path
from echo_storage.errors import ConfigError
from echo_storage.layout import Layout
from echo_storage.layout.places import with_side_files
from echo_storage.spaces.space import Space
from echo_storage.volume.real_names import has_separate_aliases, is_inside, real_path

SCRATCH_FOLDERS = ("/tmp", "/dev/shm")
OWN_FOLDERS = ("/proc", "/dev", *SCRATCH_FOLDERS)

_PROGRAMS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
# Never all of /etc, which has the host's accounts and secrets.
_SETTINGS = (
    "/etc/alternatives",
    "/etc/fonts",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/matplotlibrc",
    "/etc/mime.types",
    "/var/cache/fontconfig",
)
_NETWORK_SETTINGS = (
    "/etc/hosts",
    "/etc/nsswitch.conf",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/resolv.conf",
    "/etc/ssl/certs",
)
_APPLICATIONS = "/usr/src"  # Where container images often keep the host's own code.
_ALIASES = "/run/bin"
_SYSTEM_FOLDERS = {*_PROGRAMS, *OWN_FOLDERS, "/boot", "/etc", "/home", "/opt", "/root", "/run", "/sys", "/var"}
# Never a whole prefix, which after `python -m venv .` is the project itself.
_PYTHON_PARTS = ("bin", "lib", "lib64", "pyvenv.cfg")
_CONDA_PARTS = ("etc/fonts", "fonts", "libexec", "share", "ssl")


class _Python(NamedTuple):
    paths: Sequence[str]  # All that it needs to run.
    libraries: Sequence[str]  # The folders among them that it would not find by itself.


def check_space_names(spaces: Sequence[Space], read_only: Sequence[Path]) -> None:
    shown = [*_python().paths, *map(str, read_only)]
    for space in spaces:
        top = f"/{space.name}"
        is_in_the_way = not _is_at_its_own_path(space) and any(_is_within(path, top) for path in shown)
        if top in _SYSTEM_FOLDERS or is_in_the_way:
            raise ConfigError(f"The space {space.name} is named like a system folder that commands need. Rename it.")


def system_options(layout: Layout, spaces: Sequence[Space], read_only: Sequence[Path], *, network: bool) -> list[str]:
    """bubblewrap's options for all that is shown read-only, with the agent's own data masked inside it."""
    links = [path for path in _PROGRAMS if os.path.islink(path)]
    options = [word for path in links for word in ("--symlink", os.readlink(path), path)]
    if not os.path.exists(os.path.join(os.path.dirname(sys.executable), "python")):
        options += ["--symlink", sys.executable, f"{_ALIASES}/python"]

    private = _private_paths(layout)
    asked_for = [str(path) for path in read_only if not any(is_inside(path, each) for each in private)]
    needed = [*_python().paths, *asked_for]
    system = [*_PROGRAMS, *_SETTINGS, *(_NETWORK_SETTINGS if network else ())]
    covered = [*links, *(f"/{space.name}" for space in spaces)]
    if not _is_within_any(_APPLICATIONS, asked_for):
        private.append(_APPLICATIONS)

    masked = []
    for path in _outermost([*system, *needed]):
        if os.path.exists(path) and not _is_within_any(path, covered):
            real = str(real_path(path))
            options += ["--ro-bind", real, path]
            masked += [path + each.removeprefix(real) for each in private if _is_within(each, real)]
    for path in _outermost(masked):
        if has_separate_aliases(path):
            raise ConfigError(f"{path} cannot be hidden from commands on this disk. Show no folder above it.")
        options += _mask(path, _outermost(each for each in needed if _is_within(each, path)))
    return options


def environment() -> dict[str, str]:
    variables = {
        "PATH": f"{os.path.dirname(sys.executable)}:{_ALIASES}:/usr/local/bin:/usr/bin:/bin",
        "HOME": "/tmp",
        "USER": "agent",
        "LANG": "C.UTF-8",
        "PYTHONDONTWRITEBYTECODE": "1",  # Or `__pycache__` would come back as the command's work.
        "PYTHONUNBUFFERED": "1",  # So that a command which is stopped has shown how far it came.
    }
    if libraries := _python().libraries:
        variables["PYTHONPATH"] = ":".join(libraries)
    return variables


def _mask(path: str, still_shown: Iterable[str]) -> list[str]:
    if not os.path.isdir(path):
        return ["--ro-bind", "/dev/null", path] if os.path.exists(path) else []
    inside = [word for each in still_shown for word in ("--ro-bind", os.path.realpath(each), each)]
    return ["--tmpfs", path, *inside, "--remount-ro", path]


def _private_paths(layout: Layout) -> list[str]:
    paths = [layout.home, layout.data_dir, layout.spaces_dir, layout.cache_dir, layout.config_file]
    if layout.workspace_data_dir:
        paths.append(layout.workspace_data_dir)
    database = with_side_files(real_path(layout.database_file))
    return _outermost(map(str, [*map(real_path, paths), *database]))


def _python() -> _Python:
    search_path = tuple(entry for entry in sys.path if isinstance(entry, str))
    mounts = frozenset(import_path.writable_mounts)
    return _examine_python(sys.executable, (sys.prefix, sys.base_prefix), (search_path, mounts))


@functools.lru_cache(maxsize=1)
def _examine_python(executable: str, prefixes: Sequence[str], trusted_path_depends_on: object) -> _Python:
    """It takes in each installation on the way from the executable, through its links, to the real interpreter."""
    libraries = import_path.trusted_path()
    paths = list(libraries)
    while os.path.islink(executable):
        executable = os.path.normpath(os.path.join(os.path.dirname(executable), os.readlink(executable)))
        paths.append(executable)
    for prefix in {*prefixes, *map(os.path.realpath, prefixes), os.path.dirname(os.path.dirname(executable))}:
        is_conda = os.path.isdir(os.path.join(prefix, "conda-meta"))
        parts = (*_PYTHON_PARTS, *_CONDA_PARTS) if is_conda else _PYTHON_PARTS
        paths += [os.path.join(prefix, part) for part in parts]
    return _Python(
        paths=_outermost(filter(os.path.exists, paths)),
        libraries=[path for path in libraries if not _is_within_any(path, prefixes)],
    )


def _is_at_its_own_path(space: Space) -> bool:
    """A folder that is mounted from /app as `app` shows the Python in it where that belongs."""
    return space.mount is not None and str(space.mount.root) == f"/{space.name}"


def _outermost(paths: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for path in sorted(set(paths)):
        if not _is_within_any(path, kept):
            kept.append(path)
    return kept


def _is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _is_within_any(path: str, folders: Iterable[str]) -> bool:
    return any(_is_within(path, folder) for folder in folders)
