"""Reading objects, and changing them only if they are as they were read."""

import contextlib
import io
import os
import time
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple, TypeVar

from echo_storage.errors import BackendError, ConfigError, StorageError
from echo_storage.units import MB
from echo_storage.volume.base import RESERVED
from echo_storage.volume.bucket.client import (
    Absent,
    Changed,
    Client,
    Declined,
    PastTheEnd,
    Unanswered,
    tries,
    unavailable,
)
from echo_storage.volume.bucket.keys import escaped, unescaped
from echo_storage.volume.bucket.payloads import IN_MEMORY, payload
from echo_storage.volume.streams import spooled

# Each put adds a random token to those of the object that it replaces. After a lost reply they tell whether it
# landed, even if others have written since. S3 allows 2 KB of metadata.
_WRITES, _TOKEN_BYTES, _MAX_TOKENS = "echo-writes", 5, 150
# obstore has no conditional delete. So a delete first puts a tombstone, on which writers wait until it is gone.
_TOMBSTONE, TOMBSTONE_BYTES = "echo-deleted", 3571  # An unlikely size, as listings show no metadata.
LEASE_SECONDS = 45.0  # After this, whoever put a tombstone is taken for dead.
_DELETE_SECONDS = 15.0  # Which is safe, as it sends no delete later than this.

_Taken = TypeVar("_Taken")


class Meta(NamedTuple):
    etag: str
    size: int
    modified: float
    writes: tuple[str, ...] = ()
    deleted: bool = False


