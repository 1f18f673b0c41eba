"""A stored file as text, whether it is a text file or a document."""

import contextlib
from collections.abc import Iterator
from typing import IO

from echo_storage.errors import BackendError, MissingExtraError, NotTextError
from echo_storage.spaces.space import Space
from echo_storage.text.documents import formats
from echo_storage.text.documents.formats import Format
from echo_storage.text.media import extension
from echo_storage.text.remembering import learned_of
from echo_storage.text.source import Text, converted_text, plain_text


@contextlib.contextmanager
def text_of(
    space: Space,
    stream: IO[bytes],
    key: str,
    encoding: str | None,
    sha256: str | None = None,
    *,
    live: bool = True,
    rendered: bool = False,
    recognise: bool = False,
) -> Iterator[Text]:
    """A text file or a document, as text.

    Args:
        space: Where the file is.
        stream: Its content.
        key: Its key there.
        encoding: What to decode a text file as, in place of what is detected.
        sha256: The stream's hash, if that is known.
        live: False for content that need not be at its key, such as an earlier version.
        rendered: Convert a notebook, an e-mail or RTF too.
        recognise: Run OCR, if the settings allow it. Without this, only what was recognised before is used.
    """
    name = space.files.show(key)
    converted = None
    if kind := _format_of(space, stream, key, rendered):
        converted = _converted(space, stream, kind, name, sha256 or learned_of(stream).hash_of(stream), recognise)
    if converted is None:
        yield plain_text(stream, name, space.config.text.encodings, encoding)
        return
    with converted:
        if live and space.files.stat(key) is None:  # It was purged while it was being converted.
            space.conversions.erase()
        yield converted_text(converted, name)


def _format_of(space: Space, stream: IO[bytes], key: str, rendered: bool) -> Format | None:
    if kind := formats.format_of(stream, extension(key)):
        return kind
    stream.seek(0)
    head = stream.read(formats.HEAD_BYTES)
    if space.config.text.ocr and formats.is_picture(head):
        return formats.PICTURE
    return formats.source_format_of(head, extension(key)) if rendered else None


def _converted(
    space: Space, stream: IO[bytes], kind: Format, name: str, sha256: str, recognise: bool
) -> IO[bytes] | None:
    """None for a file that is shown, or described, as it is stored after all."""
    conversions = space.conversions
    if kind in formats.SOURCES:
        # What cannot be rendered is still text.
        with contextlib.suppress(NotTextError, MissingExtraError, BackendError):
            return conversions.open(stream, kind, name, sha256)
        return None
    may_be_scanned = space.config.text.ocr and kind in formats.SCANNABLE
    if may_be_scanned and not recognise and (recognised := conversions.recognised(sha256)):
        return recognised
    if kind != formats.PICTURE:
        return conversions.open(stream, kind, name, sha256, ocr=may_be_scanned and recognise)
    if recognise:
        with contextlib.suppress(NotTextError):  # It has no words in it.
            return conversions.open(stream, kind, name, sha256, ocr=True)
    return None
