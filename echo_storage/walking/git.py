"""What a git repository adds to the `.gitignore` files: more patterns, and the files that it tracks.

git itself is never run. It may be missing, and it runs programs that a cloned repository's settings name.
"""

import bisect
import functools
import os

from echo_storage.walking.gitconfig import GitConfig, is_true, user_file
from echo_storage.walking.gitindex import MAX_INDEX_BYTES, tracked_paths
from echo_storage.walking.reading import decoded, host_folder, read_host_file

GIT_ENTRY = ".git"


class GitRepository:
    """One work tree, for the length of one walk. Each of its files is read when it is first needed."""

    def __init__(self, top: str, git_folder: str) -> None:
        self._top = top
        self._git_folder = git_folder

    @staticmethod
    def at(folder: str) -> "GitRepository | None":
        """The repository whose work tree starts at a host folder, if there is one."""
        git_folder = os.path.join(folder, GIT_ENTRY)
        if not os.path.exists(git_folder):
            return None
        pointer = _read_line(git_folder)  # In a linked work tree or a submodule, `.git` is a file.
        if pointer.startswith("gitdir: "):
            git_folder = os.path.join(folder, pointer.removeprefix("gitdir: "))
        return GitRepository(folder, git_folder) if os.path.lexists(os.path.join(git_folder, "HEAD")) else None

    @functools.cached_property
    def ignores_case(self) -> bool:
        return is_true(self._config.get("core.ignorecase"))

    def exclude_files(self) -> list[bytes]:
        """The user's excludes file and then `info/exclude`, which overrules it."""
        users = os.path.expanduser(self._config.get("core.excludesfile", user_file("ignore")))
        paths = [os.path.join(self._top, users), os.path.join(self._common_folder, "info", "exclude")]
        return [read_host_file(path) for path in paths]

    def state(self) -> object:
        """Equal at two times only if the repository gives the same patterns and tracks the same files at both."""
        index: object = None
        if os.path.lexists(path := os.path.join(self._git_folder, "index")):
            # A link's own stamp says nothing of the index, and nor does one that is too new.
            stamp = None if os.path.islink(path) else host_folder(self._git_folder).stamp("index")
            index = stamp or object()
        return self._git_folder, self.ignores_case, self.exclude_files(), index

    def tracks(self, path: str, *, is_dir: bool) -> bool:
        """Whether a path below the top is a tracked file, a submodule, or a folder that holds one of those."""
        wanted = os.fsencode(path).lower() if self.ignores_case else os.fsencode(path)
        if self._first_from(wanted) == wanted:
            return True
        return is_dir and self._first_from(wanted + b"/").startswith(wanted + b"/")

    def _first_from(self, path: bytes) -> bytes:
        """The first tracked path that does not sort before this one."""
        position = bisect.bisect_left(self._tracked, path)
        return self._tracked[position] if position < len(self._tracked) else b""

    @functools.cached_property
    def _tracked(self) -> list[bytes]:
        hash_name = "sha256" if self._config.get("extensions.objectformat") == "sha256" else "sha1"
        stamp = host_folder(self._git_folder).stamp("index")
        if stamp is None:  # Too new for a later change to show, so it is not remembered.
            return _read_index(self._git_folder, hash_name, self.ignores_case)
        return _remembered_index(self._git_folder, hash_name, self.ignores_case, stamp)

    @functools.cached_property
    def _common_folder(self) -> str:
        """Where the work trees of one repository keep what they share."""
        return os.path.join(self._git_folder, _read_line(os.path.join(self._git_folder, "commondir")))

    @functools.cached_property
    def _config(self) -> GitConfig:
        return GitConfig(self._git_folder, self._common_folder)


def _read_line(path: str) -> str:
    return decoded(read_host_file(path)).rstrip("\r\n")


def _read_index(git_folder: str, hash_name: str, ignore_case: bool) -> list[bytes]:
    paths = tracked_paths(lambda name: read_host_file(os.path.join(git_folder, name), MAX_INDEX_BYTES), hash_name)
    return sorted(map(bytes.lower, paths) if ignore_case else paths)


@functools.lru_cache(maxsize=16)
def _remembered_index(git_folder: str, hash_name: str, ignore_case: bool, stamp: object) -> list[bytes]:
    """`stamp` changes with the index, and is here only as a part of the cache's key."""
    return _read_index(git_folder, hash_name, ignore_case)
