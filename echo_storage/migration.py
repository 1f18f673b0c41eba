"""Copying a local home's spaces, spill, artifacts and users' records into its bucket."""

import contextlib
import enum
import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import attrs

from echo_storage.artifacts.manifest import MANIFEST
from echo_storage.errors import ConfigError, ConflictError, InvalidPathError, NotFoundError
from echo_storage.layout import Layout, home_volume, shared_volume
from echo_storage.layout.places import COPIED, USERS
from echo_storage.names import digest
from echo_storage.progress import progress_bar
from echo_storage.spaces.folders import CLOCK, FILES, QUOTA, TEXT
from echo_storage.volume import Node, OpenFile, Volume, blocks
from echo_storage.volume.streams import sha256_of

# Mounts stay on this disk, and the rest is counted or converted again.
_STAYS_ON_DISK = re.compile(rf"mount-[0-9a-f]{{32}}|[^/]+/[^/]+/({QUOTA}|{TEXT}|{re.escape(CLOCK)})")
_USERS_PATH = re.compile(rf"(?P<tree>[^/]+/[^/]+/{FILES})/(?P<path>.+)", re.DOTALL)
_THREADS = 8
_BATCH_SIZE = 1000  # The pool holds a future for each item of a batch.
_NO_CONTENT = ""  # A folder's hash in the ledger.


@attrs.frozen
class CopyReport:
    """What one run of `copy_to_bucket` or `backup` did.

    Attributes:
        copied: The number of files that it wrote to the bucket or the backup.
        unchanged: The number of files that needed no copying.
        kept: Each file that was kept out, or that needs your attention, by its path, with the reason.
    """

    copied: int
    unchanged: int
    kept: dict[str, str]


class _Item(NamedTuple):
    """A file to copy, or a folder that a user made."""

    local: Volume
    bucket: Volume
    key: str
    is_folder: bool = False

    @property
    def name(self) -> str:
        return self.local.show(self.key)

    def destination(self) -> tuple[Volume, str]:
        """A volume and a key in it. What users have named goes to a volume that keeps their folders."""
        if found := _USERS_PATH.fullmatch(self.key):
            return self.bucket.child(found["tree"], tree=True), found["path"]
        return self.bucket, self.key


class _Outcome(enum.Enum):
    COPIED = enum.auto()
    UNCHANGED = enum.auto()
    NOT_COUNTED = enum.auto()


class _Ledger:
    """The hash of each file as it was copied, so that a later run does not bring back what was deleted since."""

    def __init__(self, layout: Layout) -> None:
        storage = layout.config.storage
        self._volume = home_volume(layout, layout.data_dir).child(COPIED)
        self._key = digest(str(storage.url), str(storage.options.get("endpoint"))) + ".v1.jsonl"
        self.hashes: dict[str, str] = {}  # As earlier runs left them.
        with contextlib.suppress(NotFoundError), self._volume.open(self._key) as stream:
            for line in stream:
                with contextlib.suppress(ValueError, TypeError):  # A crash may have cut a line short.
                    name, sha256 = json.loads(line)
                    self.hashes[name] = sha256

    def note(self, name: str, sha256: str) -> None:
        self._volume.append_line(self._key, json.dumps([name, sha256]).encode())


def copy_to_bucket(layout: Layout, *, progress: bool = False) -> CopyReport:
    """Copy the spaces, spill, artifacts and users' records of a local home into the bucket that its settings name.

    It can be run again, and then copies what is new or changed. It deletes nothing from the disk, and never
    replaces what has been written or deleted in the bucket.

    Args:
        layout: The home, with `storage.url` set.
        progress: Whether to show a progress bar.

    Returns:
        How many files were copied, and which were kept out and why.

    Raises:
        ConfigError: `storage.url` is not set.
        AccessDeniedError: The bucket refuses the credentials.
        BackendError: The disk or the bucket failed. What was copied so far stays, and another run goes on from it.
    """
    if layout.config.storage.url is None:
        raise ConfigError("There is no bucket to copy to. Set storage.url.")
    ledger = _Ledger(layout)
    items = list(_items(layout))
    outcomes: Counter[_Outcome] = Counter()
    kept: dict[str, str] = {}

    def copy(item: _Item) -> _Outcome:
        try:
            return _copy_folder(item, ledger) if item.is_folder else _copy_file(item, ledger)
        except NotFoundError:  # It was swept meanwhile.
            return _Outcome.NOT_COUNTED
        except (ConflictError, InvalidPathError) as error:
            kept[item.name] = str(error)
            return _Outcome.NOT_COUNTED

    with progress_bar(progress, "Copying", "files", len(items)) as advance, ThreadPoolExecutor(_THREADS) as pool:
        for batch in _batches(items):
            for outcome in pool.map(copy, batch):
                outcomes[outcome] += 1
                advance(1)
    return CopyReport(copied=outcomes[_Outcome.COPIED], unchanged=outcomes[_Outcome.UNCHANGED], kept=kept)


