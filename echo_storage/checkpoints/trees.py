"""A folder as a stored object, and the content that its items point at."""

import hashlib
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import IO, Any, NamedTuple

from echo_storage.checkpoints.objects import Objects
from echo_storage.errors import CorruptError
from echo_storage.layout import WORKSPACE_DATA
from echo_storage.names import GIT, disk_name
from echo_storage.records import from_json
from echo_storage.units import MB
from echo_storage.volume import join
from echo_storage.volume.commit import is_temporary
from echo_storage.volume.descriptors import SIDE_FILES

FILE_BLOCK = MB
DATABASE_BLOCK = 8192  # A pair of pages: scattered inserts then cost little, and the list of blocks stays short.
MAX_DEPTH = 200
HEX_DIGEST = re.compile("[0-9a-f]{64}")
_DIGEST_BYTES = 32
_MAX_SPLICES = 50  # Each copies the whole tree, so beyond this it is cheaper to encode it again.
_EMPTY_TREE = b"{\n}"
_CONTENT_KINDS = ("file", "large", "database")
_FIELD_TYPES = [str, int, int, str]  # Of an `Item`.
# NUL, and the surrogates that stand for no byte of a file name.
_NOT_HOST_TEXT = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")


class Item(NamedTuple):
    """What a tree holds under one name. What `ref` is depends on `kind`:

    file       the digest of its content
    large      the digest of the list of its blocks' digests, for a file of more than one block
    database   the same, for an image of a SQLite database
    folder     the digest of its tree
    link       its target
    skipped    the reason why it was left out
    """

    kind: str
    mode: int
    size: int
    ref: str

    @property
    def has_content(self) -> bool:
        return self.kind in _CONTENT_KINDS

    def same_content(self, other: "Item") -> bool:
        return self.kind == other.kind and self.ref == other.ref


Tree = dict[str, Item]
Put = Callable[[bytes], bytes]  # Stores some bytes, or only hashes them, and returns their digest.
Visited = set[tuple[str, str]]  # The kind and ref of each item that a traversal has been through.


def skipped(reason: str) -> Item:
    return Item("skipped", 0, 0, reason)


def is_protected(name: str) -> bool:
    """Whether a checkpoint neither takes nor restores anything of this name."""
    return disk_name(name) in (WORKSPACE_DATA, *GIT)


def kind_of(item: Item | None) -> str | None:
    return item.kind if item else None


def database_of(name: str) -> str:
    """The database whose log or journal this would be, if it is named like one. Otherwise empty."""
    if not name.endswith(SIDE_FILES):
        return ""
    database, _, _ = name.rpartition("-")
    return database


def digest_only(data: bytes | memoryview) -> bytes:
    """A `Put` that stores nothing."""
    return hashlib.sha256(data).digest()


def store_tree(objects: Objects, tree: Tree) -> str:
    """Store a tree as sorted JSON in which every name starts a line, and return its ref."""
    return objects.put(b"{\n" + _encode(tree).removeprefix(b"{"), structure=True).hex()


def store_amended(objects: Objects, ref: str, kept: Collection[str], changed: Tree) -> str:
    """Store a copy of a tree with only the entries that are `kept`, and those that have `changed`."""
    data = objects.get(bytes.fromhex(ref))
    if spliced := _spliced(data, len(kept), changed):
        return objects.put(spliced, structure=True).hex()
    before = json.loads(data)
    return store_tree(objects, {name: before[name] for name in kept} | changed)


def _spliced(data: bytes, kept_count: int, changed: Tree) -> bytes | None:
    """A stored tree with a few entries replaced, without parsing it. None if any name was added or removed.

    JSON has no line feed inside a string, so these searches are exact.
    """
    entry_count = 0 if data == _EMPTY_TREE else data.count(b"],\n") + 1
    if len(changed) >= _MAX_SPLICES or entry_count != kept_count + len(changed):
        return None
    for name, item in changed.items():
        line_feed = data.find(b"\n%b:[" % _encode(name))
        if line_feed < 0:
            return None
        closing_bracket = data.find(b"],\n", line_feed)
        rest = data[closing_bracket + 1 :] if closing_bracket >= 0 else b"}"
        data = b"%b\n%b:%b%b" % (data[:line_feed], _encode(name), _encode(item), rest)
    return data


def _encode(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",\n", ":")).encode()


def load_tree(objects: Objects, ref: str) -> Tree:
    return parse_tree(objects.get(bytes.fromhex(ref)))


