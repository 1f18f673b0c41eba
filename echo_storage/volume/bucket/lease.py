"""Exclusion among the hosts of a bucket, which has no locks: an object that its holder keeps rewriting.

Whoever sees it stay the same for `LEASE_SECONDS`, by their own clock, takes the holder for dead. The holder stops
trusting it after half that time. So no two hosts' clocks are ever compared.

The object is empty only after a holder has ended well, so a listing shows where work may have been left half done.
"""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator

from echo_storage.errors import BusyError, StorageError
from echo_storage.volume.base import OpenFile, Volume

LEASE_SECONDS = 10.0
_RENEWALS = 5  # In that time.
_POLL_SECONDS = 0.1
_FREE = b""
_FAILED = b"failed"  # As free, but the last holder ended in an error.


@contextlib.contextmanager
def leased(volume: Volume, key: str, timeout: float) -> Iterator[Callable[[], None]]:
    lease = _Lease(volume, key)
    lease.take(timeout)
    done = threading.Event()

    def keep_renewing() -> None:
        while not done.wait(LEASE_SECONDS / _RENEWALS):
            with contextlib.suppress(StorageError):
                lease.renew()

    thread = threading.Thread(target=keep_renewing, name="echo_storage lease", daemon=True)
    thread.start()
    ending = _FAILED
    try:
        yield lease.check
        ending = _FREE
    finally:
        done.set()
        thread.join()
        with contextlib.suppress(StorageError):  # Then it runs out.
            lease.give_up(ending)


class _Lease:
    def __init__(self, volume: Volume, key: str) -> None:
        self._volume = volume
        self._key = key
        self._holder = os.urandom(8).hex().encode()
        self._renewed = 0.0
        self._found = _FREE

    def take(self, timeout: float) -> None:
        started = unchanged_since = time.monotonic()
        watched = _FREE
        while True:
            has_run_out = time.monotonic() - unchanged_since > LEASE_SECONDS
            if self._replace(self._token(), unless_held=True, dead=watched if has_run_out else _FREE):
                return
            if self._found != watched:
                watched = self._found
                unchanged_since = time.monotonic()
            if time.monotonic() - started > timeout:
                raise BusyError(f"{self._volume.show(self._key)} is in use by another host. Try again.")
            time.sleep(_POLL_SECONDS)

    def renew(self) -> bool:
        return self._replace(self._token())

    def give_up(self, ending: bytes) -> None:
        self._replace(ending)

    def check(self) -> None:
        if time.monotonic() - self._renewed > LEASE_SECONDS / 2 and not self.renew():
            raise BusyError(f"{self._volume.show(self._key)} was taken over by another host. Try again.")

    def _token(self) -> bytes:
        return self._holder + b" " + os.urandom(8).hex().encode()

    def _replace(self, content: bytes, *, unless_held: bool = False, dead: bytes = _FREE) -> bool:
        """Write the object if it is ours or, with `unless_held`, if it is free or still the `dead` holder's."""

        def change(old: OpenFile | None) -> bytes | None:
            self._found = old.read() if old else _FREE
            is_available = unless_held and self._found in (_FREE, _FAILED, dead)
            return content if is_available or self._found.startswith(self._holder) else None

        started = time.monotonic()
        if self._volume.update(self._key, change) is None:
            return False
        self._renewed = started
        return True
