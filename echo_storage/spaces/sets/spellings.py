"""One file under several keys, which a set can hold where the disk ignores case.

A set notes `A.txt` going and `a.txt` coming, as it does for any move. The disk has one entry for both, so they are
planned as one change to that entry, and then a rename.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from echo_storage.spaces.keys import name_of, parent_of
from echo_storage.spaces.routing import as_stored
from echo_storage.spaces.sets.spans import Slot, Span, net
from echo_storage.spaces.space import Space
from echo_storage.spaces.states import same
from echo_storage.volume import Volume, join

Wanted = Mapping[Slot, Sequence[Span]]  # For each key, the changes to make, in order.


class FileChanges(NamedTuple):
    slot: Slot  # As the disk lists it now.
    spans: Sequence[Span]
    new_key: str | None  # If the case of its name is to change.


def by_file(spaces: Mapping[str, Space], wanted: Wanted) -> Iterator[FileChanges]:
    aliases: dict[tuple[str, str], list[Slot]] = {}
    for slot in wanted:
        files = spaces[slot.address].files
        aliases.setdefault((slot.address, files.folded(files.real_key(slot.key))), []).append(slot)
    for slots in aliases.values():
        if len(slots) == 1:
            yield FileChanges(_as_listed(spaces, slots[0], wanted), wanted[slots[0]], None)
        else:
            yield _joined(spaces, slots, wanted)


def under_both_keys(plan: Mapping[Slot, Span], new_keys: Mapping[Slot, str]) -> dict[Slot, Span]:
    """A plan as it is logged and reported, with each change of case as a move."""
    spans = {}
    for slot, span in plan.items():
        if slot in new_keys:
            spans[slot] = Span(span.before, None)
            spans[slot._replace(key=new_keys[slot])] = Span(None, span.after)
        else:
            spans[slot] = span
    return spans


def spellings_of(files: Volume, key: str, known: Iterable[str]) -> set[str]:
    """A file's or folder's key, and the other cases in which it begins any of the `known` keys."""
    if not key or not files.ignores_case(key):
        return {key}

    def identity(each: str) -> str:
        return files.folded(unicodedata.normalize("NFC", each))

    depth = key.count("/") + 1
    starts = {"/".join(each.split("/")[:depth]) for each in known}
    return {key, *(start for start in starts if identity(start) == identity(key))}


def _joined(spaces: Mapping[str, Space], slots: list[Slot], wanted: Wanted) -> FileChanges:
    changing = [slot for slot in slots if wanted[slot]] or slots[:1]

    def place_in_line(slot: Slot) -> tuple[bool, bool]:
        """A log has no order between keys. But a change follows the one that left what it begins with."""
        start = wanted[slot][0].before
        follows_another = any(same(wanted[other][-1].after, start) for other in changing if other != slot)
        return follows_another, start is None

    if len(changing) > 1:
        changing.sort(key=place_in_line)
    last = changing[-1]
    listed = last._replace(key=spaces[last.address].files.real_key(last.key))
    spans = [span for slot in changing for span in wanted[slot]]
    is_renamed = any(wanted[slot][-1].after is None for slot in changing[:-1])
    new_key = join(parent_of(listed.key), name_of(last.key))
    return FileChanges(listed, net(spans), new_key if is_renamed and new_key != listed.key else None)


def _as_listed(spaces: Mapping[str, Space], slot: Slot, wanted: Wanted) -> Slot:
    """A file of this name may have come in another Unicode form, unless the set itself has both forms."""
    space = spaces[slot.address]
    stored = slot._replace(key=as_stored(space, slot.key))
    if stored != slot and stored in wanted:
        return slot._replace(key=space.files.real_key(slot.key))
    return stored
