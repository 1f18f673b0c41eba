"""Search patterns. They come from a model, so they run on RE2, in linear time."""

import re

from echo_storage.errors import InvalidArgumentError, LimitError, quoted, require_text
from echo_storage.text.encodings import UTF8, encode
from echo_storage.text.word_boundaries import Search, needs_marks, search_with_marks

__all__ = ["MAX_PATTERN_CHARS", "Search", "compile_pattern"]

MAX_PATTERN_CHARS = 4096

# RE2's own \w and \s are ASCII. Each of these is valid inside a class as well as in one of its own.
_UNICODE_CLASSES = {
    r"\w": r"\p{L}\p{M}\p{N}\p{Pc}",
    r"\W": r"\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}\p{S}\p{Z}\p{C}",
    r"\s": r"\t-\r\x{85}\p{Z}",
    r"\S": r"\p{L}\p{M}\p{N}\p{P}\p{S}\p{Cf}\p{Co}\x00-\x08\x0e-\x1f\x7f",
}
# Outside a class, a negation can be exact.
_NEGATIONS = {r"\W": r"\w", r"\S": r"\s"}
# Quoted text, a code point, an escape, a POSIX class, or any one character.
_TOKEN = re.compile(r"\\Q.*?(?:\\E|\Z)|\\u[0-9a-fA-F]{4}|\\.|\[:\^?[a-z]+:\]|.", re.DOTALL)


def compile_pattern(pattern: str, *, literal: bool = False, ignore_case: bool = False) -> Search:
    """A search of UTF-8 bytes between two indexes. No match crosses a line."""
    import re2

    if len(require_text("The pattern", pattern)) > MAX_PATTERN_CHARS:
        raise LimitError(f"The pattern is longer than {MAX_PATTERN_CHARS} characters. Search for a part of it.")
    if "\n" in pattern:
        raise _spans_lines()
    options = re2.Options()
    options.literal = literal
    options.case_sensitive = not ignore_case
    options.never_nl = True
    options.never_capture = True
    options.log_errors = False
    expression = pattern if literal else "(?m)" + _widen(pattern)

    def compiled(source: str) -> Search:
        search: Search = re2.compile(encode(source, UTF8, ""), options).search
        return search

    try:
        search = compiled(expression)
        if not literal and needs_marks(expression):
            return search_with_marks(expression, search, compiled)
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
    class_start = None  # Inside a class, the index in `parts` of its first member.
    for token in _TOKEN.findall(pattern):
        in_class = class_start is not None
        if token in _UNICODE_CLASSES:
            token = _UNICODE_CLASSES[token] if in_class else _class_for(token)
        elif token.startswith("\\u") and len(token) == len(r"\uXXXX"):
            code_point = token.removeprefix("\\u")
            token = r"\x{" + code_point + "}"
        elif token == r"\n" and not in_class:
            raise _spans_lines()
        elif token == "[" and not in_class:
            class_start = len(parts) + 1
        elif token == "]" and in_class:
            is_first_member = parts[class_start:] in ([], ["^"])  # As in `[]a]`, where it closes nothing.
            if not is_first_member:
                class_start = None
        parts.append(token)
    return "".join(parts)


def _class_for(escape: str) -> str:
    if escape in _NEGATIONS:
        return f"[^{_UNICODE_CLASSES[_NEGATIONS[escape]]}]"
    return f"[{_UNICODE_CLASSES[escape]}]"
