"""Changing an object only if it is as it was read, and only once."""

import contextlib
import io
import os
import time
from typing import IO, Any

from echo_storage.errors import BackendError, ConfigError, StorageError
from echo_storage.volume.base import RESERVED, join
from echo_storage.volume.bucket import listing, metadata
from echo_storage.volume.bucket.client import Client, tries
from echo_storage.volume.bucket.failures import Absent, Changed, Declined, Raced, Unanswered, no_bucket, unavailable
from echo_storage.volume.bucket.keys import escaped, name_of, parent_of, unescaped
from echo_storage.volume.bucket.metadata import TOMBSTONE_BYTES, Meta
from echo_storage.volume.bucket.payloads import IN_MEMORY, payload
from echo_storage.volume.bucket.reading import head

LEASE_SECONDS = 45.0  # After this, whoever put a tombstone is taken for dead.
_DELETE_SECONDS = 15.0  # That is safe, because no delete is sent later than this after its tombstone.


def lease_has_ended(tombstone: Meta) -> bool:
    return time.time() - tombstone.modified >= LEASE_SECONDS


class ObjectWriter:
    """Every change to the bucket. `root` is the prefix below which it may put an object to test the service."""

    def __init__(self, client: Client, root: str) -> None:
        self._client = client
        self._root = root

    def swap(self, path: str, old: Meta | None, body: IO[bytes], *, tombstone: bool = False) -> Meta:
        """Put `body` in the place of exactly `old`, once. Raises `Changed` if something else is there."""
        self.check_service()
        return self._swap(path, old, body, tombstone=tombstone)

    def remove(self, path: str, old: Meta) -> None:
        """Delete exactly `old`. Raises `Changed`."""
        started = time.monotonic()
        self.swap(path, old, io.BytesIO(os.urandom(TOMBSTONE_BYTES)), tombstone=True)
        for _ in tries(seconds=_DELETE_SECONDS):
            if time.monotonic() - started >= _DELETE_SECONDS:
                return
            try:
                self._client.once(lambda store: store.delete(path))
                return
            except (Declined, Changed):
                continue
            except (StorageError, Unanswered, Absent):
                # Left in place, the tombstone still reads as absent. A delete that got no answer is not sent again:
                # it may yet arrive, and only the tombstone keeps it from taking a later write.
                return

    def drop(self, path: str) -> None:
        """Delete whatever is there."""
        with contextlib.suppress(Absent):
            self._client.retried(lambda store: store.delete(path))

    def drop_many(self, paths: list[str]) -> None:
        """Delete whatever is there, with one request for each 1,000."""
        with contextlib.suppress(Absent):
            self._client.retried(lambda store: store.delete(paths))

    def touch(self, path: str) -> None:
        """Put an empty object, whatever is there."""
        self.check_service()
        try:
            self._client.retried(lambda store: store.put(path, b""))
        except Absent:
            raise no_bucket() from None

    def check_service(self) -> None:
        """Once in a process, before its first write. A service that ignores conditions would lose updates silently."""
        if self._client.honours_conditions:
            return
        path = join(self._root, RESERVED + os.urandom(8).hex())
        honoured = self._honours_conditions(path)
        self.drop(path)
        if not honoured:
            raise ConfigError("The storage service ignores conditional writes, so it would lose updates. Use another.")
        self._client.honours_conditions = True

    def _honours_conditions(self, path: str) -> bool:
        try:
            first = self._swap(path, None, _random_body())
            if not self._refuses_put(path, None):
                return False
            self._swap(path, first, _random_body())
            return self._refuses_put(path, first)
        except Changed:
            return False

    def _refuses_put(self, path: str, old: Meta | None) -> bool:
        """Only a failed condition is a refusal. A busy or lost answer proves nothing, so the put is sent again."""
        for _ in tries():
            try:
                self._put(path, old, _random_body(), {})
                return False
            except (Unanswered, Raced):
                continue
            except Changed:
                return True
        raise unavailable()

    def _swap(self, path: str, old: Meta | None, body: IO[bytes], *, tombstone: bool = False) -> Meta:
        size = body.seek(0, io.SEEK_END)
        writes = metadata.next_writes(old)
        token = writes[-1]
        attributes = metadata.attributes_for(writes, tombstone=tombstone)
        in_doubt = False  # Whether a put has gone unanswered, and so may have landed.
        try:
            for earlier_tries in tries():
                try:
                    etag = self._put(path, old, body, attributes)
                    return Meta(etag, size, time.time(), writes, tombstone)
                except Unanswered:
                    in_doubt = True
                except Changed:
                    pass  # Perhaps by an earlier try of this very put.

                now = head(self._client, path)
                if now and token in now.writes:
                    if now.writes[-1] == token:
                        return now._replace(size=size)
                    return Meta("", size, time.time())  # It landed, and has been replaced since.
                if not metadata.is_same_write(now, old):
                    if in_doubt and not metadata.lists_every_write_since(now, old):
                        break
                    raise Changed
                if earlier_tries and old is None and not in_doubt:
                    self._drop_empty_prefix(path)
        except BackendError:
            if not in_doubt:
                raise
        if in_doubt:
            raise BackendError("The storage service stopped answering, so the change may have been made. Look first.")
        raise unavailable()

    def _put(self, path: str, old: Meta | None, body: IO[bytes], attributes: dict[str, str]) -> str:
        """Send one conditional put, and give the new ETag."""
        mode = {"e_tag": old.etag} if old else "create"
        wait = "600s" if body.seek(0, io.SEEK_END) > IN_MEMORY else "30s"

        def request(store: Any) -> Any:
            with payload(body) as data:
                return store.put(path, data, mode=mode, attributes=attributes, use_multipart=False)

        try:
            reply = self._client.once(request, wait=wait)
        except Absent:
            raise no_bucket() from None
        if reply["version"]:
            self._client.is_versioned = True
        return str(reply["e_tag"])

    def _drop_empty_prefix(self, path: str) -> None:
        """SeaweedFS keeps an emptied prefix for some minutes, and refuses a conditional create of its name."""
        if unescaped(name_of(path)) not in listing.level(self._client, parent_of(path)).prefixes:
            return
        if next(listing.pages(self._client, path), None):
            return
        for inner in listing.level(self._client, path).prefixes:
            self._drop_empty_prefix(join(path, escaped(inner)))
        self.drop(path)


def _random_body() -> IO[bytes]:
    """Its ETag differs from that of any other."""
    return io.BytesIO(os.urandom(16))
