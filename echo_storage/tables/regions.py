"""Where each table of a sheet starts and ends, from top to bottom."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from echo_storage.tables import vocabulary
from echo_storage.tables.headers import Header, find_header
from echo_storage.tables.numbers import read_number
from echo_storage.tables.rows import Rows, is_value

_MAX_TITLE_ROWS = 5
_MAX_DETAIL_ROWS = 12
_LOOK_BACK = 200
_PAGE_NUMBER = re.compile(r"\(?续表?\)?|\(?cont(?:inued|\.|'d)\)?|第 ?\d+ ?页|page \d+(?: of \d+)?|\W")


class Break(NamedTuple):
    """The same header again, below a title or a total. It may start another table, or only another part of this one."""

    title_row: int
    header: Header


class Region(NamedTuple):
    start: int  # Of its titles.
    header: Header
    stop: int
    repeats: Sequence[int] = ()  # The rows of its body that repeat the header or a title.
    breaks: Sequence[Break] = ()

    @property
    def titles(self) -> range:
        return range(self.start, self.header.rows.start)

    @property
    def body(self) -> range:
        return range(self.header.rows.stop, self.stop)

    def parts(self) -> Iterator["Region"]:
        """The tables that it is, if each break starts one."""
        starts = [Break(self.start, self.header), *self.breaks]
        stops = [*(each.title_row for each in self.breaks), self.stop]
        for (start, header), stop in zip(starts, stops, strict=True):
            repeats = self.repeats[bisect_left(self.repeats, header.rows.stop) : bisect_left(self.repeats, stop)]
            yield Region(start, header, stop, repeats)


def find_regions(rows: Rows) -> Iterator[Region]:
    # Only these rows can be a header, so a long table costs no more than a short one.
    below_words = {row + 1 for row in rows.wordy if rows.has_values(row + 1)}
    suspects = sorted(rows.unusual | below_words)
    waiting: Region | None = None
    start = 0
    while header := find_header(rows, start):
        region = _follow(rows, Region(start, header, rows.count), suspects)
        start = region.stop
        if waiting and _only_introduces(rows, waiting, region):
            region = region._replace(start=waiting.start)
        elif waiting:
            yield waiting
        waiting = region
    if waiting:
        yield waiting


def _follow(rows: Rows, region: Region, suspects: Sequence[int]) -> Region:
    """The region with its true end, and what repeats in it."""
    header = region.header.rows
    spellings = {rows.spelling(row) for row in header}
    first_words = {vocabulary.plain(rows.first_text(row)) for row in header}
    titles = {_title(rows, row) for row in region.titles}
    candidates = suspects[bisect_left(suspects, header.stop) :]
    if copies := _copies_of_values(rows, header):
        candidates = sorted({*candidates, *copies})
    repeats: list[int] = []
    breaks: list[Break] = []
    stop = rows.count
    for row in candidates:
        if vocabulary.plain(rows.first_text(row)) in first_words and rows.spelling(row) in spellings:
            is_first_level = not repeats or repeats[-1] != row - 1 or len(header) == 1
            title_row = _titles_above(rows, row, header.stop, titled=bool(titles))
            has_new_title = any(
                _title(rows, above) not in titles and not rows.is_note(above) for above in range(title_row, row)
            )
            is_closed = title_row in rows.after_blank and title_row > header.stop and rows.is_grand_total(title_row - 1)
            if is_first_level and (has_new_title or is_closed):
                again = range(row, min(row + len(header), rows.count))
                breaks.append(Break(title_row, region.header._replace(rows=again)))
            repeats.append(row)
        elif titles and row in rows.wordy and _title(rows, row) in titles:
            repeats.append(row)
        elif _starts_another(rows, region, row):
            earliest = max(header.stop, region.start + 1, *(repeat + 1 for repeat in repeats[-1:]))
            stop = _titles_above(rows, row, earliest, titled=False)
            break
    return region._replace(stop=stop, repeats=repeats, breaks=breaks)


def _copies_of_values(rows: Rows, header: range) -> list[int]:
    """The rows that start like a header with years in it, since those look like data."""
    copies = []
    for row in filter(rows.has_values, header):
        cells = next(cells for cells in rows.sheet.columns if is_value(cells[row]))
        copies += [later for later in range(header.stop, rows.count) if cells[later] == cells[row]]
    return copies


def _starts_another(rows: Rows, region: Region, row: int) -> bool:
    """Whether a row of the body is the header of another table."""
    body_start = region.header.rows.stop
    if row + 1 == rows.count or row in rows.merged_down or row == region.header.rows.start:
        return False
    is_below_title = row > body_start and row - 1 in rows.wordy and rows.is_lone(row - 1)
    is_apart = row in rows.after_blank or is_below_title
    if rows.has_values(row):
        if not is_apart or rows.periods(row) < 2 or rows.periods(row + 1):
            return False
        return is_below_title or _shares_a_name(rows, region, row) or _ends_in_total(rows, region, row)
    if not is_apart and not rows.has_values(row + 1):
        return False
    if rows.is_note(row) or vocabulary.is_only_total(rows.first_text(row)):
        return False
    if rows.is_lone(row):
        is_summary = vocabulary.announces_summary(rows.first_text(row))
        return is_summary and row > body_start and rows.has_values(row + 1)
    if not rows.has_values(row + 1):
        has_words_for_numbers = len(rows.words_in(row, rows.value_columns(body_start))) > 0
        is_followed = row + 1 not in rows.after_blank and not rows.is_lone(row + 1) and not rows.is_note(row + 1)
        is_other_shape = row in rows.after_blank and len(rows.filled(row)) > len(rows.used_from(region.start))
        return is_followed and (has_words_for_numbers or is_other_shape) and not _has_known_label(rows, region, row)

    numeric = rows.value_columns(row + 1)
    words = rows.words_in(row, numeric)
    if not words:
        return False
    if _shares_a_name(rows, region, row) or not region.header.rows:
        return True
    if _has_known_label(rows, region, row):
        return False
    names_all = len(words) == len(numeric)
    if is_apart or _ends_in_total(rows, region, row):
        return names_all or len(set(words)) > 1
    is_wider = len(rows.filled(row)) > max(len(rows.filled(above)) for above in (*region.header.rows, row - 1))
    return names_all and (is_wider or len(set(words)) > 1 or any(map(vocabulary.names_measure, words)))


def _shares_a_name(rows: Rows, region: Region, row: int) -> bool:
    names = {name for above in region.header.rows for name in rows.spelling(above) if name and not is_value(name)}
    return not names.isdisjoint(rows.spelling(row))


def _has_known_label(rows: Rows, region: Region, row: int) -> bool:
    """Whether a cell repeats one of the data above it, as no heading would."""
    above = slice(max(region.header.rows.stop, row - _LOOK_BACK), row)
    return any(vocabulary.is_word(cells[row]) and cells[row] in cells[above] for cells in rows.sheet.columns)


def _ends_in_total(rows: Rows, region: Region, row: int) -> bool:
    return row > region.header.rows.stop and rows.is_total(row - 1)


def _titles_above(rows: Rows, header_row: int, earliest: int, *, titled: bool) -> int:
    """Where the titles of a later header start. Unless the sheet is `titled`, an empty row must set them apart."""
    start = header_row
    for row in range(header_row - 1, max(earliest, header_row - _MAX_TITLE_ROWS) - 1, -1):
        is_upper_level = row == header_row - 1 and header_row not in rows.after_blank
        is_title = rows.is_lone(row) or rows.is_note(row) or is_upper_level
        if not is_title or (rows.has_values(row) and not (rows.is_lone(row) and rows.periods(row))):
            break
        is_close = row == header_row - 1 and rows.is_lone(row) and header_row not in rows.after_blank
        follows_total = row > earliest and rows.is_total(row - 1)
        if row in rows.after_blank or follows_total or (titled and is_close):
            start = row
    return start


def _title(rows: Rows, row: int) -> str:
    """A title, without what changes from page to page."""
    return _PAGE_NUMBER.sub("", vocabulary.plain(" ".join(rows.texts(row))))


def _only_introduces(rows: Rows, first: Region, second: Region) -> bool:
    """Whether what looks like a small table is only details, such as an account's number, above the real one."""
    if not second.header.rows or not second.body or len(first.body) > _MAX_DETAIL_ROWS:
        return False
    width = max(len(rows.filled(row)) for row in range(first.header.rows.start, first.stop))
    is_narrower = width < len(rows.used_from(second.header.rows.start))
    if not first.body or not first.header.rows:
        return len(first.body) < 2 or is_narrower
    if width != 2 or not is_narrower:
        return False
    # In a table, a column's cells are of one kind. Among details, a name is followed by a date and a number.
    numbers = sum(read_number(rows.texts(row)[-1]) is not None for row in first.body)
    if len(first.body) == 1:
        return not (numbers and any(map(vocabulary.names_measure, rows.texts(first.header.rows[-1]))))
    if not any(map(rows.has_values, first.body)):
        return len(first.body) < 3
    return 2 * numbers <= len(first.body)
