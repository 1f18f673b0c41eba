"""From a plan to the steps that carry it out, in an order in which each can succeed."""

import functools
from collections.abc import Mapping

from echo_storage.spaces.history import mode_of
from echo_storage.spaces.keys import folders_above, name_of
from echo_storage.spaces.sets.contents import Contents
from echo_storage.spaces.sets.spans import Slot, Span
from echo_storage.spaces.space import Space
from echo_storage.spaces.states import State, changes_mode, is_file, is_folder, same
from echo_storage.spaces.steps import Deferred, Expect, Expected, MakeFolder, Move, Put, Remove, Step

Plan = Mapping[Slot, Span]


def find_moves(plan: Plan) -> dict[Slot, Slot]:
    """By target, the source of each thing that goes from one key and comes to another.

    A rename keeps a file's mode and attributes, needs no room, and is the only way to bring back a link.
    """
    going: dict[object, list[Slot]] = {}
    for slot, span in sorted(plan.items()):
        if span.before and span.after is None and not is_folder(span.before):
            going.setdefault(_identity(slot, span.before), []).append(slot)
            going.setdefault((_identity(slot, span.before), name_of(slot.key)), []).append(slot)
    coming = [
        (slot, span.after)
        for slot, span in sorted(plan.items())
        if span.before is None and span.after and not is_folder(span.after) and not _waits_for_room(plan, slot)
    ]
    moves: dict[Slot, Slot] = {}
    taken: set[Slot] = set()
    for by_name in (True, False):  # Of several alike, those of one name belong together.
        for target, state in coming:
            identity = _identity(target, state)
            sources = going.get((identity, name_of(target.key)) if by_name else identity, [])
            while sources and target not in moves:
                source = sources.pop()
                if source not in taken and not _makes_room(plan, source):
                    moves[target] = source
                    taken.add(source)
    return moves


def to_steps(
    plan: Plan,
    moves: Mapping[Slot, Slot],
    new_keys: Mapping[Slot, str],
    spaces: Mapping[str, Space],
    contents: Contents,
) -> list[Step]:
    """First what makes room, then folders, then content, then the folders that are left empty, then changes of case."""
    making_room: list[Step] = []
    folders: list[Step] = []
    renames: list[Step] = []
    puts: list[Put] = []
    emptied: list[Step] = []
    respellings: list[Step] = []
    moved_away = set(moves.values())
    for slot, (before, after) in sorted(plan.items()):
        space = spaces[slot.address]
        if slot in new_keys:
            respellings.append(Move(space, slot.key, new_keys[slot]))
        if slot in moved_away or (slot in new_keys and same(before, after)):
            continue
        if slot in moves:
            source = moves[slot]
            renames.append(Move(space, source.key, slot.key, _expected(plan[source].before)))
            continue
        replaced_in_place = is_file(before) and is_file(after)
        if before and not replaced_in_place:
            removal = Remove(space, slot.key, _expected(before), growth=-before.size)
            is_last = is_folder(before) and after is None and not _makes_room(plan, slot)
            (emptied if is_last else making_room).append(removal)
        if after and is_folder(after):
            folders.append(MakeFolder(space, slot.key, after.mode))
        elif after and is_file(after):
            puts.append(_put(space, slot.key, before if replaced_in_place else None, after, contents))
    puts.sort(key=lambda put: put.growth)  # A space that is within its quota at the end is so all the way.
    return [*reversed(making_room), *folders, *renames, *puts, *reversed(emptied), *reversed(respellings)]


def _put(space: Space, key: str, replaced: State | None, new: State, contents: Contents) -> Put:
    mode = new.mode if new.mode is not None else mode_of(new.version)
    return Put(
        space,
        key,
        Deferred(functools.partial(contents.open, space, key, new)),
        _expected(replaced),
        mode=mode if replaced is None or changes_mode(replaced, new) else None,
        growth=new.size - (replaced.size if replaced else 0),
        restores=True,
    )


def _expected(state: State | None) -> Expected:
    return state.sha256 if state and is_file(state) else Expect.NO_FILE


def _identity(slot: Slot, state: State) -> object:
    return slot.address, state.kind, state.sha256, state.stamp


def _waits_for_room(plan: Plan, slot: Slot) -> bool:
    """Whether a file must first give way to one of the folders above this key."""
    above = (plan.get(Slot(slot.address, folder)) for folder in folders_above(slot.key))
    return any(span and span.before and not is_folder(span.before) for span in above)


def _makes_room(plan: Plan, slot: Slot) -> bool:
    """Whether one of the folders above this key gives way to a file."""
    above = (plan.get(Slot(slot.address, folder)) for folder in folders_above(slot.key))
    return any(span and span.after and not is_folder(span.after) for span in above)
