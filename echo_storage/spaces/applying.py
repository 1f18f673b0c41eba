"""The one path of every change to a space.

`apply` checks a list of steps, takes them in order, and then announces them. Checks that are made ahead only refuse
early. What makes a step safe is its guard, which the volume runs just before the change takes effect.
"""

import contextlib
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from echo_storage.errors import NotFoundError, conflict
from echo_storage.spaces.content import Content
from echo_storage.spaces.guard import StepGuard, changed_since_read, noting
from echo_storage.spaces.keys import folders_above, parent_of
from echo_storage.spaces.paths import check_size
from echo_storage.spaces.results import FileEvent
from echo_storage.spaces.space import Space
from echo_storage.spaces.states import FOLDER, State, is_file, is_folder, state_at, state_of
from echo_storage.spaces.steps import (
    Deferred,
    Effect,
    Expect,
    Expected,
    MakeFolder,
    Move,
    Put,
    Remove,
    Step,
)

log = logging.getLogger("echo_storage")


class Supervision(NamedTuple):
    """How a change set runs its steps. It has looked for conflicts itself, and announces them once all have landed."""

    before_step: Callable[[Step], None]
    within_quota: bool = True  # A rollback must not be refused.


def apply(steps: Sequence[Step], *, supervision: Supervision | None = None) -> list[Effect]:
    """Make a change. If a step fails, those before it stand."""
    for step in steps:
        _check_access(step)
    if len(steps) > 1 and supervision is None:
        _check_conflicts(steps)
        check_quotas(steps)
    effects: list[Effect] = []
    try:
        for step in steps:
            if supervision:
                supervision.before_step(step)
            effects += _take(step, supervision)
    finally:
        if supervision is None:
            announce(effects)
    _keep_history_in_bounds(effects)
    return effects


def announce(effects: Iterable[Effect]) -> None:
    """Tell `on_change` of each live file that changed."""
    for effect in effects:
        if effect.space.on_change is None:
            continue
        if effect.after and is_file(effect.after):
            existed = is_file(effect.before)
            event = FileEvent(effect.path, "modified" if existed else "added", effect.after.size, effect.after.sha256)
        elif is_file(effect.before):
            event = FileEvent(effect.path, "removed", 0, None)
        else:
            continue
        try:
            effect.space.on_change(event)
        except Exception:  # The change is made. Told otherwise, the model would make it again.
            log.exception("on_change failed for %s", event.path)


# Before the first step


def _check_access(step: Step) -> None:
    space = step.space
    if not isinstance(step, Move):
        space.check_writable(step.key)
        return
    space.check_writable(step.target)
    if space.check_removable(step.key).kind == "folder":
        for node in space.files.walk(step.key):
            check_size(space.files.show(step.target + node.key.removeprefix(step.key)))


def _check_conflicts(steps: Sequence[Step]) -> None:
    """Refuse at the start what would be refused halfway, and name every such file."""
    changed = []
    touched: set[tuple[Space, str]] = set()
    for step in steps:
        space = step.space
        # What an earlier step changes, only this step's guard can judge.
        follows_another = any((space, key) in touched for key in (step.key, *folders_above(step.key)))
        touched.add((space, step.key))
        if isinstance(step, Move):
            touched.add((space, step.target))
        if isinstance(step, MakeFolder) or follows_another:
            continue
        if not _finds_expected(space, step.key, step.expected):
            changed.append(space.files.show(step.key))
    if changed:
        raise conflict(changed, "changed meanwhile, so nothing was done. Look again, and repeat the call.")


def _finds_expected(space: Space, key: str, expected: Expected) -> bool:
    if expected is Expect.ANYTHING:
        return True
    if expected is Expect.NO_FILE:
        return not space.files.has_file(key)
    state = state_at(space.files, key)
    return state is not None and state.sha256 == expected


def check_quotas(steps: Sequence[Step]) -> None:
    growth: Counter[Space] = Counter()
    for step in steps:
        if isinstance(step, Put | Remove):
            growth[step.space] += step.growth
    for space, size in growth.items():
        space.quota.check(size)


# The steps


