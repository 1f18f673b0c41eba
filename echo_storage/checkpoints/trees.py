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
_DIGEST = 32
_NOT_HOST_TEXT = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")


class Item(NamedTuple):
    """`ref` is an object's digest, except for a link (its target) and for what was skipped (the reason).

    The object of a `file` is its content; that of a `large` file or a `database` lists its blocks' digests.
    """

    kind: str
    mode: int
    size: int
    ref: str

    @property
    def has_content(self) -> bool:
        return self.kind in ("file", "large", "database")

    def same_content(self, other: "Item") -> bool:
        return (self.kind, self.ref) == (other.kind, other.ref)


Tree = dict[str, Item]
Put = Callable[[bytes], bytes]


def skipped(reason: str) -> Item:
    return Item("skipped", 0, 0, reason)


def is_protected(name: str) -> bool:
    """Whether a checkpoint neither takes nor restores anything of this name."""
    return disk_name(name) in (WORKSPACE_DATA, *GIT)


def database_of(name: str) -> str:
    """The database whose log or journal this would be, if it is named like one."""
    return name.rpartition("-")[0] if name.endswith(SIDE_FILES) else ""


def digest_only(data: bytes | memoryview) -> bytes:
    return hashlib.sha256(data).digest()


def store_tree(objects: Objects, tree: Tree) -> str:
    return objects.put(b"{\n" + _encode(tree)[1:], structure=True).hex()


def store_amended(objects: Objects, ref: str, kept: Collection[str], changed: Tree) -> str:
    """A tree that we stored, with only the entries that are `kept`, and those that have `changed`."""
    data = objects.get(bytes.fromhex(ref))
    # A few edits in a large folder are spliced in. JSON has no line feed inside a string, so these finds are exact.
    starts = {name: data.find(b"\n%b:[" % _encode(name)) for name in changed} if len(changed) < 50 else {"": -1}
    if -1 in starts.values() or data.count(b"],\n") + (data != b"{\n}") != len(kept) + len(changed):
        before = json.loads(data)
        return store_tree(objects, {name: before[name] for name in kept} | changed)
    for name in sorted(changed, key=starts.__getitem__, reverse=True):
        end = data.find(b"],\n", starts[name]) + 1 or -1
        data = data[: starts[name] + 1] + _encode({name: changed[name]})[1:-1] + data[end:]
    return objects.put(data, structure=True).hex()


def _encode(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",\n", ":")).encode()


def load_tree(objects: Objects, ref: str) -> Tree:
    return parse_tree(objects.get(bytes.fromhex(ref)))


def load_differences(objects: Objects, *refs: str | None) -> list[Tree]:
    """Two trees without what a restore has no need to look at: what both hold alike."""
    old, new = (_entries(objects.get(bytes.fromhex(ref))) if ref else {} for ref in refs)
    for name in [name for name, item in old.items() if item == new.get(name)]:
        if isinstance(old[name], list) and old[name][:1] != ["skipped"]:
            del old[name], new[name]
    return [_checked(old), _checked(new)]


def parse_tree(data: bytes) -> Tree:
    return _checked(_entries(data))


def _entries(data: bytes) -> dict[str, Any]:
    found = from_json(data, "A stored folder")
    return found if isinstance(found, dict) else {"": found}


def _checked(found: dict[str, Any]) -> Tree:
    """A tree in which no name can lead out of its folder, whoever wrote it."""
    if not all(_is_valid(name, item) for name, item in found.items()):
        raise CorruptError("A stored folder is damaged: it holds an entry that no checkpoint writes. Run verify().")
    return {name: Item(*item) for name, item in found.items()}


def _is_valid(name: str, item: Any) -> bool:
    if not isinstance(item, list) or list(map(type, item)) != [str, int, int, str] or not 0 <= item[1] <= 0o7777:
        return False
    if name in ("", ".", "..") or "/" in name or not _is_host_text(name) or is_temporary(name):
        return False
    if item[0] == "skipped":
        return True
    valid = _is_host_text(item[3]) if item[0] == "link" else HEX_DIGEST.fullmatch(item[3])
    return bool(valid) and item[0] in ("file", "large", "database", "folder", "link") and not is_protected(name)


def _is_host_text(text: str) -> bool:
    return bool(text) and not _NOT_HOST_TEXT.search(text)


def with_item(objects: Objects, ref: str, key: str, item: Item) -> str:
    """A copy of a tree with another item at `key`."""
    tree, (name, _, rest) = load_tree(objects, ref), key.partition("/")
    tree[name] = tree[name]._replace(ref=with_item(objects, tree[name].ref, rest, item)) if rest else item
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
    """None if the file turns out to be longer than `max_bytes`."""
    digests, size = [], 0
    while block := stream.read(FILE_BLOCK):
        if (size := size + len(block)) > max_bytes:
            return None
        digests.append(put(block))
    if len(digests) > 1:
        return Item("large", mode, size, put(b"".join(digests)).hex())
    return Item("file", mode, size, (digests[0] if digests else put(b"")).hex())


def block_digests(objects: Objects, item: Item) -> list[bytes]:
    if item.kind == "file":
        return [bytes.fromhex(item.ref)]
    listed = objects.get(bytes.fromhex(item.ref))
    return [listed[at : at + _DIGEST] for at in range(0, len(listed), _DIGEST)]


def content(objects: Objects, item: Item) -> Iterator[bytes]:
    return map(objects.get, block_digests(objects, item))


def reachable(objects: Objects, roots: Iterable[str], seen: set[tuple[str, str]]) -> Iterator[tuple[str, bytes]]:
    """Each object below some trees, with a path that uses it. What is in `seen` is passed over, and the rest added."""
    stack = [("", Item("folder", 0, 0, ref)) for ref in roots]
    while stack:
        key, item = stack.pop()
        if (item.kind, item.ref) in seen or item.kind in ("link", "skipped"):
            continue
        seen.add((item.kind, item.ref))
        yield key, bytes.fromhex(item.ref)
        if item.kind == "folder":
            stack += [(join(key, name), each) for name, each in load_tree(objects, item.ref).items()]
        elif item.kind != "file":
            yield from ((key, digest) for digest in block_digests(objects, item))