def load_differences(objects: Objects, old_ref: str | None, new_ref: str | None) -> tuple[Tree, Tree]:
    """Two trees, less what both hold alike. What both left out stays, since a restore reports it. None is empty."""
    old = _unchecked(objects.get(bytes.fromhex(old_ref))) if old_ref else {}
    new = _unchecked(objects.get(bytes.fromhex(new_ref))) if new_ref else {}
    # Most entries are alike, and they go before the costly check.
    alike = [name for name, fields in old.items() if fields == new.get(name)]
    for name in alike:
        if isinstance(old[name], list) and old[name][:1] != ["skipped"]:  # Its kind comes first.
            del old[name]
            del new[name]
    return _checked(old), _checked(new)


def parse_tree(data: bytes) -> Tree:
    return _checked(_unchecked(data))


def _unchecked(data: bytes) -> dict[str, Any]:
    entries = from_json(data, "A stored folder")
    if not isinstance(entries, dict):
        raise _damaged()
    return entries


def _checked(entries: dict[str, Any]) -> Tree:
    """A tree in which no name can lead out of its folder, whoever wrote it."""
    tree = {}
    for name, fields in entries.items():
        if not isinstance(fields, list) or list(map(type, fields)) != _FIELD_TYPES:
            raise _damaged()
        item = Item(*fields)
        if not _is_valid(name, item):
            raise _damaged()
        tree[name] = item
    return tree


def _damaged() -> CorruptError:
    return CorruptError("A stored folder is damaged: it holds an entry that no checkpoint writes. Run verify().")


def _is_valid(name: str, item: Item) -> bool:
    if name in (".", "..") or "/" in name or not _is_host_text(name) or is_temporary(name):
        return False
    if not 0 <= item.mode <= 0o7777:
        return False
    if item.kind == "skipped":
        return True
    if is_protected(name):
        return False
    if item.kind == "link":
        return _is_host_text(item.ref)
    return (item.has_content or item.kind == "folder") and HEX_DIGEST.fullmatch(item.ref) is not None


def _is_host_text(text: str) -> bool:
    return bool(text) and not _NOT_HOST_TEXT.search(text)


def with_item(objects: Objects, ref: str, key: str, item: Item) -> str:
    """Store a copy of a tree with another item at `key`, and return its ref."""
    tree = load_tree(objects, ref)
    name, _, rest = key.partition("/")
    if rest:
        folder = tree[name]
        tree[name] = folder._replace(ref=with_item(objects, folder.ref, rest, item))
    else:
        tree[name] = item
    return store_tree(objects, tree)


def item_at(objects: Objects, ref: str, key: str) -> Item | None:
    """What a tree has at `key`, or the skipped folder that `key` is in."""
    item: Item | None = Item("folder", 0, 0, ref)
    for name in key.split("/"):
        if item is None or item.kind == "skipped":
            break
        item = load_tree(objects, item.ref).get(name) if item.kind == "folder" else None
    return item


def store_file(put: Put, stream: IO[bytes], mode: int, max_bytes: float) -> Item | None:
    """Store a file block by block. None if it turns out to be longer than `max_bytes`."""
    digests = []
    size = 0
    while block := stream.read(FILE_BLOCK):
        size += len(block)
        if size > max_bytes:
            return None
        digests.append(put(block))
    if len(digests) > 1:
        return Item("large", mode, size, put(b"".join(digests)).hex())
    digest = digests[0] if digests else put(b"")
    return Item("file", mode, size, digest.hex())


def block_digests(objects: Objects, item: Item) -> list[bytes]:
    if item.kind == "file":
        return [bytes.fromhex(item.ref)]
    listed = objects.get(bytes.fromhex(item.ref))
    return [listed[start : start + _DIGEST_BYTES] for start in range(0, len(listed), _DIGEST_BYTES)]


def content(objects: Objects, item: Item) -> Iterator[bytes]:
    """The bytes of a file or a database, a block at a time."""
    return map(objects.get, block_digests(objects, item))


def reachable(objects: Objects, refs: Iterable[str], visited: Visited) -> Iterator[tuple[str, bytes]]:
    """A path and a digest for each object below some trees. It passes over what is `visited`, and adds the rest."""
    stack = [("", Item("folder", 0, 0, ref)) for ref in refs]
    while stack:
        key, item = stack.pop()
        if (item.kind, item.ref) in visited or item.kind in ("link", "skipped"):
            continue
        visited.add((item.kind, item.ref))
        yield key, bytes.fromhex(item.ref)
        if item.kind == "folder":
            stack += [(join(key, name), inner) for name, inner in load_tree(objects, item.ref).items()]
        elif item.kind != "file":
            for digest in block_digests(objects, item):
                yield key, digest
