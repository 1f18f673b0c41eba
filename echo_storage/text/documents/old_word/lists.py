"""The automatic lists that a doc file defines."""

import re

from echo_storage.text.documents.compound import number
from echo_storage.text.documents.flow.lists import Level, Numbering
from echo_storage.text.documents.old_word.file import Table, WordFile, counted_text

_STYLES = {
    1: "upperRoman",
    2: "lowerRoman",
    3: "upperLetter",
    4: "lowerLetter",
    5: "ordinal",
    7: "ordinalText",
    10: "ideographDigital",
    11: "japaneseCounting",
    14: "decimalFullWidth",
    18: "decimalEnclosedCircle",
    20: "aiueoFullWidth",
    21: "irohaFullWidth",
    22: "decimalZero",
    23: "bullet",
    24: "ganada",
    26: "decimalEnclosedFullstop",
    27: "decimalEnclosedParen",
    28: "decimalEnclosedCircleChinese",
    29: "ideographEnclosedCircle",
    30: "ideographTraditional",
    31: "ideographZodiac",
    33: "taiwaneseCounting",
    34: "ideographLegalTraditional",
    35: "taiwaneseCountingThousand",
    36: "taiwaneseDigital",
    37: "chineseCounting",
    38: "chineseLegalSimplified",
    39: "chineseCountingThousand",
    58: "russianLower",
    59: "russianUpper",
    255: "none",
}
_LIST_SIZE = 28
_LEVEL_SIZE = 28
_USE_SIZE = 16
_HAS_ONE_LEVEL = 0x01
_ALL_DIGITS = 0x04
_HAS_RESTART_LIMIT = 0x08
_OVERRIDES_START = 0x10
_OVERRIDES_LEVEL = 0x20


def numberings(file: WordFile) -> dict[int, Numbering]:
    """Each use of a list, by the number that paragraphs know it by."""
    lists = _lists(file.table(Table.LISTS, and_beyond=True))
    table = file.table(Table.LIST_USES)
    count = min(number(table, 0), len(table) // _USE_SIZE)
    offset = 4 + count * _USE_SIZE
    found = {}
    for index in range(count):
        use = table[4 + index * _USE_SIZE :][:_USE_SIZE]
        levels = dict(lists.get(number(use, 0), {}))
        restarts = {}
        offset += 4
        for _ in range(use[12]):
            start = number(table, offset)
            flags = number(table, offset + 4, 1)
            depth = flags & 0xF
            offset += 8
            if flags & _OVERRIDES_LEVEL:
                levels[depth], offset = _level(table, offset)
                start = levels[depth].start
            if flags & _OVERRIDES_START and depth in levels:
                restarts[depth] = start
                levels[depth] = levels[depth]._replace(start=start)
        found[index + 1] = Numbering(number(use, 0), levels, restarts)
    return found


def _lists(table: bytes) -> dict[int, dict[int, Level]]:
    count = number(table, 0, 2)
    offset = 2 + count * _LIST_SIZE
    lists: dict[int, dict[int, Level]] = {}
    for start in range(2, offset, _LIST_SIZE):
        levels = lists[number(table, start)] = {}
        for depth in range(1 if number(table, start + 26, 1) & _HAS_ONE_LEVEL else 9):
            levels[depth], offset = _level(table, offset)
    return lists


def _level(table: bytes, offset: int) -> tuple[Level, int]:
    """An LVL, and the offset after it."""
    flags = number(table, offset + 5, 1)
    changes_size = number(table, offset + 24, 1) + number(table, offset + 25, 1)
    pattern, end = counted_text(table, offset + _LEVEL_SIZE + changes_size)
    level = Level(
        style=_STYLES.get(number(table, offset + 4, 1), "decimal"),
        pattern=re.sub("[\0-\x08]", lambda depth: f"%{ord(depth[0]) + 1}", pattern),
        start=number(table, offset),
        all_digits=bool(flags & _ALL_DIGITS),
        restarted_by=number(table, offset + 26, 1) if flags & _HAS_RESTART_LIMIT else None,
    )
    return level, end
