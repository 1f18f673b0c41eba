"""Where one user's bytes are. Measuring, exporting and erasing all start from here, so a new store is added here."""

import functools
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from echo_storage.layout import Layout, Usage, both_volumes, home_volume
from echo_storage.layout import owners as records
from echo_storage.layout.owners import SpaceName, session_key, session_name, spill_name, user_of
from echo_storage.layout.places import INDEXES, USERS
from echo_storage.records import check_format
from echo_storage.spaces import folders
from echo_storage.spaces.checkout.staging import MIRRORS, staging_volume
from echo_storage.spaces.keys import name_of
from echo_storage.spaces.sets.stored import SetKey
from echo_storage.state.database import Chat
from echo_storage.users import audit
from echo_storage.volume import Volume

_GROUPS_WITH_USERS = ("agent-", "personal-", "sets-")
# What a part of a space's folder counts as. The rest is bookkeeping, and goes with the folder.
_SPACE_PARTS = {folders.FILES: "files", folders.HISTORY: "history", folders.SETS: "drafts", folders.TEXT: "documents"}
COMPONENTS = (
    "spaces",
    *_SPACE_PARTS.values(),
    "indexes",
    "staging",
    "spill",
    "artifacts",
    "memory",
    "users",
    "database",
)


class Holding(NamedTuple):
    """A file or a folder that is wholly the user's."""

    component: str
    volume: Volume
    key: str

    def measure(self) -> Usage:
        entry = self.volume.stat(self.key)
        if entry is None:
            return Usage(0, 0)
        if entry.kind != "folder":
            return Usage(1, entry.size)
        return Usage(*self.volume.child(self.key).measure())


