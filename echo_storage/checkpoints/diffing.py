"""What differs between two stored trees."""

import functools
from collections.abc import Callable, Iterator, Sequence

from echo_storage.checkpoints import trees
from echo_storage.checkpoints.objects import Objects
from echo_storage.checkpoints.plan import plan
from echo_storage.checkpoints.trees import Item
from echo_storage.text.diffing import MAX_PATCH_BYTES, Change, Content, compare, describe_file, status_of, summary_note
from echo_storage.volume import Volume

Read = Callable[[str, Item], bytes]


def stored(objects: Objects) -> Read:
    return lambda key, item: b"".join(trees.content(objects, item))


def live(volume: Volume) -> Read:
    return lambda key, item: volume.read(key, size=MAX_PATCH_BYTES)


def changes(objects: Objects, old: str, new: str, read_new: Read, encodings: Sequence[str]) -> Iterator[Change]:
    """What either side left out is not compared."""
    found: dict[str, tuple[Item | None, Item | None]] = {}
    for step in plan(functools.partial(trees.load_differences, objects), old, new):
        if not any(item and item.kind == "skipped" for item in (step.old, step.new)):
            before, after = found.get(step.key, (None, None))
            found[step.key] = (before or step.old, after or step.new)
    for key, (before, after) in sorted(found.items()):
        if note := _note(before, after):
            yield Change(key, status_of(existed=bool(before), exists=bool(after)), note)
        else:
            yield compare(key, _content(key, before, stored(objects)), _content(key, after, read_new), encodings)


def _content(key: str, item: Item | None, read: Read) -> Content | None:
    return Content(item.size, functools.partial(read, key, item)) if item else None


def _note(before: Item | None, after: Item | None) -> str | None:
    if before and after and (before.same_content(after) or before.kind == after.kind == "folder"):
        return f"Mode {before.mode:o} became {after.mode:o}.\n"
    if any(item and item.kind not in ("file", "large") for item in (before, after)):
        return summary_note(_describe(before), _describe(after))
    return None


def _describe(item: Item | None) -> str:
    if item and item.kind == "folder":
        return "a folder"
    if item and item.kind == "link":
        return f"a link to {item.ref}"
    if item and item.kind == "database":
        return f"a database of {item.size:,} bytes"
    return describe_file(item.size if item else None)
