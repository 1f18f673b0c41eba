"""Reading files into the grep index."""

import contextlib
import functools
import importlib.util
import io
import math
from typing import IO

from echo_storage.errors import NotTextError, StorageError
from echo_storage.spaces.indexing.grep_index import GrepIndex
from echo_storage.spaces.indexing.inventory import Version, version_of
from echo_storage.spaces.indexing.signatures import signature_of
from echo_storage.spaces.space import Space
from echo_storage.spaces.viewing import text_of
from echo_storage.text.documents import formats
from echo_storage.text.media import extension
from echo_storage.text.source import is_plain
from echo_storage.units import MB
from echo_storage.volume import BLOCK, Node

MAX_TEXT_BYTES = 8 * MB
_MAX_FILE_BYTES = 64 * MB


@functools.cache
def can_sign() -> bool:
    """Making signatures takes numpy, of the `index` extra. Using them does not."""
    return importlib.util.find_spec("numpy") is not None


class Signer:
    """Adds files to an index, until it has read `budget` bytes. It starts an index only after `patience` files."""

    def __init__(self, space: Space, index: GrepIndex, *, budget: float = math.inf, patience: int = 0) -> None:
        self._space = space
        self._index = index
        self._budget = budget
        self.is_willing = can_sign()
        self._patience = patience

    def sign(self, node: Node) -> None:
        """Whatever goes wrong here is met again by the search, which knows what to say."""
        if not self.is_willing or not self._has_index():
            return
        version = version_of(node)
        if version is None or self._index.entry(node.key, version):
            return
        try:
            text = self._text(node)
        except _NotText as refusal:
            self._add(node.key, version, None, str(refusal))
        except StorageError:
            return
        else:
            self._add(node.key, version, text)
        if self._budget <= 0:
            self.is_willing = False

    def _has_index(self) -> bool:
        """The file is made before anything is read, so that a purge in between shows by its absence."""
        if self._index.exists:
            return True
        if self._patience:
            self._patience -= 1
            return False
        with self._index.lock:
            if not self._index.has_room(self._space, 0) or not self._index.save(self._space):
                self.is_willing = False
        return self._index.exists

    def _text(self, node: Node) -> bytes | None:
        """The text that grep sees, or None for a file that gets no signature."""
        head = node.head(BLOCK)
        self._budget -= len(head)
        if formats.source_format_of(head, extension(node.name)):
            return None  # It has two texts, its source and what it shows.
        is_whole = len(head) < BLOCK
        if is_whole and is_plain(head):
            return head
        if not is_whole and node.stat().size > _MAX_FILE_BYTES:
            return None
        with io.BytesIO(head) if is_whole else node.open() as stream:
            kind = formats.format_of(stream, extension(node.name))
            if self._space.config.text.ocr and (kind in formats.SCANNABLE or formats.is_picture(head)):
                return None  # Its text changes once it has been recognised.
            return self._decoded(node.key, stream, is_document=kind is not None)

    def _decoded(self, key: str, stream: IO[bytes], *, is_document: bool) -> bytes | None:
        whole = bytearray()
        with contextlib.ExitStack() as stack:
            try:
                text = stack.enter_context(text_of(self._space, stream, key, None))
            except NotTextError as error:
                path = self._space.files.show(key) + " "
                if is_document or not str(error).startswith(path):
                    raise  # Whether a document is refused is for the converter's cache to say.
                raise _NotText(str(error).removeprefix(path)) from None
            for block in text.blocks():
                whole += block
                self._budget -= len(block)
                if len(whole) > MAX_TEXT_BYTES:
                    return None
        return bytes(whole)

    def _add(self, key: str, version: Version, text: bytes | None, refusal: str = "") -> None:
        if not self._index.has_room(self._space, len(text or b"")):
            self.is_willing = False
            return
        signature = b"" if text is None else signature_of(text)
        with self._index.lock:
            self._index.add(key, version, signature=signature, refusal=refusal)


class _NotText(Exception):
    """A file is no text and no document. The message says so, after its path."""
