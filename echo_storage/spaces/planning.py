"""The steps for a write, an edit, a revert or a delete. `transfer.py` has those for copies and moves."""

import contextlib
from typing import IO

from echo_storage.errors import NotTextError
from echo_storage.spaces.content import Content
from echo_storage.spaces.space import Space
from echo_storage.spaces.steps import Expect, Expected, Put, Remove
from echo_storage.text.documents import format_of
from echo_storage.text.editing import rewrite, splice
from echo_storage.text.media import extension
from echo_storage.text.source import Text, plain_text
from echo_storage.volume import OpenFile


def expecting(if_sha256: str | None) -> Expected:
    return Expect.ANYTHING if if_sha256 is None else str(if_sha256).lower()


def write(space: Space, key: str, content: Content, expected: Expected) -> Put:
    """Text takes the encoding, BOM and line ends of the file that it replaces."""
    if not isinstance(content, str) or expected is Expect.NO_FILE:
        return Put(space, key, content, expected)

    def rewritten(old: OpenFile | None) -> Content:
        if old is None:
            return content
        space.meter(key).check(len(content))
        with old.open() as stream:
            return rewrite(_editable(space, key, stream, None), content)

    return Put(space, key, expected=expected, rewrite=rewritten)


def edit(
    space: Space, key: str, old: str, new: str, *, replace_all: bool, encoding: str | None, expected: Expected
) -> Put:
    def edited(file: OpenFile | None) -> Content:
        if file is None:
            raise space.files.missing(key)
        space.meter(key).check(file.stat().size)
        with file.open() as stream:
            text = _editable(space, key, stream, encoding)
            stream.seek(0)
            return splice(stream.read(), text.encoding, text.name, old, new, replace_all=replace_all)

    return Put(space, key, expected=expected, rewrite=edited)


def remove_tree(space: Space, key: str, *, for_good: bool = False) -> list[Remove]:
    """A folder's entries before the folder. A space's root stays, and what someone else removes first is no error."""
    entry = space.files.stat(key)
    keys = [key] if key and entry else []
    if entry and entry.kind == "folder":
        keys += [node.key for node in space.files.walk(key)]
    return [Remove(space, each, missing_ok=True, for_good=for_good) for each in reversed(keys)]


def _editable(space: Space, key: str, stream: IO[bytes], encoding: str | None) -> Text:
    name = space.files.show(key)
    with contextlib.suppress(NotTextError):
        if format_of(stream, extension(key)) is None:
            return plain_text(stream, name, space.config.text.encodings, encoding)
    raise NotTextError(f"{name} is not a text file, so it would be destroyed. Write a text file beside it.")
