"""The places in a mounted folder where a file would be run by Python, and not only stored."""

import functools
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import attrs

from echo_storage import import_path
from echo_storage.names import disk_name
from echo_storage.volume.real_names import is_inside, keys_below, real_path

log = logging.getLogger("echo_storage")

Parts = tuple[str, ...]  # A key's names, as `disk_name` spells them. The mount's root has none.

_MODULE_ENDINGS = (".py", ".pyw", ".pyc", ".so", ".pyd")
_warned_about: set[Path] = set()


@attrs.frozen
class MountedCode:
    """Where one mount meets the running interpreter."""

    installed: frozenset[Parts]  # The interpreter, its libraries and this package.
    import_folders: frozenset[Parts]  # Other folders that Python looks for modules in.

    def would_run(self, parts: Parts) -> bool:
        """Whether a file here could be run by the converter or a command."""
        if any(_is_within(parts, place) for place in self.installed):
            return True
        return any(_is_loaded_at_startup(names) for names in self._below_import_folders(parts))

    def holds_installed(self, parts: Parts) -> bool:
        return any(_is_within(place, parts) for place in self.installed)

    def leads_to_code(self, parts: Parts) -> bool:
        """Whether a folder that is moved here could bring a file with it that `would_run`."""
        if any(_is_within(place, parts) for place in self.installed | self.import_folders):
            return True
        return any(len(names) == 1 and _is_startup_module(names[0]) for names in self._below_import_folders(parts))

    def _below_import_folders(self, parts: Parts) -> list[Parts]:
        return [parts[len(folder) :] for folder in self.import_folders if _is_within(parts[:-1], folder)]


def parts_of(key: str) -> Parts:
    return tuple(disk_name(name) for name in key.split("/") if name)


def mounted_code(root: Path) -> MountedCode:
    """The code in a writable mount, as `sys.path` is now. Warns once if the host itself imports from there."""
    try:
        current_folder = os.getcwd()
    except OSError:
        current_folder = os.sep
    return _survey(root, tuple(entry for entry in sys.path if isinstance(entry, str)), current_folder)


@functools.lru_cache(maxsize=256)
def _survey(root: Path, path: tuple[str, ...], current_folder: str) -> MountedCode:
    def places(paths: Sequence[str]) -> set[Parts]:
        spellings = (spelling for each in paths for spelling in _spellings(Path(current_folder, each)))
        found = {parts_of("/".join(each.relative_to(root).parts)) for each in spellings if each.is_relative_to(root)}
        return found.union(map(parts_of, keys_below(root, [Path(current_folder, each) for each in paths])))

    interpreter = import_path.interpreter_paths()
    installed = places(interpreter)
    if any(is_inside(root, each) for each in interpreter):
        installed.add(())
    # These may be a project's own folder too, as after `python -m venv .`, and then the rest of it stays writable.
    installed |= places([sys.prefix, sys.base_prefix, *import_path.library_folders()]) - {()}

    exposed = {folder for folder in places(path) if not any(_is_within(folder, place) for place in installed)}
    if exposed and root not in _warned_about:
        _warned_about.add(root)
        log.warning(
            "The writable mount %s holds a folder that is on sys.path, so this program may import and run a module "
            "that a model writes there. Mount another folder, or take it off sys.path (see python -P and PYTHONPATH).",
            root,
        )
    return MountedCode(frozenset(installed), frozenset(exposed | places(import_path.removed_folders)))


def _spellings(path: Path) -> set[Path]:
    """A path with none, some and all of its links followed, since a link in a mount can be replaced by a folder."""
    path = Path(os.path.normpath(path))
    return {real_path(start) / path.relative_to(start) for start in (path, *path.parents)}


def _is_within(parts: Parts, folder: Parts) -> bool:
    return parts[: len(folder)] == folder


def _is_startup_module(name: str) -> bool:
    return any(name == module.casefold() for module in import_path.startup_modules)


def _is_loaded_at_startup(names: Parts) -> bool:
    """Whether this path below an import folder is such a module, or would pass the folder off as a library folder."""
    first, *below = names
    if first == "echo_storage" or first.endswith(".dist-info"):
        return True
    if not names[-1].endswith(_MODULE_ENDINGS):
        return False
    if below:
        return _is_startup_module(first) and below[0].startswith("__init__.")
    return _is_startup_module(first.partition(".")[0])
