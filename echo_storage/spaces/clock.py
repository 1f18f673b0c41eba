"""Times for versions, which never go back although the machine's clock may.

A small file names the stretch of time that is in use. While the clock is inside it, the clock is believed and
nothing is written. A clock that is before it has been set back, and times then count on from the stretch's end.
"""

import contextlib
import time
from typing import NamedTuple

from echo_storage.errors import CorruptError, NewerFormatError, StorageError
from echo_storage.records import checked, from_json, to_json
from echo_storage.spaces.folders import CLOCK
from echo_storage.volume import OpenFile, Volume

_VERSION = 1
_STRETCH_NS = 10**9
_TICK_NS = 1000  # The smallest step that a `datetime` shows.


class _Stretch(NamedTuple):
    start: int = 0
    end: int = 0


class Clock:
    def __init__(self, volume: Volume) -> None:
        self._volume = volume
        self._stretch = _Stretch()
        self._last = 0

    def now_ns(self) -> int:
        moment = time.time_ns()
        if not self._stretch.start <= moment <= self._stretch.end:
            with contextlib.suppress(StorageError):  # A full disk must not stop a delete.
                moment = self._agreed()
        self._last = max(moment, self._last + _TICK_NS)
        return self._last

    def _agreed(self) -> int:
        moment = 0

        def advance(stored: OpenFile | None) -> bytes | None:
            nonlocal moment
            stretch = _parse(stored)
            moment = time.time_ns()
            if stretch.start <= moment <= stretch.end:
                self._stretch = stretch
                return None
            if moment > stretch.end:
                self._stretch = _Stretch(moment, moment + _STRETCH_NS)
            else:
                moment = stretch.end + _TICK_NS
                self._stretch = _Stretch(moment, moment)
            return to_json({"version": _VERSION, **self._stretch._asdict()}, "The clock")

        self._volume.update(CLOCK, advance)
        return moment


def _parse(stored: OpenFile | None) -> _Stretch:
    if stored is None:
        return _Stretch()
    try:
        record = checked(from_json(stored.read(), CLOCK), CLOCK, _VERSION, {"start": int, "end": int})
    except NewerFormatError:
        raise
    except CorruptError:
        return _Stretch()
    return _Stretch(record["start"], record["end"])
