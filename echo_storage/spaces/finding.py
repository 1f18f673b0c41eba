"""Glob and grep, across spaces."""

import collections
import contextlib
import functools
import io
import itertools
import time
from collections.abc import Generator, Iterator
from typing import IO, NamedTuple

from echo_storage.errors import NotFoundError, StorageError
from echo_storage.spaces.indexing.inventory import Inventory, disk_below, inventory_of, search_rules, unprotected
from echo_storage.spaces.indexing.sifting import Sieve
from echo_storage.spaces.indexing.signatures import rules_out_any
from echo_storage.spaces.paths import VirtualPath, fold, split_path
from echo_storage.spaces.routing import Routes
from echo_storage.spaces.space import Space
from echo_storage.spaces.viewing import text_of
from echo_storage.text import globs
from echo_storage.text.documents.formats import source_format_of
from echo_storage.text.media import extension
from echo_storage.text.needs import NOTHING, Needs
from echo_storage.text.patterns import Search
from echo_storage.text.search import GrepResult, Match, OutOfTime, find_lines, with_context, with_sections
from echo_storage.text.source import Text, is_plain
from echo_storage.volume import BLOCK, Node
from echo_storage.walking import walk_files

_WILDCARDS = frozenset("*?[{")
_EVERYTHING = globs.parse_glob("**")
_INVENTORY_SHARE = 0.5  # Of the time that is left. An inventory finds no match, so a search must have time after it.


class Start(NamedTuple):
    """Where a walk starts, and how much of the pattern is left to match there."""

    space: Space
    key: str
    positions: globs.Positions


class _Place(NamedTuple):
    """How far a search of an inventory has come. The files before it are counted only if someone asks."""

    inventory: Inventory
    key: str


