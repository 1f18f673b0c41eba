"""What the model is told of a file that is not text: what it really is and, of an archive, what it holds."""

import re

import attrs

from echo_storage.errors import NotTextError
from echo_storage.spaces import FileCard
from echo_storage.text.archives import Listing, list_archive
from echo_storage.text.clipping import inert_json, size_of
from echo_storage.text.documents.formats import is_document_name
from echo_storage.text.media import extension
from echo_storage.tools.context import Context
from echo_storage.tools.results import ToolResult
from echo_storage.tools.wording import Mention, worded
from echo_storage.units import human_size

_HEAD_BYTES = 64
_FOOTER_BYTES = 60
_SIGNATURES = {
    "image/gif": rb"GIF8[79]a",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/webp": rb"RIFF....WEBP",
    "image/bmp": rb"BM....\0\0\0\0",
    "image/tiff": rb"II\*\0|MM\0\*",
    "image/heic": rb"....ftyphei[cx]",
    "image/avif": rb"....ftypavi[fs]",
    "audio/x-wav": rb"RIFF....WAVE",
    "audio/mpeg": rb"ID3[\2-\4]",
    "audio/flac": rb"fLaC",
    "audio/mp4": rb"....ftypM4A ",
}
_KINDS = {"image": "an image", "audio": "a sound recording"}
_HOW_TO_OPEN = Mention(" To read them, unpack it with extract_archive.", ("extract_archive",))


@attrs.frozen
class _SniffedCard(FileCard):
    """A card whose type is read off its bytes. Model services refuse a picture that comes with the wrong one."""

    _real_type: str = attrs.field(repr=False)

    @property
    def media_type(self) -> str:
        return self._real_type


def real_media_type(head: bytes) -> str | None:
    """The type of a picture or a sound, by its first bytes."""
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, head, re.DOTALL)), None)


def media_at(context: Context, path: str) -> FileCard | None:
    """A card with its real type, if the file is a picture or a sound."""
    with context.files.open(path) as stream:
        real_type = real_media_type(stream.read(_HEAD_BYTES))
    if real_type is None:
        return None
    card = context.files.download(path)
    if real_type == card.media_type:
        return card
    return _SniffedCard(card.name, card.path, card._pin, card._open, real_type)


def describe_binary(context: Context, path: str, error: NotTextError) -> ToolResult:
    """A document should have been readable. Of any other file, a description is all that there is to give."""
    if media := media_at(context, path):
        kind = _KINDS[media.media_type.partition("/")[0]]
        facts = f"{media.media_type}, {human_size(media.size)}"
        return ToolResult(f"{media.path} is {kind} ({facts}), not text.", media=media)
    card = context.files.download(path)
    if is_document_name(extension(card.name)):
        return ToolResult(str(error), is_error=True, code=error.code, media=card)
    with context.files.open(card.path) as stream:
        listing = list_archive(stream, card.path, context.files.layout.config.text.encodings)
    return ToolResult(_entries(context, card, listing) if listing else str(error), media=card)


def _entries(context: Context, card: FileCard, listing: Listing) -> str:
    files = [entry for entry in listing.entries if not entry.is_folder]
    count = f"{len(files):,}" if listing.complete else f"over {len(files):,}"
    noun = "file" if len(files) == 1 else "files"
    summary = f"{card.path} is an archive ({card.media_type}, {human_size(card.size)}) of {count} {noun}."
    rows = [summary + worded(_HOW_TO_OPEN, context.offered)]
    room = context.budget - size_of(rows[0]) - _FOOTER_BYTES
    for shown, entry in enumerate(files):
        row = f"{inert_json(entry.name)} ({human_size(entry.size)})"
        room -= size_of(row) + 1
        if room < 0:
            return "\n".join([*rows, f"[Only the first {shown:,} are shown.]"])
        rows.append(row)
    return "\n".join(rows)
