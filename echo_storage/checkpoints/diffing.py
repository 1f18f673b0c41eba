"""What differs between two trees, with unified diffs for text."""

import difflib
import functools
import io
import itertools
import re
from collections.abc import Callable, Iterator, Sequence

from echo_storage.checkpoints import trees
from echo_storage.checkpoints.objects import Objects
from echo_storage.checkpoints.plan import plan
from echo_storage.checkpoints.results import Change
from echo_storage.checkpoints.trees import Item
from echo_storage.errors import EncodingError, NotFoundError, NotTextError
from echo_storage.text.source import plain_text
from echo_storage.units import MB
from echo_storage.volume import Volume

MAX_PATCH_BYTES = MB
MAX_PATCH_LINES = 5000  # Between the first and the last change. difflib's time grows with the square.
_CONTEXT = 3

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
        patch = _patch(key, (before, stored(objects)), (after, read_new), encodings)
        yield Change(key, "modified" if before and after else "added" if after else "removed", patch)


def _patch(key: str, old: tuple[Item | None, Read], new: tuple[Item | None, Read], encodings: Sequence[str]) -> str:
    (before, _), (after, _) = old, new
    if before and after and (before.same_content(after) or before.kind == after.kind == "folder"):
        return f"Mode {before.mode:o} became {after.mode:o}.\n"
    if any(item and (item.kind not in ("file", "large") or item.size > MAX_PATCH_BYTES) for item in (before, after)):
        return f"Was {_summary(before)}; is {_summary(after)}.\n"
    try:
        sides = [_lines(read(key, item), key, encodings) if item else [] for item, read in (old, new)]
    except (NotTextError, EncodingError, NotFoundError):
        return "The content is not text.\n"
    return _unified(key, *sides) or "Only the encoding differs, or the file is empty.\n"


def _summary(item: Item | None) -> str:
    if item is None:
        return "nothing"
    if item.kind in ("folder", "link"):
        return "a folder" if item.kind == "folder" else f"a link to {item.ref}"
    return f"a {'database' if item.kind == 'database' else 'file'} of {item.size:,} bytes"


def _lines(data: bytes, key: str, encodings: Sequence[str]) -> list[str]:
    text = b"".join(plain_text(io.BytesIO(data), key, encodings).blocks())
    return [line.decode() for line in io.BytesIO(text)]


def _unified(key: str, old: list[str], new: list[str]) -> str:
    def common(one: Iterator[str], other: Iterator[str]) -> int:
        return max(
            sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))
            - _CONTEXT,
            0,
        )

    start = common(iter(old), iter(new))
    end = common(reversed(old[start:]), reversed(new[start:]))
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if min(len(old), len(new)) > MAX_PATCH_LINES:
        return f"The changes spread over more than {MAX_PATCH_LINES:,} lines.\n"
    lines = []
    for line in difflib.unified_diff(old, new, f"a/{key}", f"b/{key}", n=_CONTEXT):
        if line.startswith("@@"):
            line = re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + start), line)
        lines.append(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n")
    return "".join(lines)
