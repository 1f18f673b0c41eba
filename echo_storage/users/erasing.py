"""Erasing a user. What tells where something is goes after that thing, so that a second run finds all that is left."""

import contextlib
import re
from collections.abc import Mapping

import attrs

from echo_storage.display import Shown, Table
from echo_storage.errors import ConflictError, CorruptError, NewerFormatError
from echo_storage.layout import Layout, Usage, both_volumes, home_volume, shared_volume
from echo_storage.layout.owners import distrust_records, spill_name
from echo_storage.layout.places import COPIED
from echo_storage.progress import Advance
from echo_storage.spaces import folders
from echo_storage.spaces.checkout.cleaning import erase_staged
from echo_storage.spaces.indexing.cleaning import erase_indexes
from echo_storage.spaces.sets.reopening import reopen
from echo_storage.spaces.sets.stored import SET_ID, SetKey, StoredSet
from echo_storage.units import human_size
from echo_storage.users import audit, checkpoints
from echo_storage.users.chats import UserChats
from echo_storage.users.holdings import Holding, Holdings
from echo_storage.users.lines import rewrite_lines

_TRIES = 3  # For a folder that is written to while it is erased.
_HASHED_NAME = re.compile(rb"session-[0-9a-f]{12}|[0-9a-f]{32}")

# The components of `Layout.usage` that erasure leaves alone.
WITHOUT_OWNER = ("knowledge", "cache", "skills", "plugins", "workspace")

_ALWAYS_KEPT = {
    "shared spaces": "What the user wrote in a shared space or a mounted folder stays with its history.",
    "audit": "The audit logs still say which tools the user's id called, when, and in which chat.",
    "stores without an owner": (
        "Nothing says whose words are in the shared memories, the knowledge base, caches, traces, skills, plugins, "
        "scheduled jobs and a workspace's files, or in chats, spill and artifacts that were stored without a user."
    ),
    "backups": "Backups and exports keep what they held when they were made.",
}


@attrs.frozen
class Erasure(Shown):
    """What `Users.erase` took, or in a dry run would take, and what may remain.

    Attributes:
        erased: By component, as in `Users.usage`, what went. `audit` counts records, and `checkpoints` those dropped.
            It is empty if nothing of the user's was found.
        kept: By place, a sentence that says why something of the user's may still be there.
    """

    erased: Mapping[str, Usage]
    kept: Mapping[str, str]

    def _table(self) -> Table:
        rows = [(component, usage.files, human_size(usage.bytes)) for component, usage in self.erased.items()]
        notes = [f"Kept, {place}: {reason}" for place, reason in self.kept.items()]
        return Table(("Component", "Items", "Size"), rows, notes)


def erase(
    holdings: Holdings, database: UserChats | None, *, drop_checkpoints: bool, dry_run: bool, advance: Advance
) -> Erasure:
    layout = holdings.layout
    erased = holdings.usage()
    if database and holdings.chats:
        erased["database"] = database.measure(holdings.chats)
    if not dry_run:
        _erase_files(holdings, advance)
    erased["audit"] = audit.erase_arguments(layout, holdings.user, holdings.plain_chats, dry_run=dry_run)
    if database and not dry_run:
        database.erase(holdings.chats)
    if drop_checkpoints:  # After the database, so that a checkpoint which is taken meanwhile does no harm.
        erased["checkpoints"] = checkpoints.drop_with_the_database(layout, dry_run=dry_run)
    if not dry_run:
        _remove_all(holdings.record, advance)
        distrust_records()
    erased = {component: usage for component, usage in erased.items() if usage.files}
    kept = _kept(layout, has_database=database is not None) if erased else {}
    if not drop_checkpoints and (ids := checkpoints.holding_the_database(layout)):
        kept["checkpoints"] = f"The database is in {len(ids):,} of the checkpoints, with its chats as they were then."
    return Erasure(erased, kept)


def _erase_files(holdings: Holdings, advance: Advance) -> None:
    layout = holdings.layout
    _roll_back_unfinished_jobs(holdings)
    _remove_all([*holdings.spill, *holdings.artifacts, *holdings.toolboxes, *holdings.memory], advance)
    _remove_all([*holdings.sets_beside_shared, *holdings.own_spaces], advance)
    for address in {each.key for each in [*holdings.own_spaces, *holdings.derived]}:
        erase_staged(layout, address)
        erase_indexes(layout, address)
    for address in _shared_spaces(holdings):
        # A document of one of the user's drafts may have been read there, and nothing says which text is whose.
        for volume in both_volumes(layout, layout.spaces_dir):
            _remove(Holding("documents", volume, f"{address}/{folders.TEXT}"))
        erase_indexes(layout, address)
    _forget_copies(holdings)


def _shared_spaces(holdings: Holdings) -> set[str]:
    """The addresses of those in which the user may have had a draft."""
    groups = {each.key.partition("/")[0] for each in holdings.sets_beside_shared} | holdings.recorded_spaces.keys()
    return {f"{group}/{folders.SHARED}" for group in groups if folders.GROUP.fullmatch(group)}


def _roll_back_unfinished_jobs(holdings: Holdings) -> None:
    """Without its log, a commit that was killed would stay half made in a shared space."""
    for logs in holdings.own_spaces:
        if logs.component != "drafts":
            continue
        for entry in logs.volume.child(logs.key).list():
            if not SET_ID.fullmatch(entry.key):
                continue
            stored = StoredSet(holdings.layout, SetKey(logs.key, entry.key))
            try:
                if stored.current().pending is not None:
                    reopen(stored).recover()
            except NewerFormatError:
                raise
            except CorruptError:  # Nothing can be taken back by a damaged log.
                continue


def _remove_all(holdings: list[Holding], advance: Advance) -> None:
    for holding in holdings:
        _remove(holding)
        advance(1)


def _remove(holding: Holding) -> None:
    volume = holding.volume
    for _ in range(_TRIES):
        with contextlib.suppress(ConflictError):
            entry = volume.stat(holding.key)
            if entry and entry.kind == "folder":  # Only the folder's own removal has to be synced.
                volume.child(holding.key, durable=False).erase()
            volume.erase(holding.key)
            return
    raise ConflictError("Something keeps writing for this user. End their sessions.")


def _forget_copies(holdings: Holdings) -> None:
    """The ledger of `copy_to_bucket` has the path of each file that it copied."""
    names = {name.encode() for name in (holdings.folder, *holdings.sessions, *map(spill_name, holdings.sessions))}
    volume = home_volume(holdings.layout, holdings.layout.data_dir / COPIED)

    def unless_theirs(line: bytes) -> bytes:
        return line if names.isdisjoint(_HASHED_NAME.findall(line)) else b""

    for ledger in volume.list():
        rewrite_lines(volume, ledger.key, unless_theirs, dry_run=False)


def _kept(layout: Layout, *, has_database: bool) -> dict[str, str]:
    kept = dict(_ALWAYS_KEPT)
    if layout.config.storage.url:
        kept["other hosts"] = (
            "Each host has its own database, logs, indexes and staged copies. Erase the user there too."
        )
    if layout.database_file.exists() and not has_database:
        kept["database"] = f"{layout.database_file.name} is not this library's, so it was left as it is."
    if compressed := audit.compressed_logs(layout):
        kept["compressed logs"] = f"These cannot be changed: {', '.join(compressed)}."
    if shared_volume(layout, layout.spaces_dir).keeps_old_versions():
        kept["versioned bucket"] = "The bucket keeps old versions of objects. Expire them with a lifecycle rule."
    return kept
