"""`.gitignore` rules at every depth, read as git reads them, for a walk that does not enter ignored folders.

The rules come with a cloned repository, so they run on RE2. The tests compare the outcome with git's own.
"""

import codecs
import contextlib
import functools
import os
import re
from collections.abc import Callable
from typing import NamedTuple

IGNORE_FILE = ".gitignore"
MAX_IGNORE_BYTES = 1 << 20

_TOKEN = re.compile(rb"\\.|\[[!^]?\]?(?:\[:[a-z]+:\]|\\.|[^]\\])*+\]|\*+|.", re.DOTALL)
_IN_CLASS = re.compile(rb"\[:[a-z]+:\]|\\.|.", re.DOTALL)


class IgnoreRules(NamedTuple):
    """The rules in force in one folder: each file with the length of its folder's key, the nearest first."""

    files: tuple[tuple[int, bytes], ...] = ()

    def with_file(self, folder: str, content: bytes) -> "IgnoreRules":
        return IgnoreRules(((len(folder) + bool(folder), content), *self.files))

    def ignores(self, key: str, *, is_dir: bool) -> bool:
        for skip, content in self.files:
            # A folder is marked with a byte that no name holds.
            if (verdict := _compile(content)(os.fsencode(key[skip:]) + b"\0" * is_dir)) is not None:
                return verdict
        return False


@functools.lru_cache(maxsize=256)
def _compile(content: bytes) -> Callable[[bytes], bool | None]:
    import re2

    options = re2.Options()
    options.encoding, options.log_errors, options.max_mem = re2.Options.Encoding.LATIN1, False, 64 << 20
    rules, ignores = re2.Set.FullMatchSet(options), []
    for line in content.removeprefix(codecs.BOM_UTF8).split(b"\n"):
        if not line.startswith(b"#") and (expression := _translate(line.removesuffix(b"\r").removeprefix(b"!"))):
            with contextlib.suppress(re2.error):  # git passes over what it cannot parse.
                rules.Add(expression)
                ignores.append(not line.startswith(b"!"))
    try:
        rules.Compile()
    except re2.error:  # Too large. Leaving nothing out is the safe side.
        return lambda path: None
    return lambda path: ignores[max(matched)] if (matched := rules.Match(path)) else None


def _translate(line: bytes) -> bytes | None:
    tokens = _TOKEN.findall(line) if len(line) <= 4096 else []
    while tokens[-1:] == [b" "]:
        tokens.pop()
    if folders_only := tokens[-1:] == [b"/"]:
        tokens.pop()
    if not tokens or b"[" in tokens or b"\\" in tokens:
        return None
    parts = [b"" if b"/" in tokens else rb"(?:[^\0]*/)?"]
    tokens = [b"/", *tokens[tokens[0] == b"/" :]]
    for index, token in enumerate(tokens[1:], 1):
        if token.startswith(b"**") and tokens[index - 1] == b"/" and tokens[index + 1 : index + 2] in ([], [b"/"]):
            parts.append(rb"(?:[^\0]*/)?" if index + 1 < len(tokens) else rb"[^\0]+")
        elif token != b"/" or parts[-1] != rb"(?:[^\0]*/)?":
            parts.append(_expression(token))
    return b"".join(parts) + (rb"\0" if folders_only else rb"\0?")


def _expression(token: bytes) -> bytes:
    if token.startswith((b"*", b"?")):
        return rb"[^/\0]" + b"*" * token.startswith(b"*")
    if not token.startswith(b"["):
        return rb"\x%02x" % token[-1]
    negated = token[1:2] in (b"!", b"^")
    members = _IN_CLASS.findall(token[1 + negated : -1])
    inside = b"".join(each if each == b"-" or each.startswith(b"[:") else rb"\x%02x" % each[-1] for each in members)
    return b"[^" + inside + rb"/\0]" if negated else b"[" + inside + b"]"
