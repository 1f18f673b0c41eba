"""One user's records in the audit logs."""

import json
import re
from collections.abc import Callable, Container, Iterator

from echo_storage.errors import InvalidArgumentError
from echo_storage.layout import Layout, Usage, home_volume
from echo_storage.layout.owners import session_key, user_of
from echo_storage.layout.places import audit_file
from echo_storage.records import Record
from echo_storage.state.audit import parse_line, to_line
from echo_storage.state.audit_files import NAMES, rotated_files
from echo_storage.users.lines import lines_of, rewrite_lines
from echo_storage.volume import LocalVolume

# That a call was made stays on record. Any other field, also one of the host's own, may hold the user's words.
_KEPT_FIELDS = ("time", "session", "session_key", "agent", "user", "tool", "outcome", "seconds", "action", "scope")
_PLAIN_ID = re.compile(r"[\w.@-]+", re.ASCII)  # JSON has one usual spelling for it.


def records_of(layout: Layout, name: str, user: str, chats: Container[str] = ()) -> Iterator[Record]:
    """`chats` are the ids of the user's chats, for the records that name no user."""
    volume = home_volume(layout, layout.logs_dir)
    # Parsing is what takes the time, so a line that cannot be the user's is passed over.
    needed = user.encode() if not chats and _PLAIN_ID.fullmatch(user) else b""
    for key in reversed(list(_files(volume, name))):
        for line in lines_of(volume, key):
            record = parse_line(line, key) if needed in line else None
            if record and _is_theirs(record, user, chats):
                yield record


def session_keys(layout: Layout, user: str) -> set[str]:
    keys = set()
    for record in records_of(layout, "tool", user):
        key = record.get("session_key")
        chat = record.get("session")
        if key is None and isinstance(chat, str):  # Version 0.1 wrote only the chat's id.
            key = session_key(chat, user)
        if isinstance(key, str) and user_of(key) == user:
            keys.add(key)
    return keys


def erase_arguments(layout: Layout, user: str, chats: Container[str], *, dry_run: bool) -> Usage:
    """Returns how many records had something to erase, and their size."""
    volume = home_volume(layout, layout.logs_dir)
    signature = to_line({"user": user}).strip(b"{}")

    def without_arguments(line: bytes) -> bytes:
        record = parse_line(line, "The audit log")
        if record is None:  # A power cut has left a part of it.
            return b"" if signature in line else line
        if not _is_theirs(record, user, chats):
            return line
        kept = {field: record[field] for field in _KEPT_FIELDS if field in record}
        if kept.get("outcome") == InvalidArgumentError.code:  # The tool's name may be anything that the model typed.
            kept.pop("tool", None)
        if kept.keys() >= record.keys() - {"erased"}:
            return line
        return json.dumps({"version": 1, **kept, "erased": True}).encode() + b"\n"

    if not dry_run:
        _drop_unfinished_copies(volume, without_arguments)
    changed = [
        rewrite_lines(volume, key, without_arguments, dry_run=dry_run) for name in NAMES for key in _files(volume, name)
    ]
    return Usage(sum(each.files for each in changed), sum(each.bytes for each in changed))


def compressed_logs(layout: Layout) -> list[str]:
    """What logrotate has packed, and so cannot be changed."""
    names = (entry.key for entry in home_volume(layout, layout.logs_dir).list())
    return sorted(name for name in names if "_audit.jsonl" in name and name.endswith((".gz", ".bz2", ".xz", ".zst")))


def _drop_unfinished_copies(volume: LocalVolume, change: Callable[[bytes], bytes]) -> None:
    """Another user's erasure that was killed has left a copy of a log, with this user's records in it."""
    for leftover in volume.leftovers():
        if rewrite_lines(volume, leftover.key, change, dry_run=True).files:
            volume.erase(leftover.key)


def _files(volume: LocalVolume, name: str) -> Iterator[str]:
    """The newest first. The others are listed after the live one has been dealt with, so a rotation hides nothing."""
    key = audit_file(name)
    yield key
    yield from (entry.key for entry in reversed(rotated_files(volume, key)))
    by_logrotate = re.compile(re.escape(key) + r"[.-][0-9-]+")
    yield from sorted(
        entry.key for entry in volume.list() if entry.kind == "file" and by_logrotate.fullmatch(entry.key)
    )


def _is_theirs(record: Record, user: str, chats: Container[str]) -> bool:
    if record.get("user") is not None:
        return str(record["user"]) == user
    sessions = [session for session in (record.get("session_key"), record.get("session")) if isinstance(session, str)]
    return bool(sessions) and (user_of(sessions[0]) == user or sessions[-1] in chats)
