"""The numbers that a reading tool puts before lines, where a model has copied them along."""

import itertools
import re
from typing import NamedTuple

# Ours is a number and a tab. Others pad it, or use an arrow. On an empty line, the tab is often lost.
_NUMBER = re.compile(r" *(?P<number>[0-9]{1,9})(?:(?P<mark>[\t→])|\r?$)")


class Unnumbered(NamedTuple):
    old: str
    new: str
    first_number: int


def running_numbers(text: str) -> range | None:
    """The numbers of the lines, if every line starts with one, and each is one more than the last."""
    first = _NUMBER.match(text.partition("\n")[0])
    if first is None:
        return None
    found = [_NUMBER.match(line) for line in text.removesuffix("\n").split("\n")]
    start = int(first["number"])
    for expected, each in zip(itertools.count(start), found, strict=False):
        if each is None or int(each["number"]) != expected:
            return None
    has_a_mark = any(each and each["mark"] for each in found)
    return range(start, start + len(found)) if has_a_mark else None


def strip_from_edit(old: str, new: str) -> Unnumbered | None:
    """Both texts without their numbers, if `old` is numbered. Lines that `new` adds may have one or not."""
    numbers = running_numbers(old)
    if numbers is None or numbers.start == 0:
        return None
    old = "\n".join(_NUMBER.sub("", line, count=1) for line in old.split("\n"))
    lines = new.split("\n")
    expected = range(numbers.start, numbers.stop + len(lines))
    is_table = _NUMBER.match(old) is not None
    stripped = []
    for line in lines:
        found = _NUMBER.match(line)
        # A number that is out of the run may be data: a line of its own, or the first cell of a row.
        if found and (int(found["number"]) in expected or (found["mark"] and not is_table)):
            line = line[found.end() :]
        stripped.append(line)
    return Unnumbered(old, "\n".join(stripped), numbers.start)
