"""Reading a workspace into trees, opening only what changed since the last scan."""

import contextlib
import marshal
import math
import stat
import time
from typing import NamedTuple

from echo_storage.checkpoints import statcache, trees
from echo_storage.checkpoints.repository import Repository
from echo_storage.checkpoints.roots import DATABASE, ScanRoots
from echo_storage.checkpoints.statcache import StatCache
from echo_storage.checkpoints.trees import FILE_BLOCK, Item, Tree, skipped
from echo_storage.errors import AccessDeniedError, CorruptError, LimitError, NotFoundError, StorageError
from echo_storage.names import digest
from echo_storage.progress import Advance, unseen
from echo_storage.text.ignore import IGNORE_FILE, MAX_IGNORE_BYTES, IgnoreRules
from echo_storage.units import MB, human_size, limit
from echo_storage.volume import join
from echo_storage.volume.commit import is_temporary
from echo_storage.volume.descriptors import SIDE_FILES, SQLITE_MAGIC
from echo_storage.volume.failures import Translated
from echo_storage.volume.folder import Folder, Row, is_settled
from echo_storage.volume.nodes import LocalNode

PROTECTED = "belongs to git or to the agent"
UNREADABLE = "cannot be read"
BESIDE_SKIPPED = "belongs to a database that is left out"
NOT_TAKEN = "was not asked for"


class Scan(NamedTuple):
    files: str
    extras: str
    skipped: dict[str, str]
    schema: str
    cache: StatCache
    temporary: list[str]


class _Rules(NamedTuple):
    ignore: IgnoreRules
    digest: str


