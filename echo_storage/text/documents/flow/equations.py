"""Equations on one line, with brackets wherever the layout grouped something."""

import itertools
import re

from echo_storage.text.documents import marks
from echo_storage.text.documents.markup import Element, name_of

_AROUND = {"num": "({})", "den": "/({})", "sup": "^({})", "sub": "_({})", "deg": "[{}]"}
_MATHML = {
    "mfrac": "({0})/({1})",
    "mroot": "√[{1}]({0})",
    **dict.fromkeys(("msup", "mover"), "{0}^({1})"),
    **dict.fromkeys(("msub", "munder"), "{0}_({1})"),
    **dict.fromkeys(("msubsup", "munderover"), "{0}_({1})^({2})"),
}
_NO_LINE = re.compile(r"0(\.0*)?[a-z]*")
_OFF = ("0", "false", "off", "noStrike")


def office_math(element: Element) -> str:
    """An equation of Word or PowerPoint."""
    name = name_of(element)
    if name == "t":
        return element.text or ""
    if name.endswith("Pr") or name in ("del", "moveFrom"):
        return ""
    text = _structure(element, name)
    if name in _AROUND and text:
        return _AROUND[name].format(text)
    if name == "r" and _setting(element, "strike", "0") not in _OFF:
        return marks.struck(text)
    if name == "r" and _setting(element, "vanish", "0") not in _OFF:
        return marks.hidden(text)
    return text


def _structure(element: Element, name: str) -> str:
    def each(part: str) -> list[str]:
        return [office_math(child) for child in element if name_of(child) == part]

    def one(part: str) -> str:
        return "".join(each(part))

    match name:
        case "d":
            inside = _setting(element, "sepChr", "|").join(each("e"))
            return _setting(element, "begChr", "(") + inside + _setting(element, "endChr", ")")
        case "rad":
            return f"√{one('deg')}({one('e')})"
        case "nary":
            return f"{_setting(element, 'chr', '∫')}{one('sub')}{one('sup')}({one('e')})"
        case "func":
            return one("fName") + _bracketed(one("e"))
        case "f" if _setting(element, "type", "bar") == "noBar":
            return f"{one('num')} atop {one('den').removeprefix('/')}"
        case "acc":
            return _grouped(one("e")) + _setting(element, "chr", "\N{COMBINING CIRCUMFLEX ACCENT}")
        case "bar":
            side = "overline" if _setting(element, "pos", "bot") == "top" else "underline"
            return f"{side}({one('e')})"
        case "groupChr":
            return f"{_setting(element, 'chr', '⏟')}({one('e')})"
        case "limLow":
            return f"{one('e')}_({one('lim')})"
        case "limUpp":
            return f"{one('e')}^({one('lim')})"
        case "sSup":
            return _grouped(one("e")) + one("sup")
        case "m":
            return f"[{'; '.join(each('mr'))}]"
        case "mr":
            return ", ".join(each("e"))
        case "eqArr":
            return "; ".join(each("e"))
        case "oMathPara":
            return "\n".join(each("oMath"))
    return "".join(map(office_math, element))


def _setting(element: Element, name: str, default: str) -> str:
    for properties in element:
        if name_of(properties).endswith("Pr"):
            for setting in properties:
                if name_of(setting) == name:
                    return str(next(iter(setting.attrib.values()), ""))
    return default


def _bracketed(text: str) -> str:
    return text if text.startswith("(") and text.find(")") == len(text) - 1 else f"({text})"


def _grouped(text: str) -> str:
    has_operator = any(sign in text for sign in "+-−/")
    return f"({text})" if has_operator and not text.endswith((")", "]", "|", "}")) else text


def mathml(element: Element) -> str:
    """An equation of OpenDocument or a web page."""
    name = name_of(element)
    if name in ("annotation", "annotation-xml", "mphantom"):
        return ""
    parts = [mathml(child) for child in element if name_of(child)]
    word = (element.text or "").strip()
    if name in ("mi", "mtext") and len(word) > 1 and element.getnext() is not None:
        return f"{word} " if name_of(element.getparent()) in ("math", "mrow") else word  # As in "sin x".
    if name == "mfrac" and _NO_LINE.fullmatch(element.get("linethickness", "")):
        return " atop ".join(f"({part})" for part in parts)
    if name in _MATHML:
        first, second, third, *_ = [*parts, "", "", ""]
        return _MATHML[name].format(_grouped(first) if name == "msup" else first, second, third)
    match name:
        case "msqrt":
            return f"√({''.join(parts)})"
        case "mfenced":
            return f"{element.get('open', '(')}{', '.join(parts)}{element.get('close', ')')}"
        case "menclose" if "strike" in element.get("notation", ""):
            return marks.struck("".join(parts))
        case "mmultiscripts" if parts:
            return _with_scripts([name_of(child) for child in element if name_of(child)], parts)
        case "mtable":
            return f"[{'; '.join(parts)}]"
        case "mtr":
            return ", ".join(parts)
    return word + "".join(parts)


def _with_scripts(names: list[str], parts: list[str]) -> str:
    """A base, then its lower and upper scripts in turn, and after `mprescripts` those that stand before it."""

    def scripts(texts: list[str]) -> str:
        return "".join(f"{sign}({text})" for sign, text in zip(itertools.cycle("_^"), texts) if text)

    divide = names.index("mprescripts") if "mprescripts" in names else len(names)
    return scripts(parts[divide + 1 :]) + parts[0] + scripts(parts[1:divide])