class Finder:
    """One search: its deadline, how far it has come, and what it had to leave out.

    Attributes:
        skipped: By path, why something could not be searched.
        matched: How many results the files that this search is done with have given.
    """

    def __init__(
        self, routes: Routes, path: VirtualPath, pattern: str | None, *, until: float, skip_files: int = 0
    ) -> None:
        starts = search_starts(routes, path, "**" if pattern is None else pattern)
        self._starts = sorted(starts, key=lambda start: start.space.name + "/")
        self._until = until
        self._to_skip = skip_files
        self.skipped: dict[str, str] = {}
        self._searched = skip_files
        self._place: _Place | None = None
        self.matched = 0

    @property
    def searched(self) -> int:
        """How many files are done with. A later search goes on from there, if given that as `skip_files`."""
        if self._place is None:
            return self._searched
        return self._searched + self._place.inventory.count(before=self._place.key)

    def paths(self) -> Iterator[str]:
        """The files that match, in order. Raises `OutOfTime`."""
        for start in self._starts:
            prefix = start.space.files.label + "/"
            for node in self._files(start, is_folder(start)):
                yield prefix + node.key

    def grep(
        self,
        search: Search,
        *,
        encoding: str | None,
        rendered: bool,
        context: int,
        offset: int,
        limit: int,
        needs: Needs = NOTHING,
    ) -> GrepResult:
        """With the pattern's `needs`, an index can rule files out."""
        # One match more than the limit shows whether there are more.
        searcher = _FileSearcher(search, encoding, rendered, self._until)
        page = _GrepPage(searcher, context, offset=offset, wanted=limit + 1)
        try:
            with contextlib.closing(self._files_to_search(needs, encoding)) as files:
                for space, node in files:
                    try:
                        stream = searcher.open_unless_no_match(node)
                        if stream is None:
                            continue
                        page.search_file(space, node, stream)
                    except StorageError as error:
                        self._skip_unless_gone(space, node.key, error)
                    if len(page.matches) > limit:
                        return GrepResult(page.matches[:limit], True, self.skipped)
                    self.matched = page.found
        except OutOfTime:
            return GrepResult(page.matches, True, self.skipped, timed_out=True)
        return GrepResult(page.matches, False, self.skipped)

    def counts(
        self, search: Search, *, encoding: str | None, rendered: bool, most: int | None, needs: Needs = NOTHING
    ) -> Generator[tuple[str, int], None, None]:
        """Each file that matches, and in how many lines, counted up to `most`. Raises `OutOfTime`."""
        searcher = _FileSearcher(search, encoding, rendered, self._until)
        with contextlib.closing(self._files_to_search(needs, encoding)) as files:
            for space, node in files:
                count = 0
                try:
                    count = searcher.count(space, node, most)
                except StorageError as error:
                    self._skip_unless_gone(space, node.key, error)
                if count:
                    yield space.files.show(node.key), count
                    self.matched += 1

    def _files_to_search(self, needs: Needs, encoding: str | None) -> Generator[tuple[Space, Node], None, None]:
        """A file counts as searched once the next is asked for."""
        # Signatures are of the text as it is detected.
        can_sift = encoding is None and rules_out_any(needs)
        for start in self._starts:
            in_folder = is_folder(start)
            if can_sift and in_folder:
                yield from self._sifted(start, needs)
            else:
                yield from self._unsifted(start, in_folder)

    def _unsifted(self, start: Start, in_folder: bool) -> Generator[tuple[Space, Node], None, None]:
        space = start.space
        with contextlib.closing(self._files(start, in_folder)) as nodes:
            self._skip_searched(nodes)
            for node in space.files.prefetch(nodes):
                yield space, node
                self._searched += 1

    def _sifted(self, start: Start, needs: Needs) -> Generator[tuple[Space, Node], None, None]:
        space = start.space
        with contextlib.closing(Sieve(space, needs)) as sieve:
            if sieve.has_index and (inventory := self._inventory(start)):
                nodes = self._from_inventory(start, sieve, inventory)
            elif sieve.has_index:
                nodes = self._from_walk(start, sieve)
            else:
                nodes = self._unsifted(start, in_folder=True)
            with contextlib.closing(nodes):
                for _, node in nodes:
                    yield space, node
                    if not sieve.learn(node):
                        break
                yield from nodes

    def _inventory(self, start: Start) -> Inventory | None:
        """The quickest way to the files, where all of a local folder is searched."""
        if disk_below(start.space) is None or start.positions != _EVERYTHING or self._to_skip:
            return None
        now = time.monotonic()
        try:
            inventory = inventory_of(start.space, start.key, until=now + (self._until - now) * _INVENTORY_SHARE)
        except (OutOfTime, StorageError):
            return None
        return inventory if inventory.is_complete else None  # A walk says what could not be listed.

    def _from_inventory(
        self, start: Start, sieve: Sieve, inventory: Inventory
    ) -> Generator[tuple[Space, Node], None, None]:
        on_error = functools.partial(self._skip_unless_gone, start.space)
        with contextlib.closing(sieve.candidates(inventory, start.key, on_error)) as nodes:
            for node in nodes:
                self._place = _Place(inventory, node.key)
                yield start.space, node
        self._place = None
        self._searched += inventory.count()

    def _from_walk(self, start: Start, sieve: Sieve) -> Generator[tuple[Space, Node], None, None]:
        to_read = sieve.test()
        # A bucket reads ahead, so each file that is waiting has the number of those ruled out after it.
        ruled_out: collections.deque[int] = collections.deque()

        def kept(nodes: Iterator[Node]) -> Iterator[Node]:
            for node in nodes:
                if wanted := to_read(node):
                    ruled_out.append(0)
                    yield wanted
                elif ruled_out:
                    ruled_out[-1] += 1
                else:
                    self._searched += 1

        with contextlib.closing(self._files(start, in_folder=True)) as nodes:
            self._skip_searched(nodes)
            for node in start.space.files.prefetch(kept(nodes)):
                yield start.space, node
                self._searched += 1 + ruled_out.popleft()

    def _skip_searched(self, nodes: Iterator[Node]) -> None:
        self._to_skip -= sum(1 for _ in itertools.islice(nodes, self._to_skip))

    def _skip_unless_gone(self, space: Space, key: str, error: StorageError) -> None:
        if not isinstance(error, NotFoundError):  # What has gone meanwhile holds no match.
            self._skip(space, key, error)

    def _files(self, start: Start, in_folder: bool) -> Generator[Node, None, None]:
        """The files that match the pattern, in order."""
        space = start.space
        is_one_file = not in_folder
        top = start.key.rpartition("/")[0] if is_one_file else start.key
        # Only mounts have ignore rules and protected places, and a file that is named is searched in spite of them.
        mount = None if is_one_file else space.mount
        positions_in = {top: start.positions}

        def select(folder: str, nodes: list[Node]) -> list[Node]:
            if time.monotonic() > self._until:
                raise OutOfTime
            if is_one_file:
                nodes = [node for node in nodes if node.key == start.key]
            positions = positions_in.pop(folder)
            matches_file = globs.file_test(positions)
            chosen = []
            for node in unprotected(mount, nodes) if mount else nodes:
                if node.kind != "folder":
                    if matches_file(node.name):
                        chosen.append(node)
                elif inside := globs.enter(positions, node.name):
                    positions_in[node.key] = inside
                    chosen.append(node)
            return chosen

        if mount and mount.protects(top):
            return _no_files()
        rules = search_rules(mount)
        return walk_files(space.files, top, rules, select=select, on_error=functools.partial(self._skip, space))

    def _skip(self, space: Space, key: str, error: StorageError) -> None:
        path = space.files.show(key)
        self.skipped[path] = str(error).removeprefix(path + " ")


