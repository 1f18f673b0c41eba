"""One number, as people write it."""

import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

_LONGEST = 64
_SIGNS = str.maketrans({"−": "-", "–": "-", "‐": "-", "’": "'", "\u200b": None, "\u200e": None, "\ufeff": None})
_SHAPE = re.compile(
    r"(?P<before>\D*?)(?P<digits>(?:(?<![A-Za-z])[.,])?\d(?:[\d.,' ]*\d)?)"
    r"(?P<exponent>(?:e[+-]?|E[+-])\d{1,3})?(?P<after>\D*)",
    re.ASCII,
)
# The second way of grouping is India's: 12,34,567.
_WITH_POINT = re.compile(r"(?:\d*|[1-9]\d{0,2}(?:([,' ])\d{3})(?:\1\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d+)?")
_WITH_COMMA = re.compile(r"(?:\d*|[1-9]\d{0,2}(?:([.' ])\d{3})(?:\1\d{3})*)(?:,\d+)?")
_NO_GROUPS = str.maketrans("", "", ",' ")
_COMMA_TO_POINT = str.maketrans(",", ".", ".' ")
_CODE = re.compile(r"'?(?:0\d+|\d{16,}|\d{17}[Xx]|\+\d{10,})", re.ASCII)

_CURRENCIES = {
    **dict.fromkeys(("¥", "元", "块", "rmb", "cny", "人民币", "cn¥"), "¥"),
    **dict.fromkeys(("$", "usd", "us$", "美元"), "$"),
    **dict.fromkeys(("€", "eur", "euro", "欧元"), "€"),
    **dict.fromkeys(("£", "gbp", "英镑"), "£"),
    **dict.fromkeys(("円", "jpy", "jp¥", "日元"), "JPY"),
    **dict.fromkeys(("hk$", "hkd", "港元", "港币"), "HKD"),
    **dict.fromkeys(("₹", "inr", "rs"), "₹"),
    **dict.fromkeys(("₩", "krw", "원"), "₩"),
    **dict.fromkeys(("₽", "rub", "руб"), "₽"),
    **{sign: sign.upper() for sign in ("r$", "nt$", "a$", "c$", "s$", "kr", "zł", "kč", "₺", "₫", "฿", "₱", "₪")},
    **{code: code.upper() for code in ("chf", "cad", "aud", "nzd", "sgd", "twd", "sek", "nok", "dkk", "pln", "brl")},
}
# Not 年, 月, 号 or 楼, which make a label of a number.
_UNITS = frozenset(
    {"kg", "g", "mg", "t", "lb", "lbs", "oz", "km", "m", "cm", "mm", "l", "ml", "kwh", "kw", "°c", "kb", "mb", "gb"}
    | {"h", "hr", "hrs", "hours", "min", "s", "ms", "days", "pcs", "units", "件", "个", "台", "箱", "套", "只", "张"}
    | {
        "瓶",
        "包",
        "份",
        "人",
        "次",
        "吨",
        "克",
        "斤",
        "公斤",
        "千克",
        "米",
        "公里",
        "平方米",
        "升",
        "天",
        "小时",
        "分钟",
    }
)
_POWERS = {"万亿": 12, "千万": 7, "百万": 6, "亿": 8, "億": 8, "万": 4, "萬": 4, "千": 3}
_FRACTIONS = {"%": -2, "‰": -3}
_SCALE_AND_REST = re.compile(rf"({'|'.join(_POWERS)})([^\s()（）\[\]【】/_,，;；]*)")


