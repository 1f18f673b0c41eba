"""Copying a local home's spaces, spill and artifacts into its bucket."""

import contextlib
import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import attrs

from echo_storage.artifacts.manifest import MANIFEST
from echo_storage.errors import ConfigError, ConflictError, InvalidPathError, NotFoundError
from echo_storage.layout import Layout, home_volume, shared_volume
from echo_storage.names import digest
from echo_storage.progress import progress_bar
from echo_storage.volume import Entry, OpenFile, Volume, blocks
from echo_storage.volume.streams import sha256_of

# Mounts stay on this disk, and the rest is counted or converted again.
_STAYS = re.compile(r"mount-[0-9a-f]{32}|[^/]+/[^/]+/(quota|text)")
_USERS_FOLDER = re.compile(r"([^/]+/[^/]+/files)/(.+)", re.DOTALL)
_AT_ONCE, _BATCH = 8, 1000


@attrs.frozen
class CopyReport:
    """How many files a run copied and found copied before, and by key why others were `kept` out."""

    copied: int
    unchanged: int
    kept: dict[str, str]


def copy_to_bucket(layout: Layout, *, progress: bool = False) -> CopyReport:
    """Copy what is new or changed since the last run. What has changed in the bucket is never replaced."""
    if layout.config.storage.url is None:
        raise ConfigError("There is no bucket to copy to. Set storage.url.")
    ledger, counts, kept = _Ledger(layout), [0, 0], {}
    work = [
        (local, shared_volume(layout, folder), entry)
        for folder in (layout.spaces_dir, layout.spill_dir, layout.artifacts_dir)
        for local in [home_volume(layout, folder)]
        for entry in _entries(local, folder == layout.spaces_dir)
    ]

    def copy(job: tuple[Volume, Volume, Entry]) -> bool | None:
        try:
            return _copy(*job, ledger)
        except NotFoundError:  # It was swept meanwhile.
            return None
        except (ConflictError, InvalidPathError) as error:
            kept[job[0].show(job[2].key)] = str(error)
            return None

    with progress_bar(progress, "Copying", "files", len(work)) as advance, ThreadPoolExecutor(_AT_ONCE) as pool:
        # An artifact's manifest goes after what it describes.
        for manifests in (False, True):
            jobs = [job for job in work if job[2].key.endswith(MANIFEST) == manifests]
            for start in range(0, len(jobs), _BATCH):
                for outcome in pool.map(copy, jobs[start : start + _BATCH]):
                    counts[not outcome] += outcome is not None
                    advance(1)
    return CopyReport(counts[0], counts[1], kept)


class _Ledger:
    """The hash of each file as it was copied, so that a later run does not bring back what was deleted since."""

    def __init__(self, layout: Layout) -> None:
        storage = layout.config.storage
        self._volume = home_volume(layout, layout.data_dir).child("copied")
        self._key = digest(str(storage.url), str(storage.options.get("endpoint"))) + ".v1.jsonl"
        self.hashes: dict[str, str] = {}
        with contextlib.suppress(NotFoundError), self._volume.open(self._key) as stream:
            for line in stream:
                with contextlib.suppress(ValueError, TypeError):
                    self.hashes.update([json.loads(line)])

    def note(self, name: str, sha256: str) -> None:
        self._volume.append_line(self._key, json.dumps([name, sha256]).encode())


def _entries(local: Volume, spaces: bool) -> Iterator[Entry]:
    for node in local.walk(select=lambda _, nodes: [n for n in nodes if not (spaces and _STAYS.fullmatch(n.key))]):
        if node.kind == "file" or (spaces and node.kind == "folder" and _USERS_FOLDER.fullmatch(node.key)):
            yield Entry(node.key, node.kind, 0, 0)


def _check_artifact(local: Volume, bucket: Volume, folder: str, ledger: _Ledger) -> None:
    """An artifact's files belong together, so one that has gone its own way in the bucket gets no more."""
    if local.show(manifest := f"{folder}/{MANIFEST}") in ledger.hashes and not bucket.tree:
        keys = [each.key for each in bucket.list(folder)] if bucket.has_file(manifest) else []
        if not keys or not all(local.show(key) in ledger.hashes or local.has_file(key) for key in keys):
            raise ConflictError("Its artifact has been written or deleted in the bucket.")


def _copy(local: Volume, bucket: Volume, entry: Entry, ledger: _Ledger) -> bool | None:
    """Whether a file had to be copied."""
    before, key = ledger.hashes.get(name := local.show(entry.key)), entry.key
    if found := _USERS_FOLDER.fullmatch(key):
        bucket, key = bucket.child(found[1], tree=True), found[2]
    if entry.kind == "folder":
        if before != "":
            bucket.mkdir(key)
            ledger.note(name, "")
        return None
    with local.open(entry.key) as stream:
        if (sha256 := sha256_of(stream)) == before:
            return False

        _check_artifact(local, bucket, entry.key.rpartition("/")[0], ledger)

        def change(held: OpenFile | None) -> Iterator[bytes] | None:
            with held.open() if held else contextlib.nullcontext() as theirs:
                there = theirs and sha256_of(theirs)
            if there not in (before, sha256):
                raise ConflictError("It has been written or deleted in the bucket.")
            stream.seek(0)
            return None if there == sha256 else blocks(stream)

        written = bucket.update(key, change)
    ledger.note(name, sha256)
    return written is not None
