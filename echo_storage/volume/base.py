"""The interface that every volume offers. `tests/volume/test_conformance.py` is its specification."""

import builtins
import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from operator import attrgetter
from typing import IO, Literal, NamedTuple, Self, TypeVar

from echo_storage.errors import (
    AccessDeniedError,
    ConflictError,
    InvalidPathError,
    IsAFolderError,
    NotAFolderError,
    NotFoundError,
    StorageError,
    quoted,
)

BLOCK = 1 << 18
LOCK_SECONDS = 30.0
RESERVED = ".echo-tmp-"  # Names that start so are the volume's own, and are never listed.

Kind = Literal["file", "folder", "link", "other"]
Data = bytes | Iterable[bytes]

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Entry(NamedTuple):
    key: str
    kind: Kind
    size: int
    modified: float
    etag: str = ""  # Only from the scan of a bucket, whose times are in whole seconds.


class Node(ABC):
    """An entry that a walk is standing on. It can be read only until the walk leaves its folder."""

    __slots__ = ()
    key: str
    name: str
    kind: Kind
    etag = ""  # In a bucket, what differs whenever the content does.

    @abstractmethod
    def stat(self) -> Entry: ...

    @abstractmethod
    def open(self) -> IO[bytes]: ...

    @abstractmethod
    def head(self, size: int) -> bytes:
        """The first `size` bytes, more cheaply than through `open`."""

    def read(self) -> bytes:
        with self.open() as stream:
            return stream.read()


class OpenFile(Node):
    """What a write is about to replace or delete. The write fails or starts again if it changes."""

    __slots__ = ()

    @abstractmethod
    def preserve(self, volume: "Volume", key: str) -> None:
        """Keep these bytes, durably, under a new key."""

    def own_mode(self) -> int | None:
        """The mode of a file whose mode is its owner's choice."""
        return None


# Entered just before a change takes effect, with what is there and the size of what replaces it.
# It vetoes the change by raising, and sees the exception if the change fails. If another writer came between,
# that is a ConflictError, and the guard is then entered again.
Guard = Callable[[OpenFile | None, int], AbstractContextManager[object]]
# Given a folder's key and its entries, returns those that a walk should visit.
Select = Callable[[str, list[Node]], list[Node]]
# Given the key of a folder that a walk cannot enter, and why.
OnError = Callable[[str, StorageError], object]


def unguarded(old: OpenFile | None, size: int) -> AbstractContextManager[object]:
    return contextlib.nullcontext()


def join(*keys: str) -> str:
    return "/".join(filter(None, keys))


def split(key: str) -> list[str]:
    parts = key.split("/") if key else []
    if "\0" in key or "" in parts or "." in parts or ".." in parts:
        raise InvalidPathError(f"{quoted(key)} is not a plain relative path.")
    return parts


def blocks(stream: IO[bytes]) -> Iterator[bytes]:
    while block := stream.read(BLOCK):
        yield block


def ends_with_line(tail: bytes, line: bytes) -> bool:
    """Whether `tail` is that line, with no whole line after it."""
    return tail.startswith(line) and is_cut_short(tail[len(line) :])


def is_cut_short(end: bytes) -> bool:
    """Whether the end of a log is what a power cut leaves of one line: its start, or its length with zeros in it."""
    line, line_feed, rest = end.partition(b"\n")
    return not line_feed or (b"\0" in line and not rest)


def walk_order(node: Node) -> str:
    """Sorting each folder by this makes a whole walk come out sorted by key."""
    return node.name + "/" if node.kind == "folder" else node.name


