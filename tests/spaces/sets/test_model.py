"""Several users, sets and live writers, against dictionaries.

A file has three fields with a fixed line between them, so the model merges field by field, and needs no diff.
"""

import itertools

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from echo_storage import AccessDeniedError, ConflictError, NotFoundError
from tests.support import DEEP, router

users = st.sampled_from(["u1", "u2"])
paths = st.sampled_from(["/Workspace/a", "/Workspace/d/b", "/User/d/e/c"])
names = st.sampled_from(["draft", "turn"])
doors = st.sampled_from([None, "draft", "turn"])
chosen_paths = st.none() | paths
CONFLICT = object()


def as_text(fields):
    return "".join(f"field {index}\nvalue {index}.{value}\n" for index, value in enumerate(fields))


def followed(found, before, after, force):
    """What a change from `before` to `after` makes of what is there."""
    if found in (before, after):
        return after
    if None not in (found, before, after):
        triples = list(zip(before, after, found, strict=True))
        if all(was == ours or theirs in (was, ours) for was, ours, theirs in triples):
            return tuple(theirs if was == ours else ours for was, ours, theirs in triples)
    return after if force else CONFLICT


def joined(spans):
    result = []
    for before, after in spans:
        if result and result[-1][1] == before:
            before = result.pop()[0]
        if before != after:
            result.append((before, after))
    return result


def backwards(spans):
    return [(after, before) for before, after in reversed(joined(spans))]


class Set:
    def __init__(self, name, number):
        self.name = f"{name} {number}"
        self.state = self.before_undo = "draft" if name == "draft" else "recording"
        self.drafted, self.landed, self.undone = {}, {}, {}

    def left(self):
        return {place: spans for place, spans in self.landed.items() if joined(spans)}


