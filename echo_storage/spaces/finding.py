"""Glob and grep, across spaces."""

import contextlib
import functools
import io
import itertools
import time
from collections.abc import Generator, Iterator

from echo_storage.errors import NotFoundError, StorageError
from echo_storage.names import disk_name
from echo_storage.spaces.mounts import Mount
from echo_storage.spaces.paths import VirtualPath, fold, split_path
from echo_storage.spaces.routing import Routes
from echo_storage.spaces.space import Space
from echo_storage.text import globs
from echo_storage.text.ignore import IGNORE_FILE, MAX_IGNORE_BYTES, IgnoreRules
from echo_storage.text.patterns import Search
from echo_storage.text.search import GrepResult, Match, OutOfTime, find_lines, with_context
from echo_storage.text.source import is_plain
from echo_storage.volume import BLOCK, Node, Select, Volume, join

_Root = tuple[Space, str, globs.Positions]


class Finder:
    """One search: its deadline, and what it had to leave out."""

    def __init__(self, routes: Routes, path: VirtualPath, pattern: str | None, *, until: float) -> None:
        self._roots = sorted(
            _roots(routes, path, "**" if pattern is None else pattern), key=lambda root: root[0].name + "/"
        )
        self._until = until
        self.skipped: dict[str, str] = {}

    def paths(self) -> Iterator[str]:
        """The files that match, in order. Raises `OutOfTime`."""
        for space, key, positions in self._roots:
            label = space.files.label + "/"
            for node in self._files(space, key, positions):
                yield label + node.key

    def grep(self, search: Search, *, encoding: str | None, context: int, offset: int, limit: int) -> GrepResult:
        matches: list[Match] = []
        try:
            for space, key, positions in self._roots:
                with contextlib.closing(self._files(space, key, positions)) as nodes:
                    for node in space.files.prefetch(nodes):
                        try:
                            offset = self._grep_file(space, node, search, encoding, context, offset, limit + 1, matches)
                        except NotFoundError:
                            continue
                        except StorageError as error:
                            self._skip(space, node.key, error)
                        if len(matches) > limit:
                            return GrepResult(matches[:limit], True, self.skipped)
        except OutOfTime:
            return GrepResult(matches, True, self.skipped, timed_out=True)
        return GrepResult(matches, False, self.skipped)

    def _grep_file(
        self,
        space: Space,
        node: Node,
        search: Search,
        encoding: str | None,
        context: int,
        offset: int,
        limit: int,
        matches: list[Match],
    ) -> int:
        """Add a file's matches, after the first `offset`. Returns how many are still to be passed over."""
        if time.monotonic() > self._until:
            raise OutOfTime
        head = node.head(BLOCK)
        whole = len(head) < BLOCK
        # Most files are small, plain and without a match. They cost one read and one search.
        plain = whole and encoding is None and is_plain(head)
        if plain and head.find(b"\r") < 0 and not search(head, 0, len(head)):
            return offset
        with io.BytesIO(head) if whole else node.open() as stream, space.text(stream, node.key, encoding) as text:
            first = len(matches)
            found = find_lines(search, text.blocks(), space.files.show(node.key), self._until)
            offset -= sum(1 for _ in itertools.islice(found, offset))
            matches.extend(itertools.islice(found, limit - first))
            if context and len(matches) > first:
                matches[first:] = with_context(matches[first:], text.blocks(), context)
        return offset

    def _files(self, space: Space, key: str, positions: globs.Positions) -> Generator[Node, None, None]:
        space.check_readable(key)
        if (entry := space.files.stat(key)) is None:
            raise space.files.missing(key)
        start, only = (key, None) if entry.kind == "folder" else key.rpartition("/")[::2]
        visible = _searchable(space.mount, space.files, start) if space.mount and not only else None
        pending = {start: positions}

        def select(folder: str, nodes: list[Node]) -> list[Node]:
            if time.monotonic() > self._until:
                raise OutOfTime
            here = pending.pop(folder)
            if only:
                nodes = [node for node in nodes if node.name == only]
            test, kept = globs.file_test(here), []
            for node in visible(folder, nodes) if visible else nodes:
                if node.kind != "folder":
                    if test(node.name):
                        kept.append(node)
                elif inside := globs.enter(here, node.name):
                    pending[node.key] = inside
                    kept.append(node)
            return kept

        for node in space.files.walk(start, select=select, on_error=lambda key, error: self._skip(space, key, error)):
            if node.kind != "folder":
                yield node

    def _skip(self, space: Space, key: str, error: StorageError) -> None:
        path = space.files.show(key)
        self.skipped[path] = str(error).removeprefix(path + " ")


def _roots(routes: Routes, path: VirtualPath, pattern: str) -> Iterator[_Root]:
    """Where to walk, and how far into the pattern each walk starts."""
    positions, found = globs.parse_glob(pattern), routes.find(path)
    names = {fold(space.name): space.name for space in routes.spaces}
    absolute = pattern.startswith(("/", "\\"))
    if absolute:
        routes.check_start("/" + "/".join(itertools.takewhile(set("*?[{").isdisjoint, split_path(pattern))))
    if found and not (absolute and any(fold(parts[0]) in names for parts in positions)):
        yield *found, positions
        return
    from_root = frozenset((names.get(fold(parts[0]), parts[0]), *parts[1:]) for parts in positions)
    entered = {space: globs.enter(from_root, space.name) for space in routes.spaces}
    if not absolute:  # `a/*` is also tried inside each space,
        entered = {space: inside | positions for space, inside in entered.items()}
    elif routes.default and not any(entered.values()):  # and `/a/*` in the agent's, as a path would be.
        entered = {routes.default: positions}
    for space, inside in entered.items():
        if found is None or found[0] is space:
            key = found[1] if found else ""
            if inside := functools.reduce(globs.enter, key.split("/") if key else (), inside):
                yield space, key, inside


def _searchable(mount: Mount, volume: Volume, start: str) -> Select:
    """Leaves out what is protected or ignored. A search that starts in an ignored folder does look into it."""
    inherited, above = IgnoreRules(), ""
    for part in start.split("/") if start else ():
        with contextlib.suppress(StorageError):
            inherited = inherited.with_file(above, volume.read(join(above, IGNORE_FILE), size=MAX_IGNORE_BYTES))
        if inherited.ignores(above := join(above, part), is_dir=True):
            inherited = IgnoreRules()
    known: dict[str, IgnoreRules] = {}
    suspects = mount.suspects

    def select(folder: str, nodes: list[Node]) -> list[Node]:
        rules = inherited if folder == start else known[folder.rpartition("/")[0]]
        kept = []
        for node in nodes:
            if node.name == IGNORE_FILE:
                with contextlib.suppress(StorageError):
                    rules = rules.with_file(folder, node.head(MAX_IGNORE_BYTES))
            if disk_name(node.name) not in suspects or not mount.protects(node.key):
                kept.append(node)
        known[folder] = rules
        return (
            [node for node in kept if not rules.ignores(node.key, is_dir=node.kind == "folder")]
            if rules.files
            else kept
        )

    return (lambda folder, nodes: []) if mount.protects(start) else select
