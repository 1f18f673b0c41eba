"""The backup's folder: telling that it is ours, and putting a newly built home in the old one's place."""

import contextlib
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from echo_storage.backups.exchange import exchange
from echo_storage.backups.ledger import Ledger
from echo_storage.backups.mirror import Mirror, sync_folder
from echo_storage.errors import BusyError, ConfigError, ConflictError, NotFoundError
from echo_storage.layout import Layout, home_volume
from echo_storage.layout.places import CACHE, CONFIG_FILE, CREDENTIALS_FILE, CREDENTIALS_KEY_FILE
from echo_storage.progress import Advance
from echo_storage.records import Record, checked, from_json, to_json
from echo_storage.volume import LocalVolume
from echo_storage.volume.descriptors import SIDE_FILES
from echo_storage.volume.real_names import as_listed, is_inside, real_path

BOOKKEEPING = ".backup"
_RECORD = f"{BOOKKEEPING}/backup.json"
_LOCK = f"{BOOKKEEPING}/lock"
_NEXT = f"{BOOKKEEPING}/next"
_OLD = f"{BOOKKEEPING}/old"
_SCRATCH = f"{BOOKKEEPING}/scratch"
_LEDGER = f"{BOOKKEEPING}/files.v1.jsonl"
_NEXT_LEDGER = f"{BOOKKEEPING}/next.v1.jsonl"
_SWITCHING_LEDGER = f"{BOOKKEEPING}/switching.v1.jsonl"

_VERSION = 1
_FIELDS = {"home": str, "finished": str | None, "names": list}
_OF_AN_EMPTY_FOLDER = {BOOKKEEPING, "lost+found", ".DS_Store"}
_MADE_BY_OPENING = {"data", CACHE, CREDENTIALS_FILE, CREDENTIALS_KEY_FILE}

# No release takes this for a setting, so none opens the folder, and its error quotes the sentence.
_UNFINISHED = b"""\
# This folder is not a whole backup yet, and this file keeps it from being opened as one.
spaces:
  max_file_mb: This backup was cut short. Run the backup again to finish it.
"""


class Destination:
    """The folder, while one run holds its lock."""

    def __init__(self, volume: LocalVolume, record: Record) -> None:
        self._volume = volume
        self._record = record

    def begin(self, advance: Advance) -> Mirror:
        """The home to build, with whatever an interrupted run has left in it."""
        volume = self._volume
        if not volume.has_file(_RECORD):
            volume.put(CONFIG_FILE, _UNFINISHED)
            self._save_record()
        if _is_marked_unfinished(volume):  # A switch may have been cut short between two renames.
            for name in self._names_in(_OLD) - self._names_in(""):
                volume.move(f"{_OLD}/{name}", name)
        self._discard(_OLD)
        self._discard(_SCRATCH)
        return Mirror(
            new=Ledger(volume.child(_NEXT), volume, _NEXT_LEDGER),
            previous=Ledger(volume, volume, _LEDGER),
            scratch=volume.child(_SCRATCH, durable=False),
            advance=advance,
        )

    def switch(self) -> None:
        """Each entry at the top is replaced as a whole. All the stores whose files belong together are in one."""
        volume = self._volume
        names = self._names_in(_NEXT)
        ours = {*self._record["names"], *names, *_MADE_BY_OPENING}
        self._save_record(names=sorted(ours))
        # Until the switch has ended, neither ledger is true of either place.
        volume.erase(_LEDGER)
        volume.move(_NEXT_LEDGER, _SWITCHING_LEDGER, overwrite=True)
        side_files = {name + ending for name in ours for ending in SIDE_FILES}
        for name in (self._names_in("") - names) & (ours | side_files):
            volume.move(name, f"{_OLD}/{name}")
        for name in sorted(names - {CONFIG_FILE}):
            self._replace(name)
        sync_folder(volume, "")
        sync_folder(volume, _NEXT)
        volume.move(f"{_NEXT}/{CONFIG_FILE}", CONFIG_FILE, overwrite=True)
        volume.move(_SWITCHING_LEDGER, _LEDGER)
        self._save_record(names=sorted(names), finished=datetime.now(UTC).isoformat())
        for folder in (_NEXT, _OLD, _SCRATCH):
            self._discard(folder)

    def _replace(self, name: str) -> None:
        volume = self._volume
        new = f"{_NEXT}/{name}"
        if volume.stat(name) is not None:
            if exchange(Path(volume.address(new)), Path(volume.address(name))):
                return
            volume.put(CONFIG_FILE, _UNFINISHED)  # For a moment, the folder lacks this entry.
            volume.move(name, f"{_OLD}/{name}")
        volume.move(new, name)

    def _names_in(self, folder: str) -> set[str]:
        return {entry.key for entry in self._volume.child(folder).list()}

    def _discard(self, folder: str) -> None:
        self._volume.child("", durable=False).erase(folder)

    def _save_record(self, **changes: object) -> None:
        self._record |= changes
        self._volume.put(_RECORD, to_json(self._record, "The backup's record", indent=1))


@contextlib.contextmanager
def open_destination(layout: Layout, folder: Path) -> Iterator[Destination]:
    _check_apart(layout, folder)
    volume = home_volume(layout, folder, str(folder))
    _own_record(layout, volume)  # Before the lock, which would leave a trace in a foreign folder.
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(volume.lock(_LOCK, timeout=0))
        except BusyError:
            raise BusyError(f"Another backup is writing to {folder}. Try again when it has ended.") from None
        yield Destination(volume, _own_record(layout, volume))


def _check_apart(layout: Layout, folder: Path) -> None:
    stores = (layout.spaces_dir, layout.spill_dir, layout.artifacts_dir, layout.checkpoints_dir, layout.database_file)
    for place in (layout.home, layout.data_dir, *stores):
        if is_inside(folder, place) or is_inside(place, folder):
            raise ConfigError(f"A backup's folder must be apart from the home, and {folder} is not. Choose another.")


def _own_record(layout: Layout, volume: LocalVolume) -> Record:
    """The folder's record, or a new one if it is empty. Any other folder is refused."""
    home = str(real_path(layout.home))
    names = {entry.key for entry in volume.list()}
    if not volume.has_file(_RECORD):
        if _is_marked_unfinished(volume):
            names.discard(CONFIG_FILE)
        if names - _OF_AN_EMPTY_FOLDER:
            raise ConflictError(f"{volume.label} is not empty, and is not a backup. Choose a new or empty folder.")
        return {"version": _VERSION, "home": home, "finished": None, "names": []}
    name = volume.show(_RECORD)
    record = checked(from_json(volume.read(_RECORD), name), name, _VERSION, _FIELDS)
    if as_listed(record["home"]) != home:
        raise ConflictError(f"{volume.label} is a backup of another home, {record['home']}. Choose another folder.")
    holds_data = any(entry != CONFIG_FILE for entry in record["names"])
    if holds_data and _is_lost(layout):
        raise NotFoundError(f"The home {layout.home} is missing or empty, so its backup is left as it is.")
    return record


def _is_marked_unfinished(volume: LocalVolume) -> bool:
    return volume.has_file(CONFIG_FILE) and volume.read(CONFIG_FILE, size=len(_UNFINISHED) + 1) == _UNFINISHED


def _is_lost(layout: Layout) -> bool:
    """Its disk may not be mounted. With a bucket, a home need hold nothing."""
    return layout.config.storage.url is None and not home_volume(layout, layout.home).list()
