"""How two contents of a path differ: a unified diff for text, and a one-line note for anything else."""

import difflib
import io
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

import attrs

from echo_storage.display import Patch, Shown, Table
from echo_storage.errors import EncodingError, NotFoundError, NotTextError
from echo_storage.text.source import plain_text
from echo_storage.units import MB

MAX_PATCH_BYTES = MB
MAX_PATCH_LINES = 5000  # Between the first and the last change. difflib's time grows with the square.
_CONTEXT_LINES = 3
_HUNK_START = re.compile(r"(?<=[-+])\d+")

Status = Literal["added", "removed", "modified"]


@attrs.frozen
class Change:
    """A path that differs between an older and a newer state.

    Attributes:
        path: The path. In a checkpoint's diff it is relative to the workspace.
        status: `"added"`, `"removed"` or `"modified"`.
        patch: A unified diff, for text of up to 1 MB in any encoding. For anything else, one line that says what
            changed, or why there is no diff.
    """

    path: str
    status: Status
    patch: str


class Changes(list[Change], Shown):
    """A list of `Change`, sorted by path. A notebook shows it as a table with coloured patches."""

    def _table(self) -> Table:
        rows = ((change.status, change.path, Patch(change.patch)) for change in self)
        return Table(("Change", "Path", "Patch"), rows)


class Content(NamedTuple):
    """One side of a comparison. `read` is called only if both sides are small enough for a patch."""

    size: int
    read: Callable[[], bytes]


def status_of(*, existed: bool, exists: bool) -> Status:
    if existed and exists:
        return "modified"
    return "added" if exists else "removed"


def compare(path: str, old: Content | None, new: Content | None, encodings: Sequence[str]) -> Change:
    """The change of a file whose bytes are known to differ. None stands for a side on which it does not exist."""
    status = status_of(existed=old is not None, exists=new is not None)
    return Change(path, status, _patch(path, old, new, encodings))


def summary_note(was: str, now: str) -> str:
    """What stands in for a patch when the two sides can only be described."""
    return f"Was {was}; is {now}.\n"


def describe_file(size: int | None) -> str:
    """One side of a `summary_note`. None is a file that does not exist."""
    return "nothing" if size is None else f"a file of {size:,} bytes"


def _patch(path: str, old: Content | None, new: Content | None, encodings: Sequence[str]) -> str:
    if any(side and side.size > MAX_PATCH_BYTES for side in (old, new)):
        was = describe_file(old.size if old else None)
        now = describe_file(new.size if new else None)
        return summary_note(was, now)
    try:
        old_lines = _lines(path, old, encodings)
        new_lines = _lines(path, new, encodings)
    except (NotTextError, EncodingError):
        return "The content is not text.\n"
    except NotFoundError:
        return "The file was removed while it was being compared.\n"
    return _unified_diff(path, old_lines, new_lines) or "Only the encoding differs, or the file is empty.\n"


def _lines(path: str, content: Content | None, encodings: Sequence[str]) -> list[str]:
    if content is None:
        return []
    text = plain_text(io.BytesIO(content.read()), path, encodings)
    # Split as bytes: only a line feed ends a line, as in paging and search.
    return [line.decode() for line in io.BytesIO(b"".join(text.blocks()))]


def _unified_diff(path: str, old: list[str], new: list[str]) -> str:
    """The equal lines at both ends are cut off first, so that a small edit in a long file is cheap."""
    head = _lines_to_cut(old, new)
    tail = _lines_to_cut(reversed(old[head:]), reversed(new[head:]))
    old = old[head : len(old) - tail]
    new = new[head : len(new) - tail]
    if min(len(old), len(new)) > MAX_PATCH_LINES:
        return f"The changes spread over more than {MAX_PATCH_LINES:,} lines.\n"
    lines = []
    for line in difflib.unified_diff(old, new, f"a/{path}", f"b/{path}", n=_CONTEXT_LINES):
        if line.startswith("@@"):
            line = _HUNK_START.sub(lambda number: str(int(number.group()) + head), line)
        if not line.endswith("\n"):
            line += "\n\\ No newline at end of file\n"
        lines.append(line)
    return "".join(lines)


def _lines_to_cut(old: Iterable[str], new: Iterable[str]) -> int:
    """How many leading lines are equal, less those that the diff shows as context."""
    equal = 0
    for old_line, new_line in zip(old, new, strict=False):
        if old_line != new_line:
            break
        equal += 1
    return max(equal - _CONTEXT_LINES, 0)