class Objects:
    def __init__(self, client: Client, prefix: str) -> None:
        self.client, self._prefix = client, prefix

    def head(self, path: str) -> Meta | None:
        try:
            return _meta(self.client.retried(lambda store: store.get(path, options={"head": True})))
        except Absent:
            return None

    def read(self, path: str, start: int = 0, size: int | None = None) -> bytes:
        """Raises `Absent`."""
        span = {"offset": start} if size is None else (start, start + max(size, 1))
        try:
            options = {"range": span} if start or size is not None else {}
            return self._get(path, options, lambda found: bytes(found.bytes()))[:size]
        except PastTheEnd:
            if (meta := self.head(path)) is None or meta.deleted:
                raise Absent from None
            return b""

    def open(self, path: str, etag: str | None = None) -> IO[bytes]:
        """A private copy. Raises `Absent`, or `Changed` if it no longer has `etag`."""
        return self._get(path, {"if_match": etag} if etag else {}, lambda found: spooled(found.stream(MB)))

    def pages(self, path: str) -> Iterator[list[tuple[str, Meta]]]:
        """All below a prefix, by relative key, a request at a time and in no order."""
        last, prefix = None, path + "/" if path else ""
        listing: list[Any] = []

        def page(store: Any) -> Any:
            try:
                listing[:] = listing or [iter(store.list(path, offset=last, chunk_size=1000))]
                return next(listing[0], [])
            except BaseException:
                listing.clear()
                raise

        with contextlib.suppress(Absent):
            while found := self.client.retried(page):
                yield [(unescaped(each["path"].removeprefix(prefix)), self._listed(each)) for each in found]
                last = found[-1]["path"]

    def level(self, path: str) -> tuple[dict[str, Meta], list[str]]:
        """The objects and the prefixes directly below a prefix, by name."""
        try:
            found = self.client.retried(lambda store: store.list_with_delimiter(path))
        except Absent:
            return {}, []
        files = {_name(each["path"]): self._listed(each) for each in found["objects"] if each["path"] != path}
        return files, [_name(each) for each in found["common_prefixes"]]

    def swap(self, path: str, old: Meta | None, body: IO[bytes], *, tombstone: bool = False) -> Meta:
        """Put `body` in the place of exactly `old`, once. Raises `Changed` if something else is there."""
        self._check_conditions()
        return self._swap(path, old, body, tombstone)

    def remove(self, path: str, old: Meta) -> None:
        """Delete exactly `old`. Raises `Changed`."""
        started, body = time.monotonic(), os.urandom(TOMBSTONE_BYTES)
        self.swap(path, old, io.BytesIO(body), tombstone=True)
        # Left in place, it still reads as absent. A delete that got no answer is not sent again: it may yet arrive,
        # and only the tombstone keeps it from taking a later write.
        with contextlib.suppress(StorageError, Unanswered, Absent):
            for _ in tries(_DELETE_SECONDS):
                with contextlib.suppress(Declined, Changed):
                    if time.monotonic() - started < _DELETE_SECONDS:
                        self.client.once(lambda store: store.delete(path))
                    return

    def drop(self, path: str) -> None:
        """Delete whatever is there."""
        with contextlib.suppress(Absent):
            self.client.retried(lambda store: store.delete(path))

    def touch(self, path: str) -> None:
        self._check_conditions()
        self.client.retried(lambda store: store.put(path, b""))

    def _get(self, path: str, options: dict[str, Any], take: Callable[[Any], _Taken]) -> _Taken:
        def request(store: Any) -> _Taken:
            found = store.get(path, options=options or None)
            attributes = found.attributes
            # SeaweedFS answers a GET of a prefix with an empty body.
            if _TOMBSTONE in attributes or (_WRITES not in attributes and self.head(path) is None):
                raise Absent
            return take(found)

        return self.client.retried(request, conditional="if_match" in options)

    def _swap(self, path: str, old: Meta | None, body: IO[bytes], tombstone: bool = False) -> Meta:
        token, size = os.urandom(_TOKEN_BYTES).hex(), body.seek(0, io.SEEK_END)
        writes = (*(old.writes if old else ()), token)[-_MAX_TOKENS:]
        attributes = {_WRITES: ".".join(writes)} | ({_TOMBSTONE: "1"} if tombstone else {})
        mode: object = {"e_tag": old.etag} if old else "create"
        in_doubt = False

        def put(store: Any) -> Any:
            with payload(body) as data:
                return store.put(path, data, mode=mode, attributes=attributes, use_multipart=False)

        try:
            for again in tries():
                try:
                    etag = self.client.once(put, wait="600s" if size > IN_MEMORY else "30s")["e_tag"]
                    return Meta(etag, size, time.time(), writes, tombstone)
                except Unanswered:
                    in_doubt = True
                except Changed:
                    pass
                except Absent:
                    raise ConfigError("The bucket of storage.url does not exist. The host must create it.") from None
                if (now := self.head(path)) and token in now.writes:
                    return now._replace(size=size) if now.writes[-1] == token else Meta("", size, time.time())
                if (now and (now.etag, now.writes)) != (old and (old.etag, old.writes)):
                    if in_doubt and not _follows(now, old):
                        break
                    raise Changed
                if again and not (old or in_doubt):
                    self._drop_empty_prefix(path)
        except BackendError:
            if not in_doubt:
                raise
        if in_doubt:
            raise BackendError("The storage service stopped answering, so the change may have been made. Look first.")
        raise unavailable()

    def _drop_empty_prefix(self, path: str) -> None:
        """SeaweedFS keeps an emptied prefix for some minutes, and refuses a conditional create of its name."""
        if _name(path) in self.level(path.rpartition("/")[0])[1] and not next(self.pages(path), None):
            for inner in self.level(path)[1]:
                self._drop_empty_prefix(f"{path}/{escaped(inner)}")
            self.drop(path)

    def _listed(self, found: Any) -> Meta:
        meta = Meta(found["e_tag"], found["size"], found["last_modified"].timestamp())
        return (self.head(found["path"]) or meta._replace(deleted=True)) if meta.size == TOMBSTONE_BYTES else meta

    def _check_conditions(self) -> None:
        """Before a process's first write. A server that ignores conditions would lose updates without a word."""
        if self.client.honours_conditions:
            return
        path = f"{self._prefix}/{RESERVED}{os.urandom(8).hex()}".lstrip("/")

        def attempt(old: Meta | None) -> Meta | None:
            with contextlib.suppress(Changed):
                return self._swap(path, old, io.BytesIO(os.urandom(16)))
            return None

        first = attempt(None)
        honoured = first and not attempt(None) and attempt(first) and not attempt(first)
        self.drop(path)
        if not honoured:
            raise ConfigError("The storage service ignores conditional writes, so it would lose updates. Use another.")
        self.client.honours_conditions = True


def _name(path: str) -> str:
    return unescaped(path.rpartition("/")[2])


def _meta(found: Any) -> Meta:
    meta, attributes = found.meta, found.attributes
    writes = tuple(filter(None, attributes.get(_WRITES, "").split(".")))
    return Meta(meta["e_tag"], meta["size"], meta["last_modified"].timestamp(), writes, _TOMBSTONE in attributes)


def _follows(now: Meta | None, old: Meta | None) -> bool:
    """Whether `now` lists every write since `old`, so that one that it lacks did not land."""
    if now is None or not now.writes:
        return False
    return old.writes[-1] in now.writes if old and old.writes else len(now.writes) < _MAX_TOKENS
