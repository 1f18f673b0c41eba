"""What a search that found nothing would have found, had it been put a little differently."""

import contextlib
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from echo_storage.errors import NotFoundError, StorageError, listed, quoted
from echo_storage.spaces import SpaceRouter
from echo_storage.text.clipping import one_line, shorten
from echo_storage.text.patterns import compile_pattern
from echo_storage.text.restyling import FULL_WIDTH, LOOK_ALIKES, plain

_PATHS_NAMED = 5
_PATTERN_BYTES = 200
_LETTER_OR_CLASS = re.compile(r"\[[^]]+\]|[^\W\d_]")
_ESCAPE = re.compile(r"\\.", re.DOTALL)
_SYNTAX = re.compile(r"[\\^$.|?*+()[\]{}]")
# In grep's basic syntax, these take a backslash to be special.
_FROM_BASIC_SYNTAX = {f"\\{char}": char for char in "|()+?{}"} | {r"\<": r"\b", r"\>": r"\b"}


class _Variant(NamedTuple):
    expression: str
    advice: str


def of_glob(files: SpaceRouter, pattern: str, path: str, *, argument: str = "pattern") -> str:
    """A sentence that names the files which nearly match, or nothing."""
    any_case = _LETTER_OR_CLASS.sub(_in_either_case, pattern)
    if any_case != pattern and (found := _glob(files, any_case, path)):
        return f" Case counts, and these differ only in it: {found}"
    for wider in _wider_globs(pattern):
        if found := _glob(files, wider, path):
            return f' With {argument}="{wider}", these would: {found}'
    return ""


def of_pattern(
    files: SpaceRouter,
    pattern: str,
    path: str,
    *,
    glob: str | None,
    literal: bool,
    ignore_case: bool,
    encoding: str | None,
) -> str:
    """A sentence that says how the pattern would match, and where; or nothing. One more search tries every way."""
    as_given = _escaped(pattern) if literal else pattern
    variants = [each for each in _variants(pattern, literal=literal) if _is_valid(each.expression)]
    if not ignore_case and pattern.lower() != pattern.upper():
        variants.insert(0, _Variant(as_given, ""))
    if not variants:
        return ""
    any_variant = "|".join(f"(?:{each.expression})" for each in variants)
    try:
        found = files.grep(any_variant, path, glob=glob, ignore_case=True, encoding=encoding, limit=1, rendered=True)
    except StorageError:
        return ""
    if not found.matches:
        return ""
    [match] = found.matches
    line = match.text.encode()
    for either_case in (ignore_case, True):
        for variant in variants:
            if compile_pattern(variant.expression, ignore_case=either_case)(line, 0, len(line)):
                changes = [variant.advice] if variant.advice else []
                if either_case and not ignore_case:
                    changes.append("ignore_case=true")
                return f" With {' and '.join(changes)} it would match, first at {one_line(match.path)}:{match.line}."
    return ""


def of_section(files: SpaceRouter, path: str, words: str) -> str | None:
    """The one title that has these words, as `第47条 违约责任` has `第47条`. Several are an error that names them."""
    wanted = plain(words).strip()
    # `Article 4` is no part of `Article 47` or `Article 4.1`.
    whole = re.compile(rf"(?<![a-z0-9])(?<!\d\.){re.escape(wanted)}(?![a-z0-9]|\.\d)", re.IGNORECASE)
    named = [each for each in files.outline(path) if each.kind in ("heading", "sheet")]
    titles = [each.title for each in named if wanted and whole.search(plain(each.title))]
    if len(titles) > 1:
        choices = listed([quoted(title) for title in titles], _PATHS_NAMED)
        raise NotFoundError(f"Several sections have {quoted(words)} in their titles: {choices}. Give a whole title.")
    return titles[0] if titles else None


def _variants(pattern: str, *, literal: bool) -> Iterator[_Variant]:
    extended = _ESCAPE.sub(lambda escape: _FROM_BASIC_SYNTAX.get(escape[0], escape[0]), pattern)
    has_syntax = _SYNTAX.search(pattern) is not None
    if extended != pattern and not literal:
        yield _Variant(extended, f'pattern="{shorten(extended, _PATTERN_BYTES)}" (no backslash before | or a group)')
    if has_syntax and literal:
        yield _Variant(pattern, "literal=false")
    if has_syntax and not literal:
        yield _Variant(_escaped(pattern), "literal=true")
    if literal or not has_syntax:
        composed = plain(unicodedata.normalize("NFC", pattern))
        any_form = "".join(_in_any_form(char, full_width=not pattern.isascii()) for char in composed)
        if any_form != _escaped(pattern):
            unless_literal = " and literal=false" if literal else ""
            yield _Variant(any_form, f'pattern="{any_form}"{unless_literal} (characters that look alike)')


def _wider_globs(pattern: str) -> Iterator[str]:
    if "," in pattern and "{" not in pattern:
        yield "{" + ",".join(part.strip() for part in pattern.split(",")) + "}"
    if "/" in pattern.rstrip("/") and not pattern.startswith(("/", "**")):
        yield "**/" + pattern.removeprefix("./")
    if "/*" in pattern and "**" not in pattern:
        folder, _, name = pattern.rpartition("/")
        yield f"{folder}/**/{name}"
    if "*" not in pattern:
        if "/" not in pattern:
            yield f"*{pattern}*"
        yield f"{pattern.rstrip('/')}/**" if "/" in pattern else f"**/{pattern}/**"


def _glob(files: SpaceRouter, pattern: str, path: str) -> str:
    with contextlib.suppress(StorageError):
        return listed([one_line(each) for each in files.glob(pattern, path)], _PATHS_NAMED)
    return ""


def _in_either_case(found: re.Match[str]) -> str:
    text = found[0]
    lower = text.lower()
    upper = text.upper()
    return f"[{lower}{upper}]" if lower != upper and len(lower + upper) == 2 else text


def _in_any_form(char: str, *, full_width: bool) -> str:
    """An expression for a character and all that look like it. What cannot be seen is spelled out, to be copied."""
    if char == " ":
        return r"\s"
    letter, *accents = list(unicodedata.normalize("NFD", char))
    if accents and all(map(unicodedata.combining, accents)):
        spelled_out = "".join(rf"\x{{{ord(accent):x}}}" for accent in accents)
        return f"({char}|{_escaped(letter)}{spelled_out})"
    others = LOOK_ALIKES.get(char, "")
    if full_width and ord(char) in FULL_WIDTH:
        others += char.translate(FULL_WIDTH)
    return f"[{re.escape(char)}{others}]" if others else _escaped(char)


def _escaped(text: str) -> str:
    return _SYNTAX.sub(r"\\\g<0>", text)


def _is_valid(expression: str) -> bool:
    try:
        compile_pattern(expression)
    except StorageError:
        return False
    return True
