"""Reading one object."""

from collections.abc import Callable
from typing import IO, Any, TypeVar

from echo_storage.units import MB
from echo_storage.volume.bucket.client import Client
from echo_storage.volume.bucket.failures import Absent, PastTheEnd
from echo_storage.volume.bucket.metadata import TOMBSTONE_ATTRIBUTE, WRITES_ATTRIBUTE, Meta, from_reply
from echo_storage.volume.streams import spooled

_Content = TypeVar("_Content")


def head(client: Client, path: str) -> Meta | None:
    """What is at `path`, which may be a tombstone."""
    try:
        return from_reply(client.retried(lambda store: store.get(path, options={"head": True})))
    except Absent:
        return None


def read(client: Client, path: str, start: int = 0, size: int | None = None) -> bytes:
    """Raises `Absent`."""
    options: dict[str, Any] = {}
    if size is not None:
        options["range"] = (start, start + max(size, 1))  # A range cannot be empty.
    elif start:
        options["range"] = {"offset": start}
    try:
        return _get(client, path, options, lambda reply: bytes(reply.bytes()))[:size]
    except PastTheEnd:
        meta = head(client, path)
        if meta is None or meta.deleted:
            raise Absent from None
        return b""


def download(client: Client, path: str, etag: str | None = None) -> IO[bytes]:
    """A private copy. Raises `Absent`, or `Changed` if the object no longer has `etag`."""
    options = {"if_match": etag} if etag else {}
    return _get(client, path, options, lambda reply: spooled(reply.stream(MB)))


def _get(client: Client, path: str, options: dict[str, Any], receive: Callable[[Any], _Content]) -> _Content:
    def request(store: Any) -> _Content:
        reply = store.get(path, options=options or None)
        attributes = reply.attributes
        if TOMBSTONE_ATTRIBUTE in attributes:
            raise Absent
        # SeaweedFS answers a GET of a prefix with an empty body.
        if WRITES_ATTRIBUTE not in attributes and head(client, path) is None:
            raise Absent
        return receive(reply)

    return client.retried(request, conditional="if_match" in options)
