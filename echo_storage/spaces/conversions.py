"""The text of one owner's documents, kept by content, beside the space and out of its sight."""

import contextlib
import hashlib
import os
import re
import threading
from collections.abc import Iterator
from typing import IO

from echo_storage.errors import BusyError, NotFoundError, StorageError
from echo_storage.retention import Candidate, evict
from echo_storage.spaces.keys import name_of
from echo_storage.text.documents import Refusal, converting
from echo_storage.text.documents.converted import is_whole
from echo_storage.text.documents.formats import READER_VERSION, SOURCES, Format
from echo_storage.volume import Data, Volume, blocks

# Keys start with the readers' version. Results of another are not read, only swept, so releases that share a home
# each keep their own.
KEY = re.compile(r"[0-9]+-[0-9a-f]{64}\.(text|tables|refused|limit)")

# By process id and content. A forked child must not wait for a thread that it does not have.
_thread_locks: dict[tuple[int, str], threading.Lock] = {}


class Conversions:
    """A cache in front of the converter. `max_bytes` caps what it keeps in `volume`."""

    def __init__(self, volume: Volume, max_bytes: float) -> None:
        self._volume = volume
        self._max_bytes = max_bytes

    def open(self, stream: IO[bytes], kind: Format, name: str, sha256: str, *, ocr: bool = False) -> IO[bytes]:
        """A document's text. Of several readers that ask at once, one converts and the others wait for its result."""
        digest = sha256
        if ocr:
            digest = _variant("ocr", sha256)
        elif kind in SOURCES:  # Only its name makes it one.
            digest = _variant(kind.reader, sha256)
        try:
            if text := self._recall(kind, digest):
                return text
            with _among_threads(digest, name), self._among_processes(digest, name):
                return self._recall(kind, digest) or self._convert(stream, kind, name, digest, ocr)
        except Refusal as refusal:
            raise refusal.error(name) from None

    def recognised(self, sha256: str) -> IO[bytes] | None:
        """A document's text with OCR, if that has been made."""
        return self._whole_text(_variant("ocr", sha256))

    def recall(self, digest: str, ending: str) -> IO[bytes] | None:
        """What another job of the converter has kept here, if it is still there."""
        with contextlib.suppress(StorageError):
            return self._volume.open(_key(digest, ending))
        return None

    def keep(self, digest: str, ending: str, data: Data) -> None:
        """Keep what another job made of a document, under the same cap. `KEY` must know its ending."""
        self._keep(_key(digest, ending), data)

    def erase(self) -> None:
        self._volume.erase()

    def _recall(self, kind: Format, digest: str) -> IO[bytes] | None:
        """The text that was kept, if any. Raises the refusal that was kept."""
        if text := self._whole_text(digest):
            return text
        for limit in (False, True):
            try:
                reason = self._volume.read(_refusal_key(kind, digest, limit=limit))
            except StorageError:
                continue
            raise Refusal(reason.decode(errors="replace"), limit=limit)
        return None

    def _whole_text(self, digest: str) -> IO[bytes] | None:
        """A text that has lost its end, as in an interrupted copy of the home, is dropped and so made again."""
        text = self.recall(digest, "text")
        if text is None or is_whole(text):
            return text
        text.close()
        with contextlib.suppress(StorageError):
            self._volume.delete(_key(digest, "text"))
        return None

    def _convert(self, stream: IO[bytes], kind: Format, name: str, digest: str, ocr: bool) -> IO[bytes]:
        try:
            text = converting.convert(stream, kind, name, ocr=ocr)
        except Refusal as refusal:  # Kept too, so that every search does not try again.
            self._keep(_refusal_key(kind, digest, limit=refusal.limit), refusal.reason.encode())
            raise
        text.seek(0)
        self._keep(_key(digest, "text"), blocks(text))
        return text

    def _keep(self, key: str, data: Data) -> None:
        with contextlib.suppress(StorageError):  # A full or read-only disk must not stop a read.
            self._volume.put(key, data, if_absent=True)
            kept = [each._replace(spared=each.key == key) for each in candidates(self._volume, "")]
            evict(kept, lambda each: self._volume.delete(each.key), dry_run=False, max_bytes=self._max_bytes)

    @contextlib.contextmanager
    def _among_processes(self, sha256: str, name: str) -> Iterator[None]:
        """Lock an empty folder that stands for this content. In a bucket, which has no locks, this does nothing."""
        folder = f"converting-{sha256}"
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(self._volume.lock(folder, timeout=converting.MAX_WAIT_SECONDS))
            except BusyError:
                raise converting.too_busy(name) from None
            except StorageError:
                pass  # The lock only saves work, so a disk that cannot make the folder must not stop a read.
            try:
                yield
            finally:
                stack.close()
                # Whoever still waits on the deleted folder looks for the result first, as a newcomer does.
                with contextlib.suppress(StorageError):
                    self._volume.delete(folder)


@contextlib.contextmanager
def _among_threads(sha256: str, name: str) -> Iterator[None]:
    key = (os.getpid(), sha256)
    lock = _thread_locks.setdefault(key, threading.Lock())
    if not lock.acquire(timeout=converting.MAX_WAIT_SECONDS):
        raise converting.too_busy(name)
    try:
        yield
    finally:
        _thread_locks.pop(key, None)
        lock.release()


def _key(digest: str, ending: str) -> str:
    return f"{READER_VERSION}-{digest}.{ending}"


def _variant(label: str, digest: str) -> str:
    return hashlib.sha256(f"{label} {digest}".encode()).hexdigest()


def _refusal_key(kind: Format, digest: str, *, limit: bool) -> str:
    # A file's name can choose the reader, and what one reader refuses another may read.
    return _key(_variant(kind.reader, digest), "limit" if limit else "refused")


def candidates(volume: Volume, folder: str) -> list[Candidate]:
    """The results of every generation in a cache's folder, for eviction."""
    try:
        entries = volume.list(folder)
    except NotFoundError:
        return []
    return [
        Candidate(each.key, each.size, each.modified)
        for each in entries
        if each.kind == "file" and KEY.fullmatch(name_of(each.key))
    ]
