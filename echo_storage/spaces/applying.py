"""The one path of every change to a space.

`apply` checks a list of steps, takes them in order, and then announces them. Checks that are made ahead only refuse
early. What makes a step safe is its guard, which the volume runs just before the change takes effect.
"""

import contextlib
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from echo_storage.errors import NotFoundError, conflict
from echo_storage.spaces.content import Meter
from echo_storage.spaces.history import HASHED_BYTES
from echo_storage.spaces.keys import folders_above
from echo_storage.spaces.paths import check_size
from echo_storage.spaces.results import FileEvent
from echo_storage.spaces.space import Space
from echo_storage.spaces.states import FOLDER, State, is_file, state_at, state_of
from echo_storage.spaces.steps import (
    Effect,
    Expect,
    Expected,
    MakeFolder,
    Move,
    Put,
    Remove,
    Step,
)
from echo_storage.volume import OpenFile

log = logging.getLogger("echo_storage")


def apply(steps: Sequence[Step], *, announced: bool = True) -> list[Effect]:
    """Make a change. If a step fails, those before it stand. Without `announced`, the caller announces them."""
    for step in steps:
        _check_access(step)
    if len(steps) > 1:
        _check_conflicts(steps)
        _check_quotas(steps)
    effects: list[Effect] = []
    try:
        for step in steps:
            effects += _take(step)
    finally:
        if announced:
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


def _check_quotas(steps: Sequence[Step]) -> None:
    growth: Counter[Space] = Counter()
    for step in steps:
        if isinstance(step, Put | Remove):
            growth[step.space] += step.growth
    for space, size in growth.items():
        space.quota.check(size)


# The steps


def _take(step: Step) -> list[Effect]:
    match step:
        case Put():
            return _put(step)
        case Move():
            return _move(step)
        case Remove():
            return _remove(step)
        case MakeFolder():
            step.space.files.mkdir(step.key, mode=step.mode)
            return []


def _put(step: Put) -> list[Effect]:
    space, key = step.space, step.key
    meter = space.meter(key, limited=not step.restores)
    guard = _Guard(space, key, step.expected, written=meter)
    if rewrite := step.rewrite:
        entry = space.files.update(key, lambda old: meter(rewrite(old)), guard=guard)
        assert entry
    else:
        if_absent = step.expected is Expect.NO_FILE
        mode = step.mode if space.mount else None
        entry = space.files.put(key, meter(step.content), if_absent=if_absent, guard=guard, mode=mode)
    return [effect._replace(modified=entry.modified) for effect in guard.effects]


def _move(step: Move) -> list[Effect]:
    space = step.space
    if not _finds_expected(space, step.key, step.expected):
        raise _changed_since_read(space, step.key)
    # Reading all that is moved costs far more than the move, so it is done only for whoever listens.
    moved = _describe_move(step) if space.is_observed or step.expected is not Expect.ANYTHING else []
    guard = _Guard(space, step.target, Expect.ANYTHING, moved=moved)
    space.files.move(step.key, step.target, overwrite=step.overwrite, guard=guard)
    return guard.effects


def _describe_move(step: Move) -> list[Effect]:
    space = step.space
    states = {step.key: state_at(space.files, step.key)}
    if states[step.key] == FOLDER:
        for node in space.files.prefetch(space.files.walk(step.key)):
            with contextlib.suppress(NotFoundError):
                states[node.key] = state_of(node)
    gone = [Effect(space, key, state, None) for key, state in states.items()]
    come = [Effect(space, step.target + key.removeprefix(step.key), None, state) for key, state in states.items()]
    return gone + come


def _remove(step: Remove) -> list[Effect]:
    guard = _Guard(step.space, step.key, step.expected, for_good=step.for_good)
    try:
        step.space.files.delete(step.key, guard=guard)
    except NotFoundError:
        if step.missing_ok:
            return []
        raise
    return guard.effects


class _Guard:
    """Checks what is at a key, charges the quota and keeps the old version, with no other write in between.

    A volume enters it again if another writer came first. Afterwards, `effects` are those of the last try.
    """

    def __init__(
        self,
        space: Space,
        key: str,
        expected: Expected,
        *,
        written: Meter | None = None,
        moved: Sequence[Effect] = (),
        for_good: bool = False,
    ) -> None:
        self._space = space
        self._key = key
        self._expected = expected
        self._written = written
        self._moved = moved
        self._for_good = for_good
        self.effects = list(moved)

    @contextlib.contextmanager
    def __call__(self, old: OpenFile | None, size: int) -> Iterator[None]:
        space = self._space
        before = self._checked(old)
        with contextlib.ExitStack() as stack:
            stack.enter_context(space.quota.charged(size - (before.size if before else 0)))
            if old and before and not self._for_good:
                version = stack.enter_context(space.history.keeping(old, before.sha256))
                before = before._replace(version=version)
            self.effects = self._effects(before, size)
            yield

    def _checked(self, old: OpenFile | None) -> State | None:
        wants_hash = isinstance(self._expected, str)
        before = None
        if old:
            size = old.stat().size
            tags_its_version = size <= HASHED_BYTES and not self._for_good
            before = state_of(old) if wants_hash or tags_its_version else State("file", size)
        if wants_hash and (before is None or before.sha256 != self._expected):
            raise _changed_since_read(self._space, self._key)
        if before and self._expected is Expect.NO_FILE:
            raise _changed_since_read(self._space, self._key)
        return before

    def _effects(self, before: State | None, size: int) -> list[Effect]:
        if self._moved:
            return [each._replace(before=before) if each.key == self._key else each for each in self._moved]
        after = State("file", size, self._written.sha256) if self._written else None
        return [Effect(self._space, self._key, before, after)]


def _changed_since_read(space: Space, key: str) -> Exception:
    return conflict([space.files.show(key)], "has changed since it was read. Read it again from the start.")


# After the last step


def _keep_history_in_bounds(effects: Iterable[Effect]) -> None:
    kept: dict[Space, dict[str, int]] = {}
    for effect in effects:
        if effect.before and effect.before.version:
            kept.setdefault(effect.space, {})[effect.before.version] = effect.before.size
    for space, sizes in kept.items():
        space.history.trim_now_and_then(sizes)
