"""Changing some lines of a log that others are adding to."""

import contextlib
from collections.abc import Callable, Iterator
from typing import IO

from echo_storage.errors import NotFoundError
from echo_storage.layout import Usage
from echo_storage.volume import Volume
from echo_storage.volume.base import BLOCK


def lines_of(volume: Volume, key: str) -> Iterator[bytes]:
    with contextlib.suppress(NotFoundError), volume.open(key) as stream:
        yield from stream


def rewrite_lines(volume: Volume, key: str, change: Callable[[bytes], bytes], *, dry_run: bool) -> Usage:
    """Replace each line by `change(line)`. Returns how many differ, and their size before.

    The lines are judged first, so that the log's writers wait only while it is copied.
    """
    replacements = {}
    for line in lines_of(volume, key):
        replacement = change(line)
        if replacement != line:
            replacements[line] = replacement

    def rewritten(stream: IO[bytes]) -> Iterator[bytes]:
        while lines := stream.readlines(BLOCK):
            yield b"".join([replacements.get(line, line) for line in lines])

    if replacements and not dry_run:
        with contextlib.ExitStack() as opened:  # A generator that a failed write abandons would not close it.
            volume.update(key, lambda old: rewritten(opened.enter_context(old.open())) if old else None)
    return Usage(len(replacements), sum(map(len, replacements)))
