"""Reading through a draft: the volume below it, with the draft's own changes on top. Keys here are the space's own."""

import contextlib
import heapq
from collections.abc import Iterator
from typing import IO

from echo_storage.errors import NotAFolderError, NotFoundError, StorageError
from echo_storage.spaces.keys import folders_above, name_of, parent_of
from echo_storage.spaces.sets.overlay import Overlay
from echo_storage.spaces.sets.spans import Span
from echo_storage.spaces.states import is_file, is_folder
from echo_storage.volume import Entry, Node, Select, Volume, join
from echo_storage.volume.base import OnError, walk_order
from echo_storage.volume.real_names import fold_case


class DraftView:
    """A look at a draft. Other threads may change the overlay meanwhile, as they may a folder."""

    def __init__(self, lower: Volume, overlay: Overlay, contents: Volume) -> None:
        self.lower = lower
        self.overlay = overlay
        self._contents = contents

    def real_key(self, key: str) -> str:
        """The key under which this view lists an entry. The other methods take no other."""
        live = self.lower.real_key(key)
        if not self.overlay.spans or not key or not self.lower.ignores_case(key):
            return live
        real = ""
        for typed, listed in zip(key.split("/"), live.split("/"), strict=True):
            below = join(real, listed)
            drafted = self._drafted_spellings(below)
            if not drafted:
                real = below
            elif shown := next((each for each in drafted if parent_of(each) == real and self.stat(each)), None):
                real = shown
            else:  # It is removed, so a new entry may have another case.
                real = join(real, typed) if fold_case(typed) == fold_case(listed) else below
        return real

    def concerns(self, key: str) -> bool:
        return self.overlay.concerns(key) or self._is_removed_in_another_case(key)

    def stat(self, key: str) -> Entry | None:
        overlay = self.overlay
        if not key or not self.concerns(key):
            return self.lower.stat(key)
        span = overlay.spans.get(key)
        if span and span.after:
            return Entry(key, span.after.kind, span.after.size, overlay.modified[key])
        if overlay.fills(key):
            return Entry(key, "folder", 0, 0.0)
        if overlay.covers(key) or self._is_removed_in_another_case(key):
            return None
        below = self.lower.stat(key)
        return None if below and span and self._removes(span, below) else below

    def source(self, key: str) -> tuple[Volume, str]:
        """Where a file's bytes are."""
        if not self.concerns(key):
            return self.lower, key
        span = self.overlay.spans.get(key)
        if span and span.after and is_file(span.after):
            return self._contents.shown_as(f"The draft's copy of {self.lower.show(key)}"), span.after.sha256
        entry = self.stat(key)
        if entry is None:
            raise self.absent(key)
        if entry.kind != "file":
            raise self.lower.wrong_kind(key, entry.kind)
        return self.lower, key

    def entries(self, key: str) -> list[Entry]:
        if not self.concerns(key):
            return self.lower.list(key)
        self.require_folder(key)
        return self._entries(key)

    def require_folder(self, key: str) -> None:
        entry = self.stat(key)
        if entry is None:
            raise self.absent(key)
        if entry.kind != "folder":
            raise self.lower.wrong_kind(key, entry.kind)

    def absent(self, key: str) -> StorageError:
        """The error for a key that has nothing: a file may be in the place of one of its folders."""
        for folder in folders_above(key):
            if (entry := self.stat(folder)) and entry.kind != "folder":
                return self.lower.wrong_kind(folder, entry.kind)
        return self.lower.missing(key)

    def mode_of(self, key: str) -> int | None:
        """The mode for a copy of what is shown at a key."""
        span = self.overlay.spans.get(key)
        if span and span.after:
            return span.after.mode
        if self.overlay.fills(key) and not self.has_live_folder(key):
            return None
        return self.lower.copy_mode(key)

    def has_live_folder(self, key: str) -> bool:
        """Whether the volume below has entries to show in a folder of the view."""
        if self.overlay.covers(f"{key}/*") or self._is_removed_in_another_case(key):
            return False
        below = self.lower.stat(key)
        return below is not None and below.kind == "folder"

    def changed_entries(self, folder: str) -> list[Entry]:
        entries = map(self.stat, tuple(self.overlay.children.get(folder, ())))
        return [entry for entry in entries if entry]

    def _entries(self, folder: str) -> list[Entry]:
        changed = self.overlay.children.get(folder, ())
        live = []
        if self.has_live_folder(folder):
            with contextlib.suppress(NotFoundError, NotAFolderError):
                live = [entry for entry in self.lower.list(folder) if entry.key not in changed]
        return live + self.changed_entries(folder)

    def _drafted_spellings(self, key: str) -> list[str]:
        folded = self.lower.folded
        return [each for each in sorted(self.overlay.spellings.get(fold_case(key), ())) if folded(each) == folded(key)]

    def _is_removed_in_another_case(self, key: str) -> bool:
        """Whether the volume below would find, at this key, what the draft has removed under another."""
        if not key or not self.lower.ignores_case(key):
            return False
        for each in (key, *folders_above(key)):
            spans = (self.overlay.spans.get(other) for other in self._drafted_spellings(each) if other != each)
            if any(span and span.after is None for span in spans):
                return True
        return False

    def _removes(self, span: Span, below: Entry) -> bool:
        """A removal hides no folder that someone has filled since, and nothing of another kind than it removed."""
        if below.kind == "folder":
            return is_folder(span.before) and not self._entries(below.key)
        return not is_folder(span.before)


