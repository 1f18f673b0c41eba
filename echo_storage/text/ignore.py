"""The patterns of ignore files, read as git reads them. `walking.rules` says which files are in force where.

The patterns come with a cloned repository, so they run on RE2. The tests compare the outcome with git's own.
"""

import codecs
import contextlib
import functools
import os
import re
import sys
from collections.abc import Callable
from typing import NamedTuple

IGNORE_FILE = ".gitignore"
MAX_IGNORE_BYTES = 1 << 20
_MAX_LINE_BYTES = 4096

Entries = dict[str, bool]  # Names in one folder, and whether each is a folder.

# What `os.fsencode` uses. A search calls `encode` itself, because it does so for every file.
_NAME_ENCODING = sys.getfilesystemencoding()
_NAME_ERRORS = sys.getfilesystemencodeerrors()

# An escaped character, a whole [class], a run of stars, or any other character.
_TOKEN = re.compile(rb"\\.|\[[!^]?\]?(?:\[:[a-z]+:\]|\\.|[^]\\])*+\]|\*+|.", re.DOTALL)
_CLASS_MEMBER = re.compile(rb"\[:[a-z]+:\]|\\.|.", re.DOTALL)

# A folder's path is matched with a NUL at its end, a byte that no name holds.
_FOLDER_MARK = b"\0"
_ANY_FOLDERS = rb"(?:[^\0]*/)?"
_ANYTHING = rb"[^\0]+"
_NAME_CHARACTER = rb"[^/\0]"

_PATTERN_LINE = re.compile(rb"^[^#\r\n]", re.MULTILINE)


class _Patterns(NamedTuple):
    """One file's patterns, compiled."""

    find: Callable[[bytes], list[int] | None]  # The numbers of those that match a path.
    is_negated: list[bool]


class _IgnoreFile(NamedTuple):
    prefix_length: int  # How much of a path names the file's own folder.
    content: bytes
    ignore_case: bool


class IgnoreRules(NamedTuple):
    """The ignore files in force in one folder, the nearest first."""

    files: tuple[_IgnoreFile, ...] = ()

    def with_file(self, folder: str, content: bytes, *, ignore_case: bool = False) -> "IgnoreRules":
        """These rules, overruled by an ignore file in `folder`."""
        if not _PATTERN_LINE.search(content):  # Such as the `info/exclude` of a new repository.
            return self
        prefix_length = len(os.fsencode(folder)) + 1 if folder else 0
        added = _IgnoreFile(prefix_length, content.lower() if ignore_case else content, ignore_case)
        return IgnoreRules((added, *self.files))

    def ignores(self, path: str, *, is_dir: bool) -> bool:
        """Whether the patterns match this very path. The folders above it are the caller's to ask about."""
        folder, _, name = path.rpartition("/")
        return bool(self.ignored_in(folder, {name: is_dir}))

    def ignored_in(self, folder: str, entries: Entries) -> Entries:
        """The same question for many entries of one folder, at much less cost for each."""
        prefix = os.fsencode(folder) + b"/" if folder else b""
        verdicts: dict[str, bool] = {}
        for prefix_length, content, ignore_case in self.files:
            find, is_negated = _compile(content)
            start = prefix[prefix_length:]
            for name, is_dir in entries.items():
                path = start + name.encode(_NAME_ENCODING, _NAME_ERRORS)
                if is_dir:
                    path += _FOLDER_MARK
                if matched := find(path.lower() if ignore_case else path):
                    # The last pattern of the nearest file decides.
                    verdicts.setdefault(name, not is_negated[max(matched)])
        return {name: entries[name] for name, is_ignored in verdicts.items() if is_ignored}


@functools.lru_cache(maxsize=256)
def _compile(content: bytes) -> _Patterns:
    import re2

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1  # git matches bytes, not characters.
    options.log_errors = False
    options.max_mem = 64 << 20
    patterns = re2.Set.FullMatchSet(options)
    is_negated: list[bool] = []
    for line in content.removeprefix(codecs.BOM_UTF8).split(b"\n"):
        if line.startswith(b"#"):
            continue
        if expression := _translate(line.removesuffix(b"\r").removeprefix(b"!")):
            with contextlib.suppress(re2.error):  # git passes over what it cannot parse.
                patterns.Add(expression)
                is_negated.append(line.startswith(b"!"))
    try:
        patterns.Compile()
    except re2.error:  # Too large. Leaving nothing out is the safe side.
        return _Patterns(lambda path: None, [])
    return _Patterns(patterns.Match, is_negated)


def _translate(pattern: bytes) -> bytes | None:
    """One pattern as a regular expression. None if it can match nothing."""
    if len(pattern) > _MAX_LINE_BYTES:
        return None
    tokens = _TOKEN.findall(pattern)
    while tokens[-1:] == [b" "]:
        tokens.pop()
    folders_only = tokens[-1:] == [b"/"]
    if folders_only:
        tokens.pop()
    if not tokens or b"[" in tokens or b"\\" in tokens:  # An unclosed class, or a backslash at the end.
        return None

    # Without a slash, a pattern matches at any depth.
    expression = b"" if b"/" in tokens else _ANY_FOLDERS
    *folders, last = _split_at_slashes(tokens)
    for part in folders:
        expression += _ANY_FOLDERS if _is_double_star(part) else _translate_name(part) + b"/"
    expression += _ANYTHING if _is_double_star(last) else _translate_name(last)
    return expression + (rb"\0" if folders_only else rb"\0?")


def _split_at_slashes(tokens: list[bytes]) -> list[list[bytes]]:
    parts: list[list[bytes]] = [[]]
    for token in tokens[1:] if tokens[0] == b"/" else tokens:
        if token == b"/":
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def _is_double_star(part: list[bytes]) -> bool:
    return len(part) == 1 and part[0].startswith(b"**")


def _translate_name(tokens: list[bytes]) -> bytes:
    return b"".join(map(_translate_token, tokens))


def _translate_token(token: bytes) -> bytes:
    if token == b"?":
        return _NAME_CHARACTER
    if token.startswith(b"*"):
        return _NAME_CHARACTER + b"*"
    if token.startswith((b"[!", b"[^")):
        return b"[^" + _translate_members(token[2:-1]) + rb"/\0]"
    if token.startswith(b"["):
        return b"[" + _translate_members(token[1:-1]) + b"]"
    return _literal(token)


def _translate_members(members: bytes) -> bytes:
    """The inside of a class. Ranges, and named classes such as `[:alpha:]`, mean the same to RE2."""
    return b"".join(
        member if member == b"-" or member.startswith(b"[:") else _literal(member)
        for member in _CLASS_MEMBER.findall(members)
    )


def _literal(token: bytes) -> bytes:
    """A character, which may come with a backslash before it."""
    return rb"\x%02x" % token[-1]
