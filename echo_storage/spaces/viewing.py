"""A stored file as text, whether it is a text file or a document."""

import contextlib
from collections.abc import Iterator
from typing import IO

from echo_storage.spaces.space import Space
from echo_storage.text.documents import format_of
from echo_storage.text.media import extension
from echo_storage.text.source import Text, converted_text, plain_text
from echo_storage.volume.streams import sha256_of


@contextlib.contextmanager
def text_of(
    space: Space, stream: IO[bytes], key: str, encoding: str | None, sha256: str | None = None, *, live: bool = True
) -> Iterator[Text]:
    """A text file or a document, as text. `sha256` is the stream's, if that is known.

    `live` is false for content that need not be at its key, such as an earlier version.
    """
    name = space.files.show(key)
    kind = format_of(stream, extension(key))
    if kind is None:
        yield plain_text(stream, name, space.config.text.encodings, encoding)
        return
    with space.conversions.open(stream, kind, name, sha256 or sha256_of(stream)) as converted:
        if live and space.files.stat(key) is None:  # It was purged while it was being converted.
            space.conversions.erase()
        yield converted_text(converted, name)
