"""What is known of an object, and the two attributes that we store with it."""

import os
from typing import Any, NamedTuple

# Each put adds a random token to those of the object that it replaces. After a lost reply they tell whether it
# landed, even if others have written since.
WRITES_ATTRIBUTE = "echo-writes"
_TOKEN_BYTES = 5
_MAX_TOKENS = 150  # S3 allows 2 KB of metadata.

# obstore has no conditional delete. So a delete first puts a tombstone, on which writers wait until it is gone.
TOMBSTONE_ATTRIBUTE = "echo-deleted"
TOMBSTONE_BYTES = 3571  # An unlikely size, as listings show no attributes.


class Meta(NamedTuple):
    etag: str
    size: int
    modified: float
    writes: tuple[str, ...] = ()
    deleted: bool = False


def from_listing(row: Any) -> Meta:
    return Meta(row["e_tag"], row["size"], row["last_modified"].timestamp())


def from_reply(reply: Any) -> Meta:
    tokens = reply.attributes.get(WRITES_ATTRIBUTE, "").split(".")
    return from_listing(reply.meta)._replace(
        writes=tuple(token for token in tokens if token), deleted=TOMBSTONE_ATTRIBUTE in reply.attributes
    )


def next_writes(old: Meta | None) -> tuple[str, ...]:
    """The tokens of an object that replaces `old`. The last is its own."""
    earlier = old.writes if old else ()
    return (*earlier, os.urandom(_TOKEN_BYTES).hex())[-_MAX_TOKENS:]


def attributes_for(writes: tuple[str, ...], *, tombstone: bool) -> dict[str, str]:
    attributes = {WRITES_ATTRIBUTE: ".".join(writes)}
    if tombstone:
        attributes[TOMBSTONE_ATTRIBUTE] = "1"
    return attributes


def is_same_write(now: Meta | None, old: Meta | None) -> bool:
    if now is None or old is None:
        return now is old
    return now.etag == old.etag and now.writes == old.writes


def lists_every_write_since(now: Meta | None, old: Meta | None) -> bool:
    """If so, a write whose token `now` lacks did not land."""
    if now is None or not now.writes:
        return False
    if old and old.writes:
        return old.writes[-1] in now.writes
    return len(now.writes) < _MAX_TOKENS