class Holdings:
    """What one user has. Each part is looked for when it is first asked for.

    With a bucket the disk is searched too: it has the mounts' data, and whatever was there before the move.
    """

    def __init__(self, layout: Layout, user: str, chats: list[Chat]) -> None:
        self.layout = layout
        self.user = user
        self.chats = chats
        self.folder = records.user_folder(user)
        # What was stored without a router goes by the chat's id alone, and only the database says whose that is.
        self.plain_chats = {chat.id for chat in chats if user_of(chat.id) is None}

    @functools.cached_property
    def recorded_spaces(self) -> dict[str, SpaceName]:
        """By group folder, the spaces that the user could write to."""
        record = records.read_record(records.users_volume(self.layout), self.folder)
        if record is None:
            return {}
        return {group: SpaceName(names["agent"], names["name"]) for group, names in record["spaces"].items()}

    @functools.cached_property
    def sessions(self) -> set[str]:
        """Their names. Version 0.1 left no marks, but its sessions may be in the database or the audit log."""
        keys = {session_key(chat, self.user) for chat in self.plain_chats}
        keys |= {session_key(chat, None) for chat in self.plain_chats} | self.plain_chats
        keys |= {chat.id for chat in self.chats} | audit.session_keys(self.layout, self.user)
        names = {session_name(key) for key in keys if key and user_of(key) in (None, self.user)}
        for volume in self._user_volumes():
            marks = volume.child(f"{self.folder}/{records.SESSIONS}").list()
            names.update(filter(records.SESSION_NAME.fullmatch, (mark.key.removesuffix(".v1") for mark in marks)))
        return names

    @functools.cached_property
    def own_spaces(self) -> list[Holding]:
        """The user's own folders in the spaces' folder. Those of change sets' logs are among them."""
        found = []
        for volume in self._space_volumes:
            for key in self._own_folders(volume):
                found.append(Holding("drafts" if folders.SETS_GROUP.match(key) else "spaces", volume, key))
        return found

    @functools.cached_property
    def sets_beside_shared(self) -> list[Holding]:
        """What the user's change sets keep beside the spaces that are not the user's."""
        found = []
        for volume in self._space_volumes:
            for group in _groups(volume):
                folder = f"{group}/{folders.SHARED}/{folders.SETS}"
                for entry in volume.child(folder).list():
                    key = SetKey.of_contents(entry.key)
                    if key and name_of(key.owner) == self.folder:
                        found.append(Holding("drafts", volume, f"{folder}/{entry.key}"))
        return found

    @functools.cached_property
    def derived(self) -> list[Holding]:
        """This host's indexes and staged copies of the user's spaces. Each key is a space's address."""
        volumes = {
            "indexes": home_volume(self.layout, self.layout.data_dir / INDEXES),
            "staging": staging_volume(self.layout).child(MIRRORS),
        }
        return [Holding(name, volume, key) for name, volume in volumes.items() for key in self._own_folders(volume)]

    @functools.cached_property
    def spill(self) -> list[Holding]:
        return self._existing("spill", self.layout.spill_dir, map(spill_name, self.sessions))

    @functools.cached_property
    def artifacts(self) -> list[Holding]:
        return self._existing("artifacts", self.layout.artifacts_dir, self.sessions)

    @functools.cached_property
    def memory(self) -> list[Holding]:
        found = self._existing("memory", self._users_dir, [f"{self.folder}/{records.MEMORY}"])
        indexes = home_volume(self.layout, self.layout.embeddings_dir)
        if indexes.stat(key := records.memory_index_folder(self.user)):
            found.append(Holding("indexes", indexes, key))
        return found

    @functools.cached_property
    def toolboxes(self) -> list[Holding]:
        keys = [f"{self.folder}/{records.TOOLBOXES}"]
        keys += [records.toolbox_key(session_key(chat, None)) for chat in self.plain_chats]
        return self._existing("users", self._users_dir, keys)

    @functools.cached_property
    def record(self) -> list[Holding]:
        """The user's folder among the users, with the marks through which the sessions are found."""
        return self._existing("users", self._users_dir, [self.folder])

    def usage(self) -> dict[str, Usage]:
        """By component, without the database. It has only those in which the user has something."""
        parts = [*self.sets_beside_shared, *self.derived, *self.spill, *self.artifacts, *self.memory, *self.toolboxes]
        parts += [each._replace(key=f"{each.key}/{records.RECORD}") for each in self.record]
        for space in self.own_spaces:
            if space.component == "drafts":
                parts.append(space)
            else:
                parts += [Holding(name, space.volume, f"{space.key}/{part}") for part, name in _SPACE_PARTS.items()]
        measured = defaultdict(list)
        for part in parts:
            measured[part.component].append(part.measure())
        measured["spaces"] = [usage for name in _SPACE_PARTS.values() for usage in measured[name]]
        totals = {name: _sum(measured[name]) for name in COMPONENTS}
        return {name: usage for name, usage in totals.items() if usage.files}

    @property
    def _users_dir(self) -> Path:
        return self.layout.data_dir / USERS

    def _user_volumes(self) -> list[Volume]:
        return both_volumes(self.layout, self._users_dir)

    @functools.cached_property
    def _space_volumes(self) -> list[Volume]:
        volumes = both_volumes(self.layout, self.layout.spaces_dir)
        for volume in volumes:
            check_format(volume, folders.FORMAT, create=False)
        return volumes

    def _own_folders(self, volume: Volume) -> list[str]:
        keys = (f"{group}/{self.folder}" for group in _groups(volume) if group.startswith(_GROUPS_WITH_USERS))
        return [key for key in keys if volume.stat(key)]

    def _existing(self, component: str, folder: Path, keys: Iterable[str]) -> list[Holding]:
        volumes = both_volumes(self.layout, folder)
        return [Holding(component, volume, key) for key in sorted(keys) for volume in volumes if volume.stat(key)]


def _groups(volume: Volume) -> list[str]:
    names = (entry.key for entry in volume.list() if entry.kind == "folder")
    return sorted(name for name in names if folders.GROUP.fullmatch(name) or folders.SETS_GROUP.fullmatch(name))


def _sum(usages: list[Usage]) -> Usage:
    return Usage(sum(usage.files for usage in usages), sum(usage.bytes for usage in usages))