class ListedNode(Node):
    """An entry that is read through a volume, by its key."""

    __slots__ = ("_entry", "_volume", "key", "kind", "name")

    def __init__(self, volume: Volume, entry: Entry) -> None:
        self._volume = volume
        self._entry = entry
        self.key = entry.key
        self.kind = entry.kind
        self.name = name_of(entry.key)

    def stat(self) -> Entry:
        return self._entry

    def open(self) -> IO[bytes]:
        return self._volume.open(self.key)

    def head(self, size: int) -> bytes:
        return self._volume.read(self.key, 0, size)


class DraftWalk:
    """One walk of the volume below, at its own speed, with the draft's entries put in where they sort."""

    def __init__(self, volume: Volume, view: DraftView, select: Select | None) -> None:
        self._volume = volume
        self._view = view
        self._select = select
        self._waiting: list[tuple[str, Node]] = []  # A heap of the draft's own nodes, by their place in the walk.

    def nodes(self, key: str, on_error: OnError | None) -> Iterator[Node]:
        view = self._view
        view.require_folder(key)
        is_listed = False

        def select(folder: str, nodes: list[Node]) -> list[Node]:
            nonlocal is_listed
            is_listed = True
            return self._choose(folder, nodes)

        if view.has_live_folder(key):
            for node in view.lower.walk(key, select=select, on_error=on_error):
                if self._waiting:
                    yield from self._own_nodes(before=_place(node))
                yield node
        if not is_listed:  # The volume below does not have this folder.
            self._choose(key, [])
        yield from self._own_nodes(before=None)

    def _choose(self, folder: str, live: list[Node]) -> list[Node]:
        """Let the caller choose among all that is shown. Returns the live nodes, and keeps the draft's for later."""
        changed = self._view.overlay.children.get(folder)
        if not changed:
            return self._select(folder, live) if self._select else live
        shown = [node for node in live if node.key not in changed]
        live_folders = {node.key: node for node in live if node.kind == "folder"}
        own: set[Node] = set()
        for entry in self._view.changed_entries(folder):
            if entry.kind == "folder" and entry.key in live_folders and self._view.has_live_folder(entry.key):
                shown.append(live_folders[entry.key])
            else:
                own.add(ListedNode(self._volume, entry))
        shown += own
        chosen = self._select(folder, shown) if self._select else shown
        for node in own.intersection(chosen):
            heapq.heappush(self._waiting, (_place(node), node))
        return [node for node in chosen if node not in own]

    def _own_nodes(self, *, before: str | None) -> Iterator[Node]:
        while self._waiting:
            place, node = self._waiting[0]
            if before is not None and place > before:
                return
            heapq.heappop(self._waiting)
            yield node
            if node.kind == "folder":
                self._choose(node.key, [])


def walk_by_listing(volume: Volume, key: str, select: Select | None) -> Iterator[Node]:
    """A plain walk, for a draft's subfolder, whose keys are not those of the volume below."""
    nodes: list[Node] = [ListedNode(volume, entry) for entry in volume.list(key)]
    for node in sorted(select(key, nodes) if select else nodes, key=walk_order):
        yield node
        if node.kind == "folder":
            yield from walk_by_listing(volume, node.key, select)


def _place(node: Node) -> str:
    return node.key + "/" if node.kind == "folder" else node.key
