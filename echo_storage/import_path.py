"""Which folders Python code may come from, so that what a model writes stays data.

The commands import this module before they have cleaned `sys.path`. It therefore imports only what every
interpreter has already loaded when it starts.
"""

import os
import site
import sys

PACKAGE = os.path.dirname(os.path.abspath(__file__))

_STANDARD_LIBRARY = os.path.dirname(getattr(os, "__file__", ""))  # Empty in some frozen applications.
_PYTHONS_OWN = ("site-packages", "dist-packages", "lib-dynload", "DLLs", "python{}{}.zip".format(*sys.version_info))

# The real paths of the folders that this process has mounted for writing.
writable_mounts: set[str] = set()
# What Python imports before any code of ours can clean the path.
startup_modules = {"sitecustomize", "usercustomize", "echo_storage"}
# What `clean` took off the path. The next start of the same command will look there again.
removed_folders: list[str] = []


def interpreter_paths() -> list[str]:
    """The files and folders that the running interpreter and this package are loaded from. Some may not exist."""
    paths = [PACKAGE, os.path.join(sys.prefix, "pyvenv.cfg"), *site.getsitepackages(), *_own_folders()]
    if site.ENABLE_USER_SITE:
        paths.append(site.getusersitepackages())
    if sys.pycache_prefix:
        paths.append(sys.pycache_prefix)
    if sys.executable and not getattr(sys, "frozen", False):
        paths.append(os.path.dirname(sys.executable))
        paths.append(os.path.dirname(os.path.realpath(sys.executable)))
    return paths


def library_folders() -> list[str]:
    """The other entries of `sys.path` that hold installed libraries, as `pip install --target` leaves them."""
    return [entry for entry in _absolute_entries() if not _is_pythons_own(entry) and _holds_libraries(entry)]


def trusted_path() -> list[str]:
    """`sys.path` without project folders, and with the interpreter's own folders first."""
    libraries = [folder for folder in library_folders() if not _is_in_a_writable_mount(folder)]
    return [*_own_folders(), *libraries]


def clean() -> None:
    """Take the current folder and every other project folder off this process's `sys.path`."""
    startup_modules.update(name.partition(".")[0] for name in sys.modules if not name.startswith("__"))
    startup_modules.difference_update(sys.builtin_module_names)
    kept = [entry for entry in trusted_path() if _is_pythons_own(entry) or not _is_current_folder(entry)]
    removed_folders.extend(entry for entry in sys.path if entry not in kept)
    sys.path[:] = kept


def _absolute_entries() -> list[str]:
    return [entry for entry in sys.path if isinstance(entry, str) and os.path.isabs(entry)]


def _own_folders() -> list[str]:
    return [entry for entry in _absolute_entries() if _is_pythons_own(entry)]


def _is_pythons_own(entry: str) -> bool:
    if _STANDARD_LIBRARY and os.path.realpath(entry) == os.path.realpath(_STANDARD_LIBRARY):
        return True
    return any(name in _PYTHONS_OWN for name in os.path.normpath(entry).split(os.sep))


def _holds_libraries(entry: str) -> bool:
    try:
        return any(name.endswith(".dist-info") for name in os.listdir(entry))
    except OSError:
        return os.path.isfile(entry)  # A zip file or an egg.


def _is_current_folder(entry: str) -> bool:
    try:
        return os.path.samefile(entry, os.curdir)
    except OSError:
        return False


def _is_in_a_writable_mount(folder: str) -> bool:
    """In any case of its letters. This module cannot ask `real_names`, so it errs towards distrust."""
    spellings = (os.path.join(folder, ""), os.path.join(os.path.realpath(folder), ""))
    roots = tuple(os.path.join(root, "").casefold() for root in writable_mounts.copy())
    return any(spelling.casefold().startswith(roots) for spelling in spellings)
