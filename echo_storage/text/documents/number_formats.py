"""A number with what its format says it is: a percentage, money, a unit or a code. It is never rounded."""

import functools
import re
from typing import NamedTuple

# Those of the formats that a file need not spell out which say something.
BUILT_IN = {**dict.fromkeys((5, 6, 7, 8, 42, 44), "$0"), 9: "0%", 10: "0%"}
BLANK = ";;;"

_TOKEN = re.compile(r'"[^"]*"?|\[[^\]]*\]?|[\\_*!].?|general|g/通用格式|e[+-]|.', re.IGNORECASE | re.DOTALL)
_DIGITS = ("0", "#", "?", "general", "g/通用格式")
_NOT_LITERAL = frozenset(",.%/@") | {"e+", "e-"}
_DATE_LETTERS = frozenset("ymdhs")
_NO_MEANING = " \u00a0()+-"
_NO_SIGNS = str.maketrans("", "", "()+-")


class _Reading(NamedTuple):
    prefix: str = ""
    suffix: str = ""
    percent: bool = False
    template: str = ""  # For a code, such as 000-0000.


def plain(value: float) -> str:
    """Spreadsheets keep 17 digits of a fraction and show 15, since the others are the noise of binary arithmetic."""
    text = repr(value).removesuffix(".0")
    if len(text) > 16 and not value.is_integer():
        return repr(float(f"{value:.15g}")).removesuffix(".0")
    return text


def telling(number_format: str) -> str:
    """The format if it says anything about a number, `BLANK` if it shows nothing at all, and else empty text."""
    if number_format.startswith(";") and not number_format.strip(";@"):
        return BLANK
    return number_format if is_telling(number_format) else ""


def is_telling(number_format: str) -> bool:
    return _reading(number_format) != _Reading()


def shown(value: float, number_format: str, plain_text: str | None = None) -> str:
    """Such as 7.5%, ¥1200 or 000421. A caller who has the `plain` text saves making it again."""
    prefix, suffix, percent, template = _reading(number_format)
    if value <= 0 and (below_zero := _other_reading_below_zero(number_format)):
        return _with_other_words(value, below_zero) if value else "0"
    if value < 0:
        return "-" + shown(-value, number_format)
    if percent:
        return f"{prefix}{value * 100:.15g}{suffix}"
    digits = plain_text or plain(float(value))
    if template and digits.isdigit():
        digits = _filled(template, digits)
    return f"{prefix}{digits}{suffix}"


def _with_other_words(value: float, reading: _Reading) -> str:
    """Such as 亏损-5 or -5 Dr. The sign stays, though the format hides it, since it counts in a sum."""
    digits = f"{value * 100:.15g}" if reading.percent else plain(float(value))
    return f"{reading.prefix}{digits}{reading.suffix}"


def _filled(template: str, digits: str) -> str:
    places = template.count("0")
    digits = digits.zfill(places)
    following = iter(digits[-places:])
    return digits[:-places] + "".join(next(following) if char == "0" else char for char in template)


@functools.cache
def _reading(number_format: str) -> _Reading:
    """Of the format's first section, which is for numbers above zero."""
    above_zero, *_ = _sections(number_format)
    return _section_reading(above_zero)


@functools.cache
def _other_reading_below_zero(number_format: str) -> _Reading | None:
    """Of the second section, if it has words of its own, as in `0" Cr";0" Dr"`."""
    above_zero, below_zero, *_ = [*_sections(number_format), []]
    if not any(token.lower() in _DIGITS for token in below_zero):
        return None
    reading = _section_reading(below_zero)
    if _words(reading) == _words(_section_reading(above_zero)):
        return None
    return reading._replace(prefix=reading.prefix.translate(_NO_SIGNS), suffix=reading.suffix.translate(_NO_SIGNS))


def _words(reading: _Reading) -> list[str]:
    return [char for char in reading.prefix + reading.suffix if char not in _NO_MEANING]


def _sections(number_format: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _section_reading(tokens: list[str]) -> _Reading:
    places = [index for index, token in enumerate(tokens) if token.lower() in _DIGITS]
    has_condition = any(token.startswith(("[<", "[>", "[=")) for token in tokens)
    if not places or has_condition or any(token.lower() in _DATE_LETTERS for token in tokens):
        return _Reading()
    before = tokens[: places[0]]
    number = tokens[places[0] : places[-1] + 1]
    after = tokens[places[-1] + 1 :]
    prefix = "".join(map(_literal, before)).lstrip(_NO_MEANING)
    suffix = "".join(map(_literal, after)).rstrip(_NO_MEANING)
    # A comma after the digits, or a point that is only drawn, shows thousands or 万. Its unit is not the value's.
    if after[:1] == [","] or "." in map(_literal, number):
        return _Reading(prefix)
    if "%" in tokens:
        return _Reading(prefix, "%" + suffix, percent=True)
    template = "".join(token if token == "0" else _literal(token) for token in number)
    is_code = number.count("0") > 1 and {"#", "?", *_NOT_LITERAL}.isdisjoint(token.lower() for token in number)
    return _Reading(prefix, suffix, template=template if is_code else "")


def _literal(token: str) -> str:
    """What a token shows as it is."""
    if token.startswith("[$"):  # A currency, and then a locale.
        return token[2:].rstrip("]").partition("-")[0]
    if token.startswith(("[", "_", "*")) or token.lower() in _NOT_LITERAL or token.lower() in _DIGITS:
        return ""
    if token.startswith(("\\", "!")):
        return token[1:]
    return token.strip('"')
