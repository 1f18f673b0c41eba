"""A list item's number, written in one of the styles that Word names."""

import string

_DIGITS = "〇一二三四五六七八九"
_ROMAN = {"M": 1000, "CM": 900, "D": 500, "CD": 400, "C": 100, "XC": 90, "L": 50, "XL": 40}
_ROMAN |= {"X": 10, "IX": 9, "V": 5, "IV": 4, "I": 1}
_LARGEST = 9999  # Beyond this, and in a style that is not known, a number is written in digits.


def _from(first: str, count: int) -> str:
    return "".join(chr(ord(first) + index) for index in range(count))


_SEQUENCES = {
    "decimalEnclosedCircle": _from("①", 20),
    "decimalEnclosedCircleChinese": _from("①", 20),
    "decimalEnclosedParen": _from("⑴", 20),
    "decimalEnclosedFullstop": _from("⒈", 20),
    "ideographEnclosedCircle": _from("㈠", 10),
    "ideographTraditional": "甲乙丙丁戊己庚辛壬癸",
    "ideographZodiac": "子丑寅卯辰巳午未申酉戌亥",
    "aiueoFullWidth": "アイウエオカキクケコサシスセソタチツテトナニヌネノ",
    "irohaFullWidth": "イロハニホヘトチリヌルヲワカヨタレソツネナラム",
    "ganada": "가나다라마바사아자차카타파하",
    "russianLower": "абвгдежзиклмнопрстуфхцчшщыэюя",
    "russianUpper": "АБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЫЭЮЯ",
}
_ALPHABETS = {"lowerLetter": string.ascii_lowercase, "upperLetter": string.ascii_uppercase}
_DIGIT_SETS = {
    "ideographDigital": _DIGITS,
    "taiwaneseDigital": _DIGITS,
    "decimalFullWidth": _from("０", 10),
}
_COUNTING = (
    *("chineseCounting", "chineseCountingThousand", "japaneseCounting"),
    *("taiwaneseCounting", "taiwaneseCountingThousand"),
)
_LEGAL_DIGITS = {"chineseLegalSimplified": "零壹贰叁肆伍陆柒捌玖", "ideographLegalTraditional": "零壹貳參肆伍陸柒捌玖"}


def numeral(number: int, style: str) -> str:
    if style in ("none", "bullet"):
        return ""
    if style == "decimalZero":
        return f"{number:02}"
    if not 0 < number <= _LARGEST:
        return str(number)
    if number <= len(_SEQUENCES.get(style, "")):
        return _SEQUENCES[style][number - 1]
    if style in _ALPHABETS:
        rounds, index = divmod(number - 1, 26)
        return _ALPHABETS[style][index] * (rounds + 1)  # After z come aa, bb and cc.
    if style in _DIGIT_SETS:
        return "".join(_DIGIT_SETS[style][int(digit)] for digit in str(number))
    if style in _COUNTING:
        words = _chinese(number, "零" + _DIGITS[1:], "十百千")
        return words.removeprefix("一") if 10 <= number < 20 else words
    if style in _LEGAL_DIGITS:
        return _chinese(number, _LEGAL_DIGITS[style], "拾佰仟")
    if style == "upperRoman":
        return _roman(number)
    if style == "lowerRoman":
        return _roman(number).lower()
    if style in ("ordinal", "ordinalText"):
        suffix = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
        return f"{number}{suffix}"
    return str(number)


def _chinese(number: int, digits: str, units: str) -> str:
    zero = digits[0]
    words = ""
    for power in reversed(range(len(str(number)))):
        digit = number // 10**power % 10
        if digit:
            words += digits[digit] + ("", *units)[power]
        elif not words.endswith(zero):
            words += zero
    return words.removesuffix(zero)


def _roman(number: int) -> str:
    letters = ""
    for letter, value in _ROMAN.items():
        count, number = divmod(number, value)
        letters += letter * count
    return letters