class Number(NamedTuple):
    """`1,200` has two readings, `1,200.50` has one, and `1200` has the same one twice. Each is plain digits."""

    with_point: str | None  # If the decimal mark is a point.
    with_comma: str | None
    unit: str = ""  # A currency or a measure.
    scale: str = ""  # Such as % or 万.

    @property
    def mark(self) -> str:
        """The decimal mark that this number proves, if any."""
        if self.with_comma is None:
            return "."
        return "," if self.with_point is None else ""

    @property
    def is_ambiguous(self) -> bool:
        return not self.mark and self.with_point != self.with_comma

    def value(self, mark: str, *, counted_in: str = "") -> str:
        """Counted in 万, `12万` and `12` are both 12, and `1亿` is 10000."""
        digits = self.with_comma if (self.mark or mark) == "," else self.with_point
        assert digits is not None
        if not self.scale:
            return digits
        power = _FRACTIONS.get(self.scale) or _POWERS[self.scale] - _POWERS.get(counted_in, 0)
        return f"{Decimal(f'{digits}e{power}'):f}"


def read_number(text: str) -> Number | None:
    if len(text) > _LONGEST:
        return None
    if not text.isascii():
        if any(unicodedata.category(char) == "No" for char in text):
            return None  # A footnote's mark, as in 100¹ or 200②, would become one more digit.
        text = unicodedata.normalize("NFKC", text).translate(_SIGNS)
    shape = _SHAPE.fullmatch(text)
    if shape is None:
        return None
    before = shape["before"].removeprefix("'")
    after = shape["after"].removeprefix(",-").removeprefix(".-")  # 12,- is twelve, with no cents.
    affixes = _read_affixes(before, after) if before or after else _Affixes()
    if affixes is None:
        return None
    digits = shape["digits"]
    with_point = None
    with_comma = None
    if _WITH_POINT.fullmatch(digits):
        with_point = _plain(affixes.sign + digits.translate(_NO_GROUPS), shape["exponent"])
    if _WITH_COMMA.fullmatch(digits):
        with_comma = _plain(affixes.sign + digits.translate(_COMMA_TO_POINT), shape["exponent"])
    if with_point is None and with_comma is None:
        return None
    return Number(with_point, with_comma, affixes.unit, affixes.scale)


def is_code(text: str) -> bool:
    """Whether these digits would lose something as a number, as `007` and an 18-digit id would."""
    return _CODE.fullmatch(text) is not None


def is_unit(text: str) -> bool:
    return _read_affixes("", text) is not None


def scale_named(heading: str) -> str:
    """The 万 of `金额(万元)`. `万科销售额` and `重量(千克)` have none."""
    for found in _SCALE_AND_REST.finditer(heading):
        if found[0] not in _UNITS and is_unit(found[2].removesuffix("人民币").replace("人次", "人")):
            return found[1]
    return ""


def is_fraction(scale: str) -> bool:
    return scale in _FRACTIONS


def digits_of(value: float) -> str:
    """A workbook's number, to the 15 digits that a spreadsheet keeps."""
    digits = f"{value:.15g}"
    return f"{Decimal(digits):f}" if "e" in digits else digits


class _Affixes(NamedTuple):
    sign: str = ""
    unit: str = ""
    scale: str = ""


def _read_affixes(before: str, after: str) -> _Affixes | None:
    minuses = (before + after).count("-")
    if "(" in before and ")" in after:
        minuses += 1
        before = before.replace("(", "", 1)
        after = after.replace(")", "", 1)
    if minuses > 1:
        return None
    before = before.strip(" +-.").lower()
    after = after.strip(" -.").lower()
    if before and before not in _CURRENCIES:
        return None
    scale = ""
    if after not in _UNITS:  # 千克 is no thousand of anything.
        scale = next((word for word in (*_POWERS, *_FRACTIONS) if after.startswith(word)), "")
        after = after.removeprefix(scale).strip()
    if after and after not in _CURRENCIES and after not in _UNITS:
        return None
    unit = _CURRENCIES.get(after, after) or _CURRENCIES.get(before, "")
    return _Affixes("-" if minuses else "", unit, scale)


def _plain(digits: str, exponent: str | None) -> str:
    return f"{Decimal(digits + exponent):f}" if exponent else digits
