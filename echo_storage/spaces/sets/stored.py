"""One set in storage: its log, kept in step with a model, and its contents beside each space."""

import contextlib
import re
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from echo_storage.errors import (
    AccessDeniedError,
    BusyError,
    ConflictError,
    CorruptError,
    LimitError,
    NotFoundError,
    StorageError,
    listed,
    quoted,
)
from echo_storage.layout import Layout, home_volume, shared_volume
from echo_storage.names import digest
from echo_storage.spaces import folders
from echo_storage.spaces.keys import name_of
from echo_storage.spaces.sets.journal import DamagedLog, Event, Journal
from echo_storage.spaces.sets.model import KnownSpace, Model, SetKind
from echo_storage.spaces.sets.spans import Slot, Span, to_rows
from echo_storage.spaces.space import Space
from echo_storage.units import MB, human_size
from echo_storage.volume import Entry, Volume

MAX_DEPTH = 8
MAX_LOG_BYTES = 64 * MB  # About 200,000 changes.
SET_ID = re.compile(r"[0-9a-f]{16}(\.[0-9a-f]{16})*")
CONTENT = re.compile(r"[0-9a-f]{64}")
_LEASE = "landing"
_ID_CHARS = 16
_CONTENDED_SECONDS = 120.0
_TICK_NS = 1000

# Given the model as it is, the event to add, or None. It may raise, and it runs again if another writer came first.
Decision = Callable[[Model], Event | None]


class SetKey(NamedTuple):
    """Which set. A nested set's id is its parent's, a dot, and the hash of its own name."""

    owner: str  # The folder of one agent's sets for one user.
    id: str = ""  # Empty for the plain router, which is the parent of the outermost sets.

    def nested(self, name: str) -> "SetKey":
        if self.id.count(".") + 1 >= MAX_DEPTH:
            raise LimitError(f"Change sets nest at most {MAX_DEPTH} deep.")
        own = digest(name)[:_ID_CHARS]
        return SetKey(self.owner, f"{self.id}.{own}" if self.id else own)

    @property
    def parent(self) -> "SetKey":
        parent_id, _, _ = self.id.rpartition(".")
        return SetKey(self.owner, parent_id)

    @property
    def contents_name(self) -> str:
        """The name of its folder beside a space. From there, a purge finds the log."""
        return f"{folders.sets_prefix(self.owner)}{self.id}"

    @classmethod
    def of_contents(cls, name: str) -> "SetKey | None":
        group, user, set_id = folders.split_set_name(name)
        is_ours = folders.SETS_GROUP.fullmatch(group) and folders.OWNER.fullmatch(user) and SET_ID.fullmatch(set_id)
        return cls(f"{group}/{user}", set_id) if is_ours else None