class Scanner:
    """One scan. With a `budget`, it stops once the plain files have added that many bytes."""

    def __init__(
        self, repository: Repository, roots: ScanRoots, *, advance: Advance = unseen, budget: float = math.inf
    ) -> None:
        self._repository, self._objects, self._roots = repository, repository.objects, roots
        self._advance, self._budget = advance, budget
        self._max_bytes = limit(roots.config.max_file_size_mb, MB)
        self._excluded = IgnoreRules().with_file("", "\n".join(roots.config.exclude).encode(errors="replace"))
        self._old, self._new = statcache.load(repository, roots.key), StatCache({}, {})
        self._skipped: dict[str, str] = {}
        self._temporary: list[str] = []
        self._started = time.time_ns()

    def run(self, *, extras: bool = True, database: bool) -> Scan:
        # The main database goes first: if it is locked, no time is spent on the rest.
        found = self._extras(database) if extras else {}
        schema = self._new.singles.get(f"/{DATABASE}", (None, None, ""))[2] if database else ""
        files = self._workspace() or trees.store_tree(self._objects, {})
        return Scan(files, trees.store_tree(self._objects, found), self._skipped, schema, self._new, self._temporary)

    def _workspace(self) -> str | None:
        if (found := self._roots.files()) is None:
            return None
        self._volume, self._private = found
        settings = digest(str(self._max_bytes), *self._roots.config.exclude, "", *self._private)
        with contextlib.ExitStack() as stack, Translated(self._volume.child("", label="The workspace"), ""):
            try:
                root = stack.enter_context(self._volume.folder(""))
            except FileNotFoundError:
                return None
            return self._folder(root, root.rows(), "", _Rules(IgnoreRules(), settings))

    def _extras(self, database: bool) -> Tree:
        tree = {}
        for name, (volume, key) in self._roots.extras().items():
            parent, _, file = key.rpartition("/")
            if name == DATABASE and not database:
                tree[name] = skipped(NOT_TAKEN)
                continue
            try:
                with Translated(volume, key), volume.folder(parent) as folder:
                    if (row := folder.row(file)) is None:
                        continue
                    tree[name] = self._single(f"/{name}", LocalNode(volume, folder, key, file, "file"), row, math.inf)
            except NotFoundError:
                continue
            except AccessDeniedError:
                tree[name] = skipped(UNREADABLE)
            if tree[name].kind == "skipped":
                self._skipped[volume.show(key)] = tree[name].ref
        return tree

    def _folder(self, folder: Folder, rows: list[Row], key: str, inherited: _Rules) -> str:
        signature, seen, inner = marshal.dumps(rows, 2), self._old.folders.get(key), {}
        self._advance(len(rows))
        if seen and seen[0] == signature and seen[3] and seen[1] == inherited.digest:
            rules = _with_file(inherited, key, seen[2])
            inner = {name: self._subfolder(folder, name, key, rules) for name in seen[5]}
            if inner == seen[5]:
                self._new.folders[key] = seen
                self._skipped.update(seen[6])
                return seen[4]
        return self._changed_folder(folder, rows, key, inherited, inner)

    def _subfolder(self, parent: Folder, name: str, key: str, rules: _Rules) -> str | None:
        """None if it cannot be read."""
        folder = None
        try:
            try:
                folder = parent.enter(name)
                rows = folder.rows()
            except OSError:
                return None
            return self._folder(folder, rows, f"{key}/{name}" if key else name, rules)
        finally:
            if folder:
                folder.close()

    def _changed_folder(
        self, folder: Folder, rows: list[Row], key: str, inherited: _Rules, inner: dict[str, str | None]
    ) -> str:
        seen, own = self._old.folders.get(key), self._ignore_file(folder, rows)
        rules, tree, left_out, trusted = _with_file(inherited, key, own), Tree(), {}, set()
        unchanged = _unchanged(seen, rows) if seen else set()
        carried = unchanged if seen and seen[1:3] == (inherited.digest, own) else set()
        # Under other rules each must be judged again, but need not be read again.
        known = trees.load_tree(self._objects, seen[4]) if seen and carried is not unchanged else {}
        # Sorted, so that a database comes before its side files.
        for row in sorted(row for row in rows if row[0] not in carried):
            name, path = row[0], join(key, row[0])
            if is_temporary(name):
                self._temporary.append(path)
                continue
            owner = tree.get(trees.database_of(name))
            if owner and owner.kind == "database":
                left_out[path] = "is taken as a part of its database"
                continue
            if reason := (BESIDE_SKIPPED if owner and owner.kind == "skipped" else self._why_not(path, row, rules)):
                item: Item | None = skipped(reason)
            elif stat.S_ISDIR(row[1]):
                ref = inner[name] if name in inner else self._subfolder(folder, name, key, rules)
                item = Item("folder", stat.S_IMODE(row[1]), 0, ref) if ref else skipped(UNREADABLE)
            else:
                item = (
                    known[name]
                    if name in unchanged
                    else self._leaf(LocalNode(self._volume, folder, path, name, "file"), row)
                )
            if item:
                tree[name] = item
                if item.kind == "skipped":
                    left_out[path] = item.ref
                if self._can_trust(row, item):
                    trusted.add(name)
        ref = (
            trees.store_amended(self._objects, seen[4], carried, tree)
            if seen and carried
            else trees.store_tree(self._objects, tree)
        )
        folders = {name: item.ref for name, item in tree.items() if item.kind == "folder"}
        trusted.update(carried)
        signature = marshal.dumps(rows if len(trusted) == len(rows) else [row for row in rows if row[0] in trusted], 2)
        self._new.folders[key] = (signature, inherited.digest, own, len(trusted) == len(rows), ref, folders, left_out)
        self._skipped.update(left_out)
        return ref

    def _why_not(self, path: str, row: Row, rules: _Rules) -> str | None:
        is_dir = stat.S_ISDIR(row[1])
        if trees.is_protected(row[0]) or path in self._private:
            return PROTECTED
        if self._excluded.ignores(path, is_dir=is_dir):
            return "matches checkpoint.exclude"
        if rules.ignore.ignores(path, is_dir=is_dir):
            return "is ignored by a .gitignore"
        if is_dir:
            return f"is over {trees.MAX_DEPTH} folders deep" if path.count("/") >= trees.MAX_DEPTH else None
        return self._too_large() if stat.S_ISREG(row[1]) and row[2] > self._max_bytes else None

    def _leaf(self, node: LocalNode, row: Row) -> Item | None:
        """None if it has vanished."""
        try:
            if stat.S_ISLNK(row[1]):
                return Item("link", 0, 0, self._volume.read_link(node.key))
            if node.key in self._old.singles:
                return self._single(node.key, node, row, self._max_bytes)
            return self._file(node.key, node, row, self._max_bytes)
        except NotFoundError:
            return None

    def _single(self, name: str, node: LocalNode, row: Row, max_bytes: float) -> Item:
        """A file that is remembered on its own, because a folder's rows do not cover it."""
        signature, seen = self._signature(node, row), self._old.singles.get(name)
        if seen and signature and seen[0] == signature:
            self._new.singles[name] = seen
            return Item(*seen[1])
        item = self._file(name, node, row, max_bytes)
        if item.kind in ("file", "large") and name.startswith("/"):
            self._new.singles[name] = (signature, (*item,), "")
        return item

    def _file(self, name: str, node: LocalNode, row: Row, max_bytes: float) -> Item:
        if not stat.S_ISREG(row[1]):
            return skipped("is a special file")
        mode, wanted = stat.S_IMODE(row[1]), min(row[2], FILE_BLOCK) + 1
        try:
            head = node.head(wanted)
        except NotFoundError:
            raise
        except StorageError:
            return skipped(UNREADABLE)
        if head.startswith(SQLITE_MAGIC):
            with contextlib.suppress(CorruptError):  # Then its bytes are all there is to save.
                return self._database(name, node, row)
        if len(head) == row[2] < wanted:
            item: Item | None = Item("file", mode, len(head), self._put(head).hex())
        else:
            with node.open() as stream:
                item = trees.store_file(self._put, stream, mode, max_bytes)
        return item or skipped(self._too_large())

    def _database(self, name: str, node: LocalNode, row: Row) -> Item:
        signature, seen, added = self._signature(node, row), self._old.singles.get(name), self._objects.added_bytes
        try:
            item, schema = self._repository.databases.take(node.volume, node.key, seen and Item(*seen[1]))
        except AccessDeniedError:
            return skipped(UNREADABLE)
        self._budget += self._objects.added_bytes - added
        self._new.singles[name] = (signature, (*item,), schema)
        return item

    def _put(self, data: bytes) -> bytes:
        digest = self._objects.put(data)
        if self._objects.added_bytes > self._budget:
            raise LimitError(
                "The workspace's files alone pass checkpoint.max_total_size_mb. Raise it, or add to checkpoint.exclude."
            )
        return digest

    def _signature(self, node: LocalNode, row: Row) -> object:
        """What stays the same only while a file, or a database, does. None if it is too early to tell."""
        wal, index = node.folder.row(node.name + "-wal"), b""
        if not is_settled(row, self._started):
            return None
        if wal and wal[2]:
            # A commit shows in the index's header, which may be long after its frames were written.
            try:
                index = node.volume.read(node.key + "-shm", size=48)
            except StorageError:
                return None
        return row, index, index and wal and (wal[2], wal[3], wal[5])  # Opening the log changes its ctime.

    def _can_trust(self, row: Row, item: Item) -> bool:
        """Whether the same row next time will mean the same item."""
        if item.kind == "database" or item == skipped(UNREADABLE):
            return False
        return stat.S_ISDIR(row[1]) or is_settled(row, self._started)

    def _ignore_file(self, folder: Folder, rows: list[Row]) -> bytes:
        if any(row[0] == IGNORE_FILE and stat.S_ISREG(row[1]) for row in rows):
            with contextlib.suppress(StorageError):
                return LocalNode(self._volume, folder, IGNORE_FILE, IGNORE_FILE, "file").read(size=MAX_IGNORE_BYTES)
        return b""

    def _too_large(self) -> str:
        return f"is over checkpoint.max_file_size_mb ({human_size(self._max_bytes)})"


def _unchanged(seen: statcache.Seen, rows: list[Row]) -> set[str]:
    """The files and links that were taken last time, and whose rows are as they were."""
    same = {row[0] for row in set(marshal.loads(seen[0])).intersection(rows) if not row[0].endswith(SIDE_FILES)}
    return same - seen[5].keys() - {path.rpartition("/")[2] for path in seen[6]}


def _with_file(rules: _Rules, key: str, content: bytes) -> _Rules:
    if not content:
        return rules
    return _Rules(rules.ignore.with_file(key, content), digest(rules.digest, key, content.hex()))
