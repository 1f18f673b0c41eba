"""Who the users are, and which sessions are theirs. Every other name in storage is a hash, which does not say.

Each user has a folder in `data/users`, in the bucket if there is one. `docs/formats.md` shows what is in it.
"""

import contextlib
import json
import logging
import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from echo_storage.errors import CorruptError, NewerFormatError, NotFoundError, StorageError
from echo_storage.layout.places import USERS, Places
from echo_storage.layout.volumes import shared_volume
from echo_storage.names import digest, session_hash
from echo_storage.records import Record, checked, from_json, to_json
from echo_storage.units import DAY
from echo_storage.volume import OpenFile, Volume

log = logging.getLogger("echo_storage")

NOBODY = "shared"  # In place of a user's folder, for a session that has no user.

# In a user's folder.
RECORD = "user.json"
MEMORY = "memory.json"
SESSIONS = "sessions"
TOOLBOXES = "toolboxes"

SESSION_NAME = re.compile("[0-9a-f]{32}")
SESSION_MARK = re.compile(rf"(?P<owner>[0-9a-f]{{32}})/{SESSIONS}/(?P<session>[0-9a-f]{{32}})\.v1")
MARK_RENEWAL_SECONDS = DAY

_VERSION = 1
_FIELDS = {"user": str, "spaces": dict}
# How long a process believes that a record is there. Another process may erase it meanwhile.
_TRUSTED_SECONDS_ON_DISK = 1.0
_TRUSTED_SECONDS_IN_A_BUCKET = 60.0
_MAX_TRUSTED = 10_000


class SpaceName(NamedTuple):
    """What a space that the user could write to was called, and by which agent."""

    agent: str
    name: str


class _Recording(NamedTuple):
    home: Path
    url: str | None
    user: str
    groups: tuple[str, ...]


_trusted_until: dict[_Recording, float] = {}


def users_volume(places: Places) -> Volume:
    return shared_volume(places, places.data_dir / USERS)


def user_folder(user: str | None) -> str:
    return NOBODY if user is None else digest(user)


def session_key(chat: str, user: str | None) -> str:
    """Two users may have chats of one id. An id that looks qualified is qualified too, so none can pass for another."""
    if user is None and not chat.startswith("["):
        return chat
    return json.dumps([user, chat])


def user_of(session: str) -> str | None:
    """The user whom a session's key names, if `session_key` made it."""
    if not session.startswith('["'):
        return None
    with contextlib.suppress(ValueError, RecursionError):
        match json.loads(session):
            case [str(user), str(chat)] if user and session_key(chat, user) == session:
                return user
    return None


def session_name(session: str) -> str:
    """What stands for a session in its mark, and names its folder of artifacts."""
    return session_hash(session)[:32]


def spill_name(name: str) -> str:
    """The folder of spill that goes with a `session_name`."""
    return f"session-{name[:12]}"


def toolbox_key(session: str) -> str:
    return f"{user_folder(user_of(session))}/{TOOLBOXES}/{session_name(session)}.json"


def memory_index_folder(user: str) -> str:
    """Where the indexes of a user's memories are, in `embeddings_dir`."""
    return f"{USERS}/{user_folder(user)}"


def record_user(places: Places, user: str, spaces: Mapping[str, SpaceName] | None = None) -> None:
    """Note that a user exists, with the names of their spaces by group folder. It is cheap to repeat.

    A failure is only logged: a delete must work on a full disk, and erasure finds a user's data without the record.
    """
    spaces = spaces or {}
    url = places.config.storage.url
    recording = _Recording(places.home, url, user, tuple(spaces))
    now = time.monotonic()
    if now < _trusted_until.get(recording, 0):
        return
    try:
        _store_record(users_volume(places), user, spaces)
    except StorageError as error:
        log.warning("A user was not recorded, and is not listed until their next write: %s", error)
        return
    if len(_trusted_until) >= _MAX_TRUSTED:
        _trusted_until.clear()
    _trusted_until[recording] = now + (_TRUSTED_SECONDS_IN_A_BUCKET if url else _TRUSTED_SECONDS_ON_DISK)


def distrust_records() -> None:
    """After an erasure, so that this process records a user who comes back."""
    _trusted_until.clear()


def record_session(places: Places, session: str) -> None:
    """Note whose a session is, before anything is stored under its hash. One that names no user costs nothing."""
    name = session_name(session)
    user = user_of(session)
    if user is None:
        return
    record_user(places, user)
    volume = users_volume(places)
    key = f"{user_folder(user)}/{SESSIONS}/{name}.v1"
    mark = volume.stat(key)
    if mark is None or mark.modified < time.time() - MARK_RENEWAL_SECONDS:
        volume.put(key, b"")


def session_owners(places: Places) -> Iterator[tuple[str, str]]:
    """Each recorded session's name, with its user's folder. It takes one listing, and reads no file."""
    for entry in users_volume(places).scan(enter=lambda folder: True, on_error=lambda key, error: None):
        if mark := SESSION_MARK.fullmatch(entry.key):
            yield mark["session"], mark["owner"]


def read_record(volume: Volume, folder: str) -> Record | None:
    """None if there is none, or it is damaged. The user's next write then makes it anew."""
    key = f"{folder}/{RECORD}"
    try:
        return _parse_record(volume.read(key), volume.show(key))
    except NotFoundError:
        return None


def _parse_record(data: bytes, name: str) -> Record | None:
    try:
        return checked(from_json(data, name), name, _VERSION, _FIELDS)
    except NewerFormatError:
        raise
    except CorruptError:
        log.warning("%s is damaged, so its user is not listed until their next write.", name)
        return None


def _store_record(volume: Volume, user: str, spaces: Mapping[str, SpaceName]) -> None:
    folder = user_folder(user)
    key = f"{folder}/{RECORD}"
    known = read_record(volume, folder)
    if known and spaces.keys() <= known["spaces"].keys():
        return

    def with_spaces(old: OpenFile | None) -> bytes:
        record = _parse_record(old.read(), volume.show(key)) if old else None
        if record is None:
            record = {"version": _VERSION, "user": user, "spaces": {}}
        record["spaces"] |= {group: space._asdict() for group, space in spaces.items()}
        return to_json(record, "The user")

    volume.update(key, with_spaces)