class Volume(ABC):
    """Bytes under `/`-separated keys. The key "" is the root, which always reads as a folder.

    Messages name a key as `label/key`, so they never show where the volume really is. What the caller's own code
    raises (`data`, `change`, `guard`, `select` or `on_error`) comes through unchanged.
    """

    label = ""
    durable = True
    tree = False
    is_remote = False  # Whether every look at a key costs a request.
    _prefix: tuple[str, ...] = ()
    _shows_keys = True

    def child(self, key: str, *, label: str | None = None, durable: bool = True, tree: bool = False) -> Self:
        """The volume of a folder. Without `durable`, a power cut may undo or damage its files, but not its folders.

        A `tree` has names that people choose. Only there must a folder outlast its files, and bar a file of its name.
        """
        other = self._copy()
        other._prefix = (*self._prefix, *split(key))
        other.label = self.show(key) if label is None else label
        other.durable = self.durable and durable
        other.tree = self.tree or tree
        return other

    def show(self, key: str) -> str:
        return join(self.label, key) if self._shows_keys else self.label

    def shown_as(self, name: str) -> Self:
        """The same volume, with messages that say `name` for every key. It is for keys that mean nothing to people."""
        other = self._copy()
        other.label = name
        other._shows_keys = False
        return other

    def _copy(self) -> Self:
        """As `copy.copy`, in a fraction of its time. Each router makes many, and each write one."""
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        return other

    @abstractmethod
    def stat(self, key: str) -> Entry | None:
        """What is at `key`, if anything."""

    @abstractmethod
    def open(self, key: str) -> IO[bytes]:
        """A seekable stream that later writes through a volume do not change."""

    @abstractmethod
    def read(self, key: str, start: int = 0, size: int | None = None) -> bytes: ...

    @abstractmethod
    def put(
        self, key: str, data: Data, *, if_absent: bool = False, guard: Guard = unguarded, mode: int | None = None
    ) -> Entry:
        """Store a file, whole or not at all, and make its folders. `mode` counts where files have one."""

    @abstractmethod
    def update(
        self, key: str, change: Callable[[OpenFile | None], Data | None], *, guard: Guard = unguarded
    ) -> Entry | None:
        """Replace a file by `change(old)`, losing no other write; None leaves it. `change` may run again."""

    @abstractmethod
    def move(self, source: str, target: str, *, overwrite: bool = False, guard: Guard = unguarded) -> None:
        """Rename a file or folder. Only a file replaces a file."""

    @abstractmethod
    def delete(self, key: str, *, guard: Guard = unguarded) -> None:
        """Remove a file, a link or an empty folder. It needs no free space."""

    @abstractmethod
    def mkdir(self, key: str, *, mode: int | None = None) -> None:
        """Make a folder and those above it. `mode` counts only if this call makes `key`, and folders have one."""

    @abstractmethod
    def list(self, key: str = "") -> builtins.list[Entry]:
        """A folder's entries, in no order."""

    @abstractmethod
    def walk(
        self,
        key: str = "",
        *,
        select: Select | None = None,
        on_error: OnError | None = None,
    ) -> Iterator[Node]:
        """All that is below a folder, sorted. A folder that cannot be entered goes to `on_error`, or raises.

        A shortage of descriptors or memory is not the folder's fault, and always raises.
        """

    @abstractmethod
    def leftovers(self, key: str = "") -> builtins.list[Entry]:
        """The temporary files below a folder, which `delete` accepts."""

    @abstractmethod
    def lock(
        self, key: str = "", *, timeout: float = LOCK_SECONDS, shared: bool = False
    ) -> AbstractContextManager[object]:
        """Exclude other holders, and writers of the files directly in this folder. Not re-entrant.

        A bucket has no locks, so only what may be approximate can rely on one there.
        """

    def ignores_case(self, key: str = "") -> bool:
        """Whether a key, or a name in the root, may be found in another case."""
        return False

    def real_key(self, key: str) -> str:
        """The key that a walk would give for the same entry. The names that do not exist stay as they are."""
        return key

    def folded(self, key: str) -> str:
        """What is equal for keys that differ only in a case that is ignored, whether or not anything is there."""
        return key

    def check_new_name(self, key: str) -> None:  # noqa: B027
        """Raise `InvalidPathError` if the last name of a key is known to be one that no new entry can have."""

    def has_file(self, key: str) -> bool:
        entry = self.stat(key)
        return entry is not None and entry.kind == "file"

    def keeps_old_versions(self) -> bool:
        """Whether the storage itself keeps what is replaced or deleted, out of our reach, like a versioned bucket."""
        return False

    def copy_mode(self, key: str) -> int | None:
        """The mode for a copy of this file or folder, where modes are their owner's choice.

        As with `cp`, it keeps the execute bits, follows the umask, and lets in no one whom the original keeps out.
        """
        return None

    def extend_log(self, key: str, line: bytes, *, after: bytes, size: int) -> object:
        """Add a line to a file, if its last whole line is still `after` and ends at `size`. Returns its stamp.

        A line after that one which `is_cut_short` is dropped. Raises `ConflictError`.
        """

        def extended(old: OpenFile | None) -> bytes:
            data = old.read() if old else b""
            if not ends_with_line(data[size - len(after) :], after):
                raise self.extended_meanwhile(key)
            return data[:size] + line

        self.update(key, extended)
        return None

    def log_stamp(self, key: str) -> object:
        """What stays equal while a log is not extended, where that costs less than a read. Otherwise None."""
        return None

    @contextlib.contextmanager
    def lease(self, key: str, *, timeout: float = LOCK_SECONDS) -> Iterator[Callable[[], None]]:
        """Exclude other holders, also on other hosts, until the block or its process ends. Raises `BusyError`.

        It gives a check to call before each step, which raises if the holder has stalled and been taken for dead.
        """
        with self.lock(key, timeout=timeout):
            yield lambda: None

    def read_constant(self, key: str) -> bytes:
        """Read what almost never changes. A volume that is far away may remember it for a minute."""
        return self.read(key)

    def prefetch(self, nodes: Iterable[Node]) -> Iterator[Node]:
        """The same nodes. A volume that is far away reads ahead."""
        return iter(nodes)

    def scan(self, *, enter: Callable[[str], bool], on_error: OnError) -> Iterator[Entry]:
        """Every entry, as cheaply as can be, with all that is below one folder in one run. Nothing is held on to.

        `enter` only saves work: a bucket gives all of its keys, and no folders. There, a folder's marker or a file
        that is being deleted may pass for a file.
        """

        def level(folder: str) -> Iterator[Entry]:
            return iter(sorted(self.list(folder), key=attrgetter("key")))

        levels = [level("")]
        while levels:
            for entry in levels[-1]:
                yield entry
                if entry.kind != "folder" or not enter(entry.key):
                    continue
                try:
                    levels.append(level(entry.key))
                    break
                except NotFoundError:
                    continue
                except StorageError as error:
                    on_error(entry.key, error)
            else:
                levels.pop()

    def delete_many(self, keys: Sequence[str]) -> dict[str, StorageError]:
        """Delete files whatever they hold by now, so only such as are never rewritten. Returns the failures by key."""
        failures = {}
        for key in keys:
            try:
                self.delete(key)
            except StorageError as error:
                failures[key] = error
        return failures

    def drop_empty_folders(self, keys: Iterable[str]) -> None:
        """Remove those of these folders that deleting files has left empty, the deepest first."""
        for key in sorted(set(keys), reverse=True):
            with contextlib.suppress(StorageError):
                self.delete(key)

    def map(self, work: Callable[[_Item], _Result], items: Sequence[_Item]) -> builtins.list[_Result]:
        """The result of `work` for each item. A volume that is far away works on many at once."""
        return [work(item) for item in items]

    def erase(self, key: str = "", *, guard: Guard = unguarded) -> None:
        """Delete a file, or a folder with all that is in it. What is already gone is no error."""
        with contextlib.suppress(NotFoundError):
            entry = self.stat(key)
            if entry is not None and entry.kind == "folder":
                for leftover in self.leftovers(key):
                    with contextlib.suppress(NotFoundError):
                        self.delete(leftover.key)
                for inner in reversed([node.key for node in self.walk(key)]):
                    with contextlib.suppress(NotFoundError):
                        self.delete(inner, guard=guard)
            if key:
                self.delete(key, guard=guard)

    def measure(self) -> tuple[int, int]:
        """How many files there are, and their bytes."""
        files = 0
        size = 0
        for node in self.walk(on_error=lambda key, error: None):
            if node.kind == "file":
                with contextlib.suppress(NotFoundError):
                    size += node.stat().size
                    files += 1
        return files, size

    def missing(self, key: str) -> StorageError:
        return NotFoundError(f"{self.show(key)} does not exist.")

    def taken(self, key: str) -> StorageError:
        return ConflictError(f"{self.show(key)} already exists. Choose another name.")

    def extended_meanwhile(self, key: str) -> StorageError:
        return ConflictError(f"{self.show(key)} has been written since it was read.")

    def not_empty(self, key: str) -> StorageError:
        return ConflictError(f"{self.show(key)} is a folder that is not empty. Delete what is in it first.")

    def wrong_kind(self, key: str, kind: Kind) -> StorageError:
        """The error for finding `kind` where something else was needed."""
        if kind == "folder":
            return IsAFolderError(f"{self.show(key)} is a folder. Name a file.")
        if kind == "file":
            return NotAFolderError(f"{self.show(key)} is a file, not a folder.")
        what = "a link, and links are never followed" if kind == "link" else "a special file, which is never opened"
        return AccessDeniedError(f"{self.show(key)} is {what}.")

    def check_move(self, source: str, target: str) -> None:
        if not source or not target or target == source or target.startswith(source + "/"):
            raise InvalidPathError(f"{self.show(source)} cannot be moved to {self.show(target)}. Choose another place.")