def _items(layout: Layout) -> Iterator[_Item]:
    local = home_volume(layout, layout.spaces_dir)
    bucket = shared_volume(layout, layout.spaces_dir)
    for node in local.walk(select=_without_what_stays):
        if node.kind == "file":
            yield _Item(local, bucket, node.key)
        elif node.kind == "folder" and _USERS_PATH.fullmatch(node.key):
            yield _Item(local, bucket, node.key, is_folder=True)

    for folder in (layout.spill_dir, layout.artifacts_dir, layout.data_dir / USERS):
        local = home_volume(layout, folder)
        bucket = shared_volume(layout, folder)
        for node in local.walk():
            if node.kind == "file":
                yield _Item(local, bucket, node.key)


def _without_what_stays(folder: str, nodes: list[Node]) -> list[Node]:
    return [node for node in nodes if not _STAYS_ON_DISK.fullmatch(node.key)]


def _batches(items: list[_Item]) -> Iterator[list[_Item]]:
    """An artifact's manifest comes in a later batch than what it describes."""
    manifests = [item for item in items if item.key.endswith(MANIFEST)]
    others = [item for item in items if not item.key.endswith(MANIFEST)]
    for group in (others, manifests):
        for start in range(0, len(group), _BATCH_SIZE):
            yield group[start : start + _BATCH_SIZE]


def _copy_folder(item: _Item, ledger: _Ledger) -> _Outcome:
    if ledger.hashes.get(item.name) != _NO_CONTENT:
        bucket, key = item.destination()
        bucket.mkdir(key)
        ledger.note(item.name, _NO_CONTENT)
    return _Outcome.NOT_COUNTED


def _copy_file(item: _Item, ledger: _Ledger) -> _Outcome:
    last_copied = ledger.hashes.get(item.name)
    bucket, key = item.destination()
    with item.local.open(item.key) as stream:
        on_disk = sha256_of(stream)
        if on_disk == last_copied:
            return _Outcome.UNCHANGED
        if not bucket.tree:
            _check_artifact(item, ledger)

        def replace(old: OpenFile | None) -> Iterator[bytes] | None:
            in_bucket = _hash_of(old)
            if in_bucket == on_disk:
                return None
            if in_bucket != last_copied:
                raise ConflictError("It has been written or deleted in the bucket.")
            stream.seek(0)
            return blocks(stream)

        written = bucket.update(key, replace)
    ledger.note(item.name, on_disk)
    return _Outcome.UNCHANGED if written is None else _Outcome.COPIED


def _hash_of(file: OpenFile | None) -> str | None:
    if file is None:
        return None
    with file.open() as stream:
        return sha256_of(stream)


def _check_artifact(item: _Item, ledger: _Ledger) -> None:
    """An artifact's files belong together, so one that has gone its own way in the bucket gets no more."""
    folder = posixpath.dirname(item.key)
    manifest = f"{folder}/{MANIFEST}"
    if item.local.show(manifest) not in ledger.hashes:
        return

    def came_from_here(key: str) -> bool:
        return item.local.show(key) in ledger.hashes or item.local.has_file(key)

    keys = [entry.key for entry in item.bucket.list(folder)] if item.bucket.has_file(manifest) else []
    if not keys or not all(map(came_from_here, keys)):
        raise ConflictError("Its artifact has been written or deleted in the bucket.")
