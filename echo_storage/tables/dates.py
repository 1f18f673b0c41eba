"""One date or time, however it is spelled."""

import re
import unicodedata
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

Order = Literal["day", "month", "year"]  # What comes first.
ORDERS: tuple[Order, ...] = ("day", "month", "year")

_LONGEST = 48
_MONTH_NAMES = (
    "january januar janvier enero gennaio janeiro",
    "february februar février febrero febbraio fevereiro",
    "march märz mrz mars marzo março",
    "april avril abril aprile",
    "may mai mayo maggio maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_MONTHS = {
    spelling: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for spelling in (name, name[:3], name[:4])
    if spelling != "jui"
}
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? | ?\(?(?:星期|周)[一二三四五六日天]\)?")
_TIME = re.compile(
    r"(?:(?<=\d)t|,? |(?<=日)|^)(?P<half>上午|下午)? ?(?P<hour>\d\d?)[:时](?P<minute>\d\d)分?"
    r"(?::?(?P<second>\d\d(?:\.\d+)?)秒?)? ?(?P<suffix>[ap]m)? ?(?P<offset>z|utc|gmt|[+-]\d\d(?::?\d\d)?)?$"
)
_YEAR_FIRST = re.compile(r"(\d{4})([-/.]) ?(\d\d?)\2 ?(\d\d?)\.?")
_EASTERN = re.compile(r"(\d{4}|\d\d) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日号일]?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_DAY_THEN_NAME = re.compile(r"(\d\d?)(?:st|nd|rd|th|er|\.)?(?: de |[-/ ])?([^\W\d]+)\.?(?: de |, |[-/ ])?(\d{4}|\d\d)")
_NAME_THEN_DAY = re.compile(r"([^\W\d]+)\.?[-/ ](\d\d?)(?:st|nd|rd|th)?(?:, ?|[-/ ])(\d{4}|\d\d)")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)")
_CLOCK = re.compile(r"-?\d{1,5}:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?", re.ASCII)
_SERIALS = (10_000, 80_000)  # The years 1927 to 2119.
_SERIAL_ZERO = datetime.fromisoformat("1899-12-30")


class Date(NamedTuple):
    readings: Mapping[Order, datetime]  # For each order in which it is a date.
    has_offset: bool = False  # It has been moved to UTC.
    is_dotted: bool = False  # As in 01.02.2024.

    @property
    def is_certain(self) -> bool:
        """Whether it is the same date in any column."""
        return len(self.readings) == len(ORDERS) and len(set(self.readings.values())) == 1


def read_date(text: str) -> Date | None:
    if len(text) > _LONGEST:
        return None
    text = _WEEKDAY.sub("", unicodedata.normalize("NFKC", text).lower())
    time = _TIME.search(text)
    if time is None:
        return _read_day(text)
    day = _read_day(text[: time.start()])
    since_midnight = _read_time(time)
    if day is None or since_midnight is None:
        return None
    try:
        readings = {order: midnight + since_midnight for order, midnight in day.readings.items()}
    except OverflowError:  # The last day of the year 9999, west of Greenwich.
        return None
    return Date(readings, bool(time["offset"]), day.is_dotted)


def read_number_as_date(digits: str) -> Date | None:
    """20240131, or a spreadsheet's count of days. Only the column can tell that a number is meant so."""
    if compact := _COMPACT.fullmatch(digits):
        return _certain(*compact.groups())
    try:
        days = float(digits)
    except ValueError:
        return None
    first, last = _SERIALS
    if not first <= days <= last:
        return None
    return Date(dict.fromkeys(ORDERS, _SERIAL_ZERO + timedelta(seconds=round(days * 86_400))))


def is_clock(text: str) -> bool:
    """Whether this is a time of day or a duration, such as 8:30."""
    return _CLOCK.fullmatch(text) is not None


def _read_day(text: str) -> Date | None:
    if found := _YEAR_FIRST.fullmatch(text):
        year, _, month, day = found.groups()
        return _certain(year, month, day)
    if found := _EASTERN.fullmatch(text):
        return _certain(*found.groups())
    if found := _YEAR_LAST.fullmatch(text):
        return _in_any_order(*found.groups())
    if found := _DAY_THEN_NAME.fullmatch(text):
        day, name, year = found.groups()
        return _certain(year, _MONTHS.get(name, 0), day)
    if found := _NAME_THEN_DAY.fullmatch(text):
        name, day, year = found.groups()
        return _certain(year, _MONTHS.get(name, 0), day)
    return None


def _in_any_order(first: str, separator: str, second: str, last: str) -> Date | None:
    if separator == "." and len(last) == 2 and len(first + second) < 4:
        return None  # A version, such as 1.2.10.
    tried: dict[Order, datetime | None] = {
        "day": _midnight(last, second, first),
        "month": _midnight(last, first, second),
    }
    if len(first) == len(last) == 2:
        tried["year"] = _midnight(first, second, last)
    readings = {order: midnight for order, midnight in tried.items() if midnight}
    return Date(readings, is_dotted=separator == ".") if readings else None


def _certain(year: str, month: str | int, day: str) -> Date | None:
    midnight = _midnight(year, month, day)
    return Date(dict.fromkeys(ORDERS, midnight)) if midnight else None


def _midnight(year: str, month: str | int, day: str) -> datetime | None:
    full_year = int(year)
    if len(year) == 2:
        full_year += 2000 if full_year < 50 else 1900
    if full_year < 1000:
        return None
    try:
        return datetime(full_year, int(month), int(day))  # noqa: DTZ001 - a sheet's dates have no zone.
    except ValueError:
        return None


def _read_time(time: re.Match[str]) -> timedelta | None:
    hour = int(time["hour"])
    minute = int(time["minute"])
    if hour > 23 or minute > 59:
        return None
    if half := time["half"] or time["suffix"]:
        hour %= 12
        if half in ("下午", "pm"):
            hour += 12
    since_midnight = timedelta(hours=hour, minutes=minute, seconds=float(time["second"] or 0))
    offset = (time["offset"] or "").replace(":", "")
    if offset.startswith(("+", "-")):
        ahead = timedelta(hours=int(offset[1:3]), minutes=int(offset[3:] or 0))
        since_midnight += ahead if offset.startswith("-") else -ahead
    return since_midnight
