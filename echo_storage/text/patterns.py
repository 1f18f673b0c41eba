"""Search patterns. They come from a model, so they run on RE2, in linear time."""

import re
from collections.abc import Callable
from typing import Protocol

from echo_storage.errors import InvalidArgumentError, LimitError, quoted, require_text
from echo_storage.text.encodings import UTF8, encode

MAX_PATTERN_CHARS = 4096

# RE2's own \w and \s are ASCII. Each of these is valid inside a class as well as in one of its own.
_UNICODE = {
    r"\w": r"\p{L}\p{M}\p{N}\p{Pc}",
    r"\W": r"\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}\p{S}\p{Z}\p{C}",
    r"\s": r"\t-\r\x{85}\p{Z}",
    r"\S": r"\p{L}\p{M}\p{N}\p{P}\p{S}\p{Cf}\p{Co}\x00-\x08\x0e-\x1f\x7f",
}
_ALONE = {r"\W": "^" + _UNICODE[r"\w"], r"\S": "^" + _UNICODE[r"\s"]}
_TOKEN = re.compile(r"\\Q.*?(?:\\E|\Z)|\\u[0-9a-fA-F]{4}|\\.|\[:\^?[a-z]+:\]|.", re.DOTALL)


class Found(Protocol):
    def start(self) -> int: ...


Search = Callable[[bytes, int, int], Found | None]


def compile_pattern(pattern: str, *, literal: bool = False, ignore_case: bool = False) -> Search:
    """A search of UTF-8 bytes between two indexes. No match crosses a line."""
    import re2

    if len(require_text("The pattern", pattern)) > MAX_PATTERN_CHARS:
        raise LimitError(f"The pattern is longer than {MAX_PATTERN_CHARS} characters. Search for a part of it.")
    if "\n" in pattern:
        raise _spans_lines()
    options = re2.Options()
    options.literal, options.case_sensitive = literal, not ignore_case
    options.never_nl = options.never_capture = True
    options.log_errors = False
    try:
        search: Search = re2.compile(encode(pattern if literal else "(?m)" + _widen(pattern), UTF8, ""), options).search
    except re2.error as error:
        reason = error.args[0].decode(errors="replace").partition(": ")[0]
        raise InvalidArgumentError(
            f"{quoted(pattern)} is not a valid regular expression ({reason}; RE2 has no lookaround or backreferences). "
            "To search for this exact text, escape it with backslashes or, if you have that argument, set literal."
        ) from None
    return search


def _spans_lines() -> InvalidArgumentError:
    return InvalidArgumentError("A pattern matches inside one line. Search for one of its lines; $ is a line's end.")


def _widen(pattern: str) -> str:
    """Make `\\w` and `\\s` cover Unicode, and accept `\\uXXXX`, as the dialects that models know do."""
    parts: list[str] = []
    opened = None  # Where the class that we are in began.
    for token in _TOKEN.findall(pattern):
        if token in _UNICODE:
            token = f"[{_ALONE.get(token, _UNICODE[token])}]" if opened is None else _UNICODE[token]
        elif token.startswith("\\u") and len(token) == 6:
            token = f"\\x{{{token[2:]}}}"
        elif token == r"\n" and opened is None:
            raise _spans_lines()
        elif token == "[" and opened is None:
            opened = len(parts)
        elif token == "]" and opened is not None and parts[opened + 1 : opened + 3] not in ([], ["^"]):
            opened = None
        parts.append(token)
    return "".join(parts)