class Machine(RuleBasedStateMachine):
    def __init__(self, layout):
        super().__init__()
        self.layout, self.live, self.numbers = layout, {}, itertools.count(1)
        self.sets = {(user, name): Set(name, 0) for user in ("u1", "u2") for name in ("draft", "turn")}
        self.touched = set()
        for path in ("/Workspace/a", "/Workspace/d/b"):
            router(layout).write(path, as_text((0, 0, 0)))
            self.live[self.place("u1", path)] = (0, 0, 0)

    def place(self, user, path):
        return user if path.startswith("/User") else "", path

    def open(self, user, name):
        self.touched.add((user, name))
        files = router(self.layout, user)
        if name is None:
            return files
        return (files.draft if name == "draft" else files.record)(self.sets[user, name].name)

    def view(self, user, name):
        drafted = self.sets[user, name].drafted if name else {}
        found = self.live | {place: after for place, (_, after) in drafted.items()}
        return {path: fields for (owner, path), fields in found.items() if fields and owner in ("", user)}

    def change(self, user, name, call, changes):
        chosen = self.sets.get((user, name))
        if chosen and chosen.state not in ("draft", "recording"):
            with pytest.raises(AccessDeniedError):
                call(self.open(user, name))
            return
        call(self.open(user, name))
        for path, new in changes.items():
            place = self.place(user, path)
            old = self.live.get(place)
            if name == "draft":
                base, _ = chosen.drafted.pop(place, (old, None))
                chosen.drafted |= {place: (base, new)} if base != new else {}
                continue
            self.live[place] = new
            if name == "turn":
                chosen.undone.pop(place, None)
                chosen.landed.setdefault(place, []).append((old, new))

    @rule(user=users, name=doors, path=paths, field=st.integers(0, 2))
    def write(self, user, name, path, field):
        fields = list(self.view(user, name).get(path, (0, 0, 0)))
        fields[field] = next(self.numbers)
        self.change(user, name, lambda files: files.write(path, as_text(fields)), {path: tuple(fields)})

    @rule(user=users, name=doors, path=paths)
    def delete(self, user, name, path):
        if path in self.view(user, name):
            self.change(user, name, lambda files: files.delete(path), {path: None})

    @rule(user=users, name=doors, source=paths, to=paths)
    def move(self, user, name, source, to):
        if source != to and (fields := self.view(user, name).get(source)):
            changes = {to: fields, source: None}
            self.change(user, name, lambda files: files.move(source, to, overwrite=True), changes)

    def land(self, call, wanted, force):
        """The spans that landed, or None after a conflict."""
        results = {}
        for place, spans in wanted.items():
            results[place] = self.live.get(place)
            for before, after in spans:
                if results[place] is not CONFLICT:
                    results[place] = followed(results[place], before, after, force)
        if conflicts := sorted(path for (_, path), result in results.items() if result is CONFLICT):
            with pytest.raises(ConflictError) as caught:
                call()
            assert caught.value.paths == conflicts
            return None
        landed = {place: (self.live.get(place), new) for place, new in results.items() if new != self.live.get(place)}
        applied = call()
        assert applied.written == sorted(path for (_, path), (_, new) in landed.items() if new)
        assert applied.removed == sorted(path for (_, path), (_, new) in landed.items() if not new)
        self.live |= results
        return landed

    @rule(user=users, only=chosen_paths, force=st.booleans())
    def commit(self, user, only, force):
        draft, real = self.sets[user, "draft"], self.open(user, "draft")
        wanted = {place: [span] for place, span in draft.drafted.items() if only in (None, place[1])}
        if draft.state != "draft" or (only and not wanted):
            return
        if (landed := self.land(lambda: real.commit(only, force=force), wanted, force)) is not None:
            for place, span in landed.items():
                draft.landed.setdefault(place, []).append(span)
            draft.drafted = {place: span for place, span in draft.drafted.items() if place not in wanted}
            draft.state = "draft" if draft.drafted else "committed"

    @rule(user=users, name=names, only=chosen_paths, force=st.booleans())
    def undo(self, user, name, only, force):
        chosen, real = self.sets[user, name], self.open(user, name)
        wanted = {place: backwards(spans) for place, spans in chosen.left().items() if only in (None, place[1])}
        if chosen.state == "draft":
            with pytest.raises((ConflictError, NotFoundError)):
                real.undo(only)
        if chosen.state not in ("recording", "committed") or (only and not wanted):
            return
        if (landed := self.land(lambda: real.undo(only, force=force), wanted, force)) is not None:
            for place in wanted:
                taken_back, by = chosen.undone.setdefault(place, ([], []))
                taken_back += chosen.landed.pop(place)
                by += [landed[place]] if place in landed else []
            chosen.before_undo = chosen.state
            chosen.state = chosen.state if chosen.left() else "undone"

    @rule(user=users, name=names, force=st.booleans())
    def redo(self, user, name, force):
        chosen, real = self.sets[user, name], self.open(user, name)
        if chosen.state == "undone" or chosen.undone:
            wanted = {place: backwards(by) for place, (_, by) in chosen.undone.items()}
            if self.land(lambda: real.redo(force=force), wanted, force) is not None:
                for place, (taken_back, _) in chosen.undone.items():
                    chosen.landed[place] = taken_back + chosen.landed.get(place, [])
                chosen.undone, chosen.state = {}, chosen.before_undo

    @rule(user=users, name=names)
    def start_another(self, user, name):
        if self.sets[user, name].state == "draft":
            self.open(user, name).discard()
        self.sets[user, name] = Set(name, next(self.numbers))

    @invariant()
    def what_was_used_shows_what_the_model_has(self):
        for user, name in {*self.touched, *((user, None) for user, _ in self.touched)}:
            files = self.open(user, name)
            expected = {path: as_text(fields) for path, fields in self.view(user, name).items()}
            assert {path: files.read_text(path) for path in files.glob("*")} == expected
            if chosen := self.sets.get((user, name)):
                changed = chosen.drafted if chosen.state == "draft" else chosen.left()
                assert [each.path for each in files.changes()] == sorted(path for _, path in changed)
                assert files.state == chosen.state
        self.touched.clear()


def test_sets_against_a_model(fresh):
    examples = 4 if fresh().config.storage.url else 40
    options = settings(max_examples=examples * (20 if DEEP else 1), stateful_step_count=30)
    run_state_machine_as_test(lambda: Machine(fresh()), settings=options)
