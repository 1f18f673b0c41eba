"""What is known of each file in a backup. It only saves copying, so a line that is lost or damaged does no harm."""

import contextlib
import json
from typing import NamedTuple

from echo_storage.errors import AccessDeniedError, NotFoundError
from echo_storage.volume import LocalVolume


class Copied(NamedTuple):
    signature: str | None  # What stays equal while the original is unchanged. None if that could not be told.
    sha256: str
    mode: int
    # These two are the copy's own, and show if someone has changed it.
    size: int
    modified: float


class Ledger:
    """The copies in `home`, as the file `key` of `volume` lists them."""

    def __init__(self, home: LocalVolume, volume: LocalVolume, key: str) -> None:
        self.home = home
        self._volume = volume
        self._key = key
        self._copies: dict[str, Copied] = {}
        with contextlib.suppress(NotFoundError), volume.open(key) as stream:
            for line in stream:
                with contextlib.suppress(ValueError, TypeError):
                    name, *fields = json.loads(line)
                    self._copies[name] = Copied(*fields)

    def intact(self, key: str) -> Copied | None:
        """What is known of a copy, if it is still as it was made."""
        copied = self._copies.get(key)
        if copied is None:
            return None
        try:
            entry = self.home.stat(key)
        except AccessDeniedError:  # There is a link on the way to it.
            return None
        is_intact = entry and entry.kind == "file" and (entry.size, entry.modified) == (copied.size, copied.modified)
        return copied if is_intact else None

    def note(self, key: str, copied: Copied) -> None:
        """For a run that goes on from this one."""
        self._copies[key] = copied
        self._volume.child("", durable=False).append_line(self._key, _line(key, copied))

    def rewrite(self, copies: dict[str, Copied]) -> None:
        self._volume.put(self._key, b"".join(_line(key, copied) + b"\n" for key, copied in copies.items()))


def _line(key: str, copied: Copied) -> bytes:
    return json.dumps([key, *copied]).encode()
