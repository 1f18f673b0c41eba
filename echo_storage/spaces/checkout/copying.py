"""A stage that holds a copy of the files. It works for any program, on any system."""

import functools
from collections.abc import Sequence
from pathlib import Path

from echo_storage.errors import AccessDeniedError, ConflictError, InvalidPathError, NotFoundError, StorageError
from echo_storage.layout import Layout
from echo_storage.spaces.checkout.layers import Layers
from echo_storage.spaces.checkout.past import Past
from echo_storage.spaces.checkout.stage import Stage
from echo_storage.spaces.keys import is_within
from echo_storage.spaces.space import Space
from echo_storage.spaces.states import State
from echo_storage.volume import LocalVolume, Node
from echo_storage.walking import FolderRules, walk_files


class Copy(Stage):
    """A copy of the files and folders `tops`. With a `mirror` of the bucket, live files are read from that.

    Attributes:
        unread: By key, why something could not be copied.
    """

    def __init__(
        self,
        layout: Layout,
        space: Space,
        folder: Path,
        tops: Sequence[str],
        *,
        with_ignored: bool = False,
        mirror: LocalVolume | None = None,
    ) -> None:
        super().__init__(layout, space, folder)
        self.unread: dict[str, str] = {}
        self._tops = tops
        self._layers = Layers(space)
        self._mirror = mirror
        self._rules = None
        if space.mount and not with_ignored:
            self._rules = FolderRules.at_root(space.mount.root, all_of_git=True)
        for top in tops:
            self._copy(top)

    def base(self, key: str) -> State | None:
        if placed := self.placed.get(key):
            return placed.state
        if self._past and key not in self._layers.drafted and any(is_within(key, top) for top in self._tops):
            return self._past.state(key)
        return None

    def place_folder(self, key: str) -> None:
        # A bucket or another disk can hold `Docs` beside `docs`. Merged here, one would come back as moved.
        if key and key not in self.placed and self.volume.ignores_case() and self.volume.stat(key):
            raise self.volume.taken(key)
        super().place_folder(key)

    @functools.cached_property
    def _past(self) -> Past | None:
        """Only a mount has entries that are not copied: links, and what its ignore rules leave out."""
        if self.space.mount and isinstance(self._layers.live, LocalVolume):
            return Past(self.space, self._layers.live, self.started_ns)
        return None

    def _copy(self, top: str) -> None:
        files = self.space.files
        entry = files.stat(top)
        if entry is None:
            raise self.space.similar_names(top).error()
        if entry.kind != "folder":
            if top not in self.placed:
                with files.open(top) as stream:
                    self.place_file(top, stream, entry.modified, self._layers.mode(top))
            return
        self.place_folder(top)  # A space that was never written to has no folder to walk.
        nodes = walk_files(files, top, self._rules, select=self._enter, on_error=self._note_unread)
        for node in nodes if self._mirror else files.prefetch(nodes):
            if node.kind != "file" or node.key in self.placed:
                continue
            try:
                self._copy_file(node)
            except NotFoundError:
                continue
            except (AccessDeniedError, ConflictError, InvalidPathError) as error:  # The last two are for its name.
                self._note_unread(node.key, error)

    def _enter(self, folder: str, nodes: list[Node]) -> list[Node]:
        try:
            self.place_folder(folder)
        except (ConflictError, InvalidPathError) as error:
            self._note_unread(folder, error)
            return []
        mount = self.space.mount
        return [node for node in nodes if not mount.protects(node.key)] if mount else nodes

    def _copy_file(self, node: Node) -> None:
        is_mirrored = node.key not in self._layers.drafted
        with self._mirror.open(node.key) if self._mirror and is_mirrored else node.open() as stream:
            self.place_file(node.key, stream, node.stat().modified, self._layers.mode(node.key))

    def _note_unread(self, key: str, error: StorageError) -> None:
        self.unread[key] = f"It was not checked out. {error}"
