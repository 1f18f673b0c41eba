"""Choosing the files of a space that a grep must read, and indexing some of them on the way."""

import itertools
import math
from collections.abc import Callable, Generator, Iterable
from typing import IO

from echo_storage.errors import NotTextError, StorageError
from echo_storage.spaces.indexing.cleaning import keep_within_cap
from echo_storage.spaces.indexing.grep_index import GrepIndex
from echo_storage.spaces.indexing.inventory import Inventory, disk_below, version_of
from echo_storage.spaces.indexing.signing import Signer
from echo_storage.spaces.keys import name_of, parent_of
from echo_storage.spaces.sets.draft_view import ListedNode
from echo_storage.spaces.space import Space
from echo_storage.text.needs import Needs
from echo_storage.units import MB
from echo_storage.volume import Entry, LocalVolume, Node
from echo_storage.volume.failures import Translated
from echo_storage.volume.nodes import LocalNode

# Signing a file takes several times as long as searching it, so on a disk each grep does only a part of the work,
# and none for a few files. In a bucket, both cost little beside the download.
LOCAL_BUDGET = 8 * MB
LOCAL_PATIENCE = 200


class Sieve:
    """For one grep in one space."""

    def __init__(self, space: Space, needs: Needs) -> None:
        self._space = space
        self._needs = needs
        self._index = GrepIndex.of(space)
        self._signed: set[str] = set()  # Candidates that need not be looked at for signing.
        self._all_files: Inventory | None = None
        is_local = space.mount is not None or space.config.storage.url is None
        self._signer = Signer(
            space,
            self._index,
            budget=LOCAL_BUDGET if is_local else math.inf,
            patience=LOCAL_PATIENCE if is_local else 0,
        )

    @property
    def has_index(self) -> bool:
        return self._index.exists

    def learn(self, node: Node) -> bool:
        """Index a file that has been searched, if it needs that. False once this search has done its share."""
        if node.key not in self._signed:
            self._signer.sign(node)
        return self._signer.is_willing

    def test(self) -> Callable[[Node], Node | None]:
        """A function that gives what to read for a file of a walk, or None if the file cannot match."""
        index = self._index
        with index.lock:
            may_match = index.may_match(self._needs)
            generation = index.generation

        def to_read(node: Node) -> Node | None:
            entry = index.entry(node.key, version_of(node))
            if entry is None:
                return node
            if entry.refusal:
                return _Refused(self._space, node, entry.refusal)
            if not entry.row_bytes:
                return node
            # A signature that another thread has added since was not asked.
            return node if node.key in may_match or index.added_at(node.key) > generation else None

        return to_read

    def candidates(
        self, inventory: Inventory, top: str, on_error: Callable[[str, StorageError], object]
    ) -> Generator[Node, None, None]:
        """The files of a local folder that may match or cannot be searched, in the order of a walk."""
        if not top and isinstance(self._space.files, LocalVolume):  # What a draft lacks is still there for others.
            self._all_files = inventory
        with self._index.lock:
            keys = set(self._index.unsigned(inventory))
            may_match = self._index.may_match(self._needs)
        self._signed = may_match - keys
        for key in may_match:
            folder, _, name = key.rpartition("/")
            if name in inventory.folders.get(folder, ()):
                keys.add(key)
        return self._nodes(inventory, sorted(keys), on_error)

    def close(self) -> None:
        index = self._index
        with index.lock:
            if not index.is_worth_saving:
                return
            if self._all_files:
                index.keep_only(self._all_files.folders)
            index.save(self._space)
        keep_within_cap(self._space)

    def _nodes(
        self, inventory: Inventory, keys: list[str], on_error: Callable[[str, StorageError], object]
    ) -> Generator[Node, None, None]:
        def has_version(key: str) -> bool:
            return inventory.folders[parent_of(key)][name_of(key)] is not None

        for is_plain_file, run in itertools.groupby(keys, has_version):
            if is_plain_file:
                yield from self._live_nodes(inventory, run, on_error)
            else:
                yield from self._other_nodes(run, on_error)

    def _other_nodes(
        self, keys: Iterable[str], on_error: Callable[[str, StorageError], object]
    ) -> Generator[Node, None, None]:
        """Each may be a draft's own file, one that was only just written, a link or a special file."""
        volume = self._space.files
        for key in keys:
            try:
                entry = volume.stat(key)
            except StorageError as error:
                on_error(key, error)
                continue
            if entry:
                yield ListedNode(volume, entry)

    def _live_nodes(
        self, inventory: Inventory, keys: Iterable[str], on_error: Callable[[str, StorageError], object]
    ) -> Generator[Node, None, None]:
        volume = disk_below(self._space)
        assert volume is not None
        for parent, siblings in itertools.groupby(keys, parent_of):
            try:
                with Translated(volume, parent):
                    folder = volume.folder(parent)
            except StorageError as error:
                on_error(parent, error)
                continue
            with folder:
                for key in siblings:
                    name = name_of(key)
                    node = LocalNode(volume, folder, key, name, "file")
                    entry = self._index.entry(key, inventory.folders[parent][name])
                    yield _Refused(self._space, node, entry.refusal) if entry and entry.refusal else node


class _Refused(Node):
    """A file that is known not to be text. It says so again without being read."""

    __slots__ = ("_error", "_node", "key", "kind", "name")

    def __init__(self, space: Space, node: Node, refusal: str) -> None:
        self._error = NotTextError(f"{space.files.show(node.key)} {refusal}")
        self._node = node
        self.key = node.key
        self.kind = node.kind
        self.name = node.name

    def stat(self) -> Entry:
        return self._node.stat()

    def open(self) -> IO[bytes]:
        raise self._error

    def head(self, size: int) -> bytes:
        raise self._error
