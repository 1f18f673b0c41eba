"""Sizes and times: from settings to numbers, and from numbers to words."""

import math
import time
from datetime import UTC, datetime

from echo_storage.errors import InvalidArgumentError, quoted

MB = 1 << 20
HOUR = 3600
DAY = 24 * HOUR


def limit(setting: float | None, unit: int = 1) -> float:
    """A limit in bytes or seconds. No limit is infinity, so that comparisons need no special case."""
    return math.inf if setting is None else setting * unit


def timestamp(moment: datetime | None) -> float:
    """Seconds since the epoch; the present for None."""
    if moment is None:
        return time.time()
    if not isinstance(moment, datetime) or moment.tzinfo is None:
        raise InvalidArgumentError(f"Give an aware datetime, such as datetime.now(UTC), not {quoted(moment)}.")
    return moment.timestamp()


def utc(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def human_size(size: float) -> str:
    """A number of bytes in words, such as `512 B`, `1.5 KB` or `2 MB`."""
    for unit, scale in (("GB", 1 << 30), ("MB", MB), ("KB", 1 << 10)):
        if size >= scale:
            return f"{size / scale:.1f}".removesuffix(".0") + f" {unit}"
    return f"{int(size)} B"
