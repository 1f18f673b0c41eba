"""Which encoding a file is in, and its text as UTF-8."""

import codecs
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

from echo_storage.errors import ConfigError, EncodingError, InvalidArgumentError, quoted
from echo_storage.volume import blocks

UTF8 = "utf-8"
BOM = "\ufeff"
UTF16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

_NUL_RANGE = 8192  # A NUL this early means that the bytes are not UTF-8 text.
_SAMPLE_BYTES = 64 * 1024  # The most that detection is given.
_SHORT_SAMPLE_BYTES = 2048  # Up to here, a sample is given whole.
_NOT_FOR_FILES = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")


class _ByteOrders(NamedTuple):
    big_endian_bom: bytes
    big_endian: str
    little_endian: str


_BYTE_ORDERS = {
    "utf-16": _ByteOrders(codecs.BOM_UTF16_BE, "utf-16-be", "utf-16-le"),
    "utf-32": _ByteOrders(codecs.BOM_UTF32_BE, "utf-32-be", "utf-32-le"),
}


def is_utf8(data: bytes) -> bool:
    """Whether all of `data` is UTF-8 text."""
    if data.find(b"\0", 0, _NUL_RANGE) >= 0:
        return False
    if data.isascii():
        return True
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def unlike_utf8(stream: IO[bytes]) -> bytes | None:
    """A sample from where a stream first fails to be UTF-8 text, or None if it never does."""
    stream.seek(0)
    decoder = codecs.getincrementaldecoder(UTF8)()
    decoded_bytes = 0
    try:
        for block in blocks(stream):
            if decoded_bytes == 0 and b"\0" in block[:_NUL_RANGE]:
                return block[:_SAMPLE_BYTES]
            decoder.decode(block)
            decoded_bytes += len(block)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        return _sample_around(stream, decoded_bytes + error.start)
    return None


def _sample_around(stream: IO[bytes], offset: int) -> bytes:
    start = max(offset - _SAMPLE_BYTES // 2, 0)
    stream.seek(start)
    sample = stream.read(16 * _SAMPLE_BYTES)  # More than is needed, since most of it may be dropped below.
    if start > 0:
        # From the start of a line, so that the sample does not begin inside a character.
        sample = sample[sample.find(b"\n", 0, _SAMPLE_BYTES // 4) + 1 :]
    # Lines of ASCII say nothing about the encoding, and many of them drown those that do.
    if len(sample) > _SHORT_SAMPLE_BYTES and not sample.startswith(UTF16_BOMS):
        sample = b"".join(line for line in sample.splitlines(keepends=True) if not line.isascii())
    return sample[:_SAMPLE_BYTES]


def detect(sample: bytes, candidates: Sequence[str], *, may_be_utf8: bool = True) -> str | None:
    """The encoding of bytes that are not plain UTF-8, or None if they are not text."""
    import chardet

    # UTF-8 stays a candidate for the sake of logs that end inside a character.
    allowed = [UTF8, *candidates] if may_be_utf8 else list(candidates)
    try:
        found = chardet.detect(sample, include_encodings=allowed, no_match_encoding=UTF8, max_bytes=_SAMPLE_BYTES - 4)
    except ValueError:
        raise ConfigError("text.encodings names an encoding that cannot be detected. Remove it there.") from None
    encoding = found["encoding"]
    return canonical(encoding) if encoding else None


def is_guess(stream: IO[bytes], detected: str) -> bool:
    """Whether a detected encoding may be wrong. A BOM settles it, and hardly anything else decodes as UTF-8."""
    stream.seek(0)
    return detected != UTF8 and not stream.read(4).startswith((*UTF16_BOMS, codecs.BOM_UTF32_BE))


def canonical(encoding: str) -> str:
    """Python's name for a text encoding."""
    try:
        name = codecs.lookup(encoding).name
        round_trips = "a\n".encode(name).decode(name) == "a\n"
        if round_trips and name not in _NOT_FOR_FILES:
            return name.removesuffix("-sig")
    except (LookupError, ValueError, TypeError):
        pass
    raise InvalidArgumentError(f"{quoted(encoding)} is not a text encoding. Try utf-8, gb18030, big5 or cp1252.")


def exact_codec(encoding: str, head: bytes) -> str:
    """A codec with a fixed byte order, which reads a BOM as a character and never adds one."""
    if encoding not in _BYTE_ORDERS:
        return encoding
    orders = _BYTE_ORDERS[encoding]
    return orders.big_endian if head.startswith(orders.big_endian_bom) else orders.little_endian


def codec_of(stream: IO[bytes], encoding: str) -> str:
    """The `exact_codec` of a stream, which is left at its start."""
    stream.seek(0)
    head = stream.read(len(codecs.BOM_UTF32))
    stream.seek(0)
    return exact_codec(encoding, head)


def decoded(
    stream: IO[bytes], encoding: str, name: str, *, errors: str = "strict", keep_bom: bool = False
) -> Iterator[str]:
    """A stream's text, block by block. A character that the stream's end cuts short is shown as U+FFFD."""
    decoder = codecs.getincrementaldecoder(codec_of(stream, encoding))(errors)
    try:
        for index, block in enumerate(blocks(stream)):
            text = decoder.decode(block)
            if index == 0 and not keep_bom:
                text = text.removeprefix(BOM)
            yield text
    except UnicodeError:
        raise undecodable(name, encoding) from None
    unfinished_character, _ = decoder.getstate()
    if unfinished_character:
        yield "\ufffd"


def undecodable(name: str, encoding: str) -> EncodingError:
    return EncodingError(f"{name} does not decode as {encoding}. If you know its encoding, give it as `encoding`.")


def encode(text: str, encoding: str, name: str) -> bytes:
    """`text` as bytes for the file `name`. The error names a character that the encoding lacks."""
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        char = error.object[error.start]
        if "\ud800" <= char <= "\udfff":
            raise EncodingError(f"The text holds half of a character ({char!a}). Send it whole.") from None
        raise EncodingError(
            f"{name} is in {encoding}, which has no {char!r}. Leave that character out, or write a new file."
        ) from None