class _FileSearcher:
    """One pattern, applied to file after file."""

    def __init__(self, search: Search, encoding: str | None, rendered: bool, until: float) -> None:
        self._search = search
        self._encoding = encoding
        self._rendered = rendered
        self._until = until

    def open_unless_no_match(self, node: Node) -> IO[bytes] | None:
        """Most files are small, plain and without a match. They cost one read and one search."""
        if time.monotonic() > self._until:
            raise OutOfTime
        head = node.head(BLOCK)
        is_whole = len(head) < BLOCK
        needs_no_decoding = is_whole and self._encoding is None and is_plain(head) and head.find(b"\r") < 0
        is_rendered = self._rendered and source_format_of(head, extension(node.name)) is not None
        if needs_no_decoding and not is_rendered and not self._search(head):
            return None
        return io.BytesIO(head) if is_whole else node.open()

    @contextlib.contextmanager
    def matches(self, space: Space, node: Node, stream: IO[bytes]) -> Iterator[tuple[Text, Iterator[Match]]]:
        with stream, text_of(space, stream, node.key, self._encoding, rendered=self._rendered) as text:
            yield text, find_lines(self._search, text.blocks(), space.files.show(node.key), self._until)

    def count(self, space: Space, node: Node, most: int | None) -> int:
        stream = self.open_unless_no_match(node)
        if stream is None:
            return 0
        with self.matches(space, node, stream) as (_, found):
            return sum(1 for _ in itertools.islice(found, most))


class _GrepPage:
    """The matches of one call of grep, gathered file by file."""

    def __init__(self, searcher: _FileSearcher, context: int, *, offset: int, wanted: int) -> None:
        self._searcher = searcher
        self._context = context
        self._offset = offset
        self._wanted = wanted
        self._passed_over = 0  # The matches of earlier pages.
        self.matches: list[Match] = []

    @property
    def found(self) -> int:
        return self._passed_over + len(self.matches)

    def search_file(self, space: Space, node: Node, stream: IO[bytes]) -> None:
        with self._searcher.matches(space, node, stream) as (text, found):
            self._passed_over += sum(1 for _ in itertools.islice(found, self._offset - self._passed_over))
            first = len(self.matches)
            self.matches.extend(itertools.islice(found, self._wanted - first))
            if len(self.matches) == first:
                return
            if self._context:
                self.matches[first:] = with_context(self.matches[first:], text.blocks(), self._context)
            self.matches[first:] = with_sections(self.matches[first:], text.sections())


def _no_files() -> Generator[Node, None, None]:
    yield from ()


def is_folder(start: Start) -> bool:
    """Raises if nothing may be read there."""
    space = start.space
    space.check_readable(start.key)
    if (entry := space.files.stat(start.key)) is None:
        raise space.files.missing(start.key)
    return entry.kind == "folder"


def search_starts(routes: Routes, path: VirtualPath, pattern: str) -> Iterator[Start]:
    """Where to walk, for a pattern that is relative to `path` or that begins with the name of a space."""
    positions = globs.parse_glob(pattern)
    place = routes.find(path)  # None for the root, which holds every space.
    is_absolute = pattern.startswith(("/", "\\"))
    starts_with_a_drive = pattern[1:3] in (":/", ":\\")
    if is_absolute or starts_with_a_drive:
        routes.check_start("/" + "/".join(itertools.takewhile(_WILDCARDS.isdisjoint, split_path(pattern))))
    if place is None:
        for space, inside in _positions_by_space(routes, positions, is_absolute).items():
            if inside:
                yield Start(space, "", inside)
        return

    space, key = place
    space_names = {fold(each.name) for each in routes.spaces}
    if not is_absolute or not any(fold(first) in space_names for first, *_ in positions):
        yield Start(space, key, positions)
        return
    inside = _positions_by_space(routes, positions, is_absolute).get(space, frozenset())
    # The pattern may spell the folder as `path` does, which the disk may list in another way.
    typed = routes.find(path, as_typed=True) or place
    for name, typed_name in zip(key.split("/"), typed.key.split("/"), strict=True) if key else ():
        inside = globs.enter(inside, name) | globs.enter(inside, typed_name)
    if inside:
        yield Start(space, key, inside)


def _positions_by_space(routes: Routes, positions: globs.Positions, is_absolute: bool) -> dict[Space, globs.Positions]:
    """What is left of a pattern that starts at the root, inside each space."""
    spelling = {fold(space.name): space.name for space in routes.spaces}
    respelled = frozenset((spelling.get(fold(first), first), *rest) for first, *rest in positions)
    entered = {space: globs.enter(respelled, space.name) for space in routes.spaces}
    if not is_absolute:  # `a/*` is also tried inside each space,
        return {space: inside | positions for space, inside in entered.items()}
    if routes.default and not any(entered.values()):  # and `/a/*` in the agent's, as a path would be.
        return {routes.default: positions}
    return entered