def _take(step: Step, supervision: Supervision | None) -> list[Effect]:
    match step:
        case Put():
            return _put(step, _guard(step.space, step.key, step.expected, supervision))
        case Move():
            return _move(step, _guard(step.space, step.target, Expect.ANYTHING, supervision))
        case Remove():
            return _remove(step, _guard(step.space, step.key, step.expected, supervision))
        case MakeFolder():
            with noting(step.space, _new_folders(step.space, step.key)):
                step.space.files.mkdir(step.key, mode=step.mode if step.space.mount else None)
            return []


def _guard(space: Space, key: str, expected: Expected, supervision: Supervision | None) -> StepGuard:
    within_quota = supervision is None or supervision.within_quota
    return StepGuard(space, key, expected, for_a_set=supervision is not None, within_quota=within_quota)


def _put(step: Put, guard: StepGuard) -> list[Effect]:
    space = step.space
    guard.written = meter = space.meter(step.key, limited=not step.restores)
    guard.mode = step.mode if space.mount else None
    if space.recorders:
        guard.besides = _new_folders(space, parent_of(step.key))
    if rewrite := step.rewrite:
        entry = space.files.update(step.key, lambda old: meter(rewrite(guard.read_once(old))), guard=guard)
        assert entry
    else:
        if_absent = step.expected is Expect.NO_FILE
        with _opened(step.content) as content:
            entry = space.files.put(step.key, meter(content), if_absent=if_absent, guard=guard, mode=guard.mode)
    *folders, file = guard.effects
    return [*folders, Effect(space, step.key, file.before, file.after, entry.modified)]


def _opened(content: Content | Deferred) -> AbstractContextManager[Content]:
    return content.open() if isinstance(content, Deferred) else contextlib.nullcontext(content)


def _move(step: Move, guard: StepGuard) -> list[Effect]:
    space = step.space
    if not _finds_expected(space, step.key, step.expected):
        raise changed_since_read(space, step.key)
    # Reading all that is moved costs far more than the move, so it is done only for whoever listens.
    moved = _describe_move(step) if space.is_observed else []
    effects = [*_new_folders(space, parent_of(step.target)), *moved]
    if any(is_folder(effect.before) for effect in moved):  # A folder replaces nothing, so it needs no guard.
        with noting(space, effects):
            space.files.move(step.key, step.target)
        return effects
    guard.besides = [effect for effect in effects if effect.key != step.target]
    guard.moved_here = moved[-1].after if moved else None
    space.files.move(step.key, step.target, overwrite=step.overwrite, guard=guard)
    return guard.effects


def _describe_move(step: Move) -> list[Effect]:
    space = step.space
    states = {step.key: state_at(space.files, step.key)}
    if is_folder(states[step.key]):
        for node in space.files.prefetch(space.files.walk(step.key)):
            with contextlib.suppress(NotFoundError):
                states[node.key] = state_of(node)
    if space.recorders:
        states = {key: _with_folder_mode(space, key, state) for key, state in states.items()}
    gone = [Effect(space, key, state, None) for key, state in states.items()]
    come = [Effect(space, step.target + key.removeprefix(step.key), None, state) for key, state in states.items()]
    return gone + come


def _remove(step: Remove, guard: StepGuard) -> list[Effect]:
    space = step.space
    key = step.key
    guard.for_good = step.for_good
    # A guard sees only files, so a recording is told of a folder here.
    folder = []
    if space.recorders and not step.for_good and (entry := space.files.stat(key)) and entry.kind == "folder":
        folder.append(Effect(space, key, _with_folder_mode(space, key, FOLDER), None))
    try:
        with noting(space, folder):
            space.files.delete(key, guard=guard)
    except NotFoundError:
        if step.missing_ok:
            return []
        raise
    return guard.effects


def _new_folders(space: Space, key: str) -> list[Effect]:
    """Those of a folder and its parents that do not exist yet. Only a recording asks, so that it can remove them."""
    new = []
    while space.recorders and key and space.files.stat(key) is None:
        new.append(Effect(space, key, None, FOLDER))
        key = parent_of(key)
    return new


def _with_folder_mode(space: Space, key: str, state: State | None) -> State | None:
    return FOLDER._replace(mode=space.files.copy_mode(key)) if is_folder(state) else state


# After the last step


def _keep_history_in_bounds(effects: Iterable[Effect]) -> None:
    kept: dict[Space, dict[str, int]] = {}
    for effect in effects:
        if effect.before and effect.before.version:
            kept.setdefault(effect.space, {})[effect.before.version] = effect.before.size
    for space, sizes in kept.items():
        space.history.trim_now_and_then(sizes)