class StoredSet:
    def __init__(self, layout: Layout, key: SetKey, name: str | None = None) -> None:
        self.layout = layout
        self.key = key
        self._model = Model()
        self._name = name
        self._created_ns = 0  # Once it is known. A later set of the same name is another set.
        self._folder = shared_volume(layout, layout.spaces_dir).child(f"{key.owner}/{key.id}").shown_as(self.title)
        self._journal = Journal(self._folder)
        self.lock = threading.RLock()  # For the model, which this process's threads share.

    @property
    def title(self) -> str:
        name = self._model.name or self._name
        return f"The change set {quoted(name)}" if name else "A change set"

    def current(self) -> Model:
        """The model, with all that any process has logged. Hold `lock` to go through its collections."""
        with self.lock:
            if not self._journal.is_unchanged():
                self._catch_up()
            return self._model

    def create(self, name: str, kind: SetKind) -> None:
        """Another process may be first, also with the other kind."""
        self.current()
        if self._journal.size:  # A sweep was cut short.
            self.remove()
        with contextlib.suppress(ConflictError):
            self._journal.create({"name": name, "kind": kind, "time_ns": time.time_ns()})

    def log(self, decide: Decision) -> None:
        deadline = time.monotonic() + _CONTENDED_SECONDS
        with self.lock:
            # The first try is on the model as it was last seen, since an append finds out for itself if that is behind.
            try:
                event = decide(self._model)
            except StorageError:
                event = None
            while event is None or not self._append(event):
                if time.monotonic() > deadline:
                    raise BusyError(f"Others kept writing to {self._lowercase_title}. Try again.")
                self._catch_up()
                event = decide(self._model)
                if event is None or not self._journal.size:  # A set that has been swept takes no event.
                    return

    def log_changes(
        self, happened: str, spaces: Iterable[Space], spans: Iterable[tuple[Slot, Span]], check: Callable[[Model], None]
    ) -> None:
        """Log spans if `check` passes. The first event in a space also says what that space is."""
        event = {"happened": happened, "spans": to_rows(spans)}
        involved = {space.address: space for space in spaces}

        def decide(model: Model) -> Event:
            check(model)
            new = {address: _known(space) for address, space in involved.items() if address not in model.spaces}
            return {**event, "spaces": new} if new else event

        self.log(decide)

    def check_takes_writes(self, model: Model) -> None:
        if not model.takes_writes:
            raise AccessDeniedError(f"{self.title} is {model.state}, and takes no more changes. Use another.")
        if model.pending is not None:
            raise BusyError(f"{self.title} is being committed or undone. Try again.")
        if self._journal.size > MAX_LOG_BYTES:
            raise LimitError(f"{self.title} has logged {human_size(MAX_LOG_BYTES)} of changes, the most. Use another.")

    def lease(self) -> AbstractContextManager[Callable[[], None]]:
        """Whoever holds it is the only one to commit, undo or recover, and it ends with their process."""
        return self._folder.lease(_LEASE)

    def contents(self, address: str) -> Volume:
        """Files named by their SHA-256, beside a space."""
        return self._beside(address).child(self._contents_key(address)).shown_as(self.title)

    def leave_trace(self, address: str) -> None:
        """The hosts of a bucket share a log, but a mount's path is another folder on each."""
        if self._is_on_one_host(address):
            self.contents(address).mkdir("")

    def has_trace(self, address: str) -> bool:
        if not self._is_on_one_host(address):
            return True
        return self._beside(address).stat(self._contents_key(address)) is not None

    def content_files(self, address: str) -> list[Entry]:
        try:
            entries = self.contents(address).list()
        except NotFoundError:
            return []
        return [entry for entry in entries if entry.kind == "file" and CONTENT.fullmatch(entry.key)]

    def drop_contents(self, address: str) -> None:
        """What is not ours stays, and so does its folder."""
        contents = self.contents(address).child("", durable=False)
        for entry in self.content_files(address):
            contents.erase(entry.key)
        _drop_if_empty(self._beside(address), self._contents_key(address))

    def remove(self) -> None:
        """The log goes last, since it says where the contents are."""
        for address in list(self._model.spaces):
            self.drop_contents(address)
        self._folder.child("", durable=False).erase(_LEASE)
        self._journal.erase()
        _drop_if_empty(shared_volume(self.layout, self.layout.spaces_dir), f"{self.key.owner}/{self.key.id}")
        self.current()

    def _beside(self, address: str) -> Volume:
        reach = home_volume if folders.is_mount(address) else shared_volume
        return reach(self.layout, self.layout.spaces_dir)

    def _contents_key(self, address: str) -> str:
        return f"{address}/{folders.SETS}/{self.key.contents_name}"

    def _is_on_one_host(self, address: str) -> bool:
        return folders.is_mount(address) and self.layout.config.storage.url is not None

    def _append(self, event: Event) -> bool:
        stamped = {**event, "time_ns": max(time.time_ns(), self._model.touched_ns + _TICK_NS)}
        if not self._journal.append(stamped):
            return False
        self._model.apply(stamped)
        return True

    def _catch_up(self) -> None:
        events: Sequence[Event] = ()
        try:
            events, from_the_start = self._journal.read()
            if from_the_start:
                self._model = Model()
            for event in events:
                self._model.apply(event)
            self._keep_to_one_set()
        except DamagedLog as damage:
            raise self._damaged(damage.readable) from None
        except StorageError:
            raise
        except (LookupError, TypeError, ValueError):
            raise self._damaged(events) from None

    def _keep_to_one_set(self) -> None:
        if not self._model.exists:
            return
        self._created_ns = self._created_ns or self._model.created_ns
        if self._created_ns != self._model.created_ns:
            self._journal.forget()
            self._model = Model()

    def _damaged(self, readable: Sequence[Event]) -> CorruptError:
        self._journal.forget()
        names = {address: space.name for address, space in self._model.spaces.items()}
        paths = {f"/{names[slot.address]}/{slot.key}" for slot in [*self._model.drafted(), *self._model.landed]}
        for event in readable:
            with contextlib.suppress(LookupError, TypeError, ValueError):
                names.update((address, name) for address, (name, _) in dict(event.get("spaces", {})).items())
                paths.update(f"/{names[address]}/{key}" for address, key, *_ in event.get("spans", ()))
        concerning = f" It concerns {listed(sorted(paths))}." if paths else ""
        return CorruptError(
            f"The record of {self._lowercase_title} is damaged, so it cannot be used.{concerning} "
            "No file was changed, and earlier versions are still in each file's history."
        )

    @property
    def _lowercase_title(self) -> str:
        return self.title[0].lower() + self.title[1:]


def nested_sets(layout: Layout, parent: SetKey) -> list[StoredSet]:
    """The sets directly in another, or in the plain router."""
    try:
        entries = shared_volume(layout, layout.spaces_dir).shown_as("The list of change sets").list(parent.owner)
    except NotFoundError:
        return []
    keys = [SetKey(parent.owner, name_of(entry.key)) for entry in entries if entry.kind == "folder"]
    return [StoredSet(layout, key) for key in keys if SET_ID.fullmatch(key.id) and key.parent == parent]


def _drop_if_empty(volume: Volume, folder: str) -> None:
    with contextlib.suppress(NotFoundError, ConflictError):
        volume.child("", durable=False).delete(folder)


def _known(space: Space) -> KnownSpace:
    return KnownSpace(space.name, str(space.mount.root) if space.mount else None)
