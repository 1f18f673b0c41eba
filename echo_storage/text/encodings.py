"""Which encoding a file is in, and its text as UTF-8."""

import codecs
from collections.abc import Iterator, Sequence
from typing import IO

from echo_storage.errors import ConfigError, EncodingError, InvalidArgumentError, quoted
from echo_storage.volume import blocks

UTF8 = "utf-8"
BOM = "\ufeff"
_SNIFF = 8192  # A NUL this early means that the bytes are not UTF-8 text.
_SHORT, _SAMPLE = 1 << 11, 1 << 16
_BYTE_ORDERS = {
    "utf-16": (codecs.BOM_UTF16_BE, "utf-16-be", "utf-16-le"),
    "utf-32": (codecs.BOM_UTF32_BE, "utf-32-be", "utf-32-le"),
}


def is_utf8(data: bytes) -> bool:
    """Whether all of `data` is UTF-8 text."""
    try:
        return data.find(b"\0", 0, _SNIFF) < 0 and (data.isascii() or bool(data.decode()))
    except UnicodeDecodeError:
        return False


def unlike_utf8(stream: IO[bytes]) -> bytes | None:
    """The first stretch of a stream that is not UTF-8 text, if it has one."""
    stream.seek(0)
    decoder, start = codecs.getincrementaldecoder(UTF8)(), 0
    try:
        for block in blocks(stream):
            if start == 0 and b"\0" in block[:_SNIFF]:
                return block[:_SAMPLE]
            decoder.decode(block)
            start += len(block)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        # From the start of a line, so that the sample does not begin inside a character.
        start += error.start
        stream.seek(begin := max(start - _SAMPLE // 2, 0))
        sample = stream.read(16 * _SAMPLE)
        if begin:
            sample = sample[sample.find(b"\n", 0, _SAMPLE // 4) + 1 :]
        # Lines of ASCII say nothing about the encoding, and many of them drown those that do.
        if len(sample) > _SHORT and not sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            sample = b"".join(line for line in sample.splitlines(keepends=True) if not line.isascii())
        return sample[:_SAMPLE]
    return None


def detect(sample: bytes, candidates: Sequence[str]) -> str | None:
    """The encoding of bytes that are not plain UTF-8, or None if they are not text."""
    import chardet

    # UTF-8 stays a candidate for the sake of logs that end inside a character.
    try:
        found = chardet.detect(
            sample, include_encodings=[UTF8, *candidates], no_match_encoding=UTF8, max_bytes=_SAMPLE - 4
        )
    except ValueError:
        raise ConfigError("text.encodings names an encoding that cannot be detected. Remove it there.") from None
    return found["encoding"] and canonical(found["encoding"])


def canonical(encoding: str) -> str:
    """Python's name for a text encoding."""
    try:
        name = codecs.lookup(encoding).name
        if "a\n".encode(name).decode(name) == "a\n" and name not in (
            "idna",
            "punycode",
            "unicode-escape",
            "raw-unicode-escape",
        ):
            return name.removesuffix("-sig")
    except (LookupError, ValueError, TypeError):
        pass
    raise InvalidArgumentError(f"{quoted(encoding)} is not a text encoding. Try utf-8, gb18030, big5 or cp1252.")


def exact_codec(encoding: str, head: bytes) -> str:
    """A codec with a fixed byte order, which reads a BOM as a character and never adds one."""
    if encoding not in _BYTE_ORDERS:
        return encoding
    mark, big, little = _BYTE_ORDERS[encoding]
    return big if head.startswith(mark) else little


def decoded(
    stream: IO[bytes], encoding: str, name: str, *, errors: str = "strict", keep_bom: bool = False
) -> Iterator[str]:
    stream.seek(0)
    decoder = codecs.getincrementaldecoder(exact_codec(encoding, stream.read(4)))(errors)
    stream.seek(0)
    try:
        for index, block in enumerate(blocks(stream)):
            text = decoder.decode(block)
            yield text if index or keep_bom else text.removeprefix(BOM)
    except UnicodeError:
        raise undecodable(name, encoding) from None
    if decoder.getstate()[0]:
        yield "\ufffd"


def undecodable(name: str, encoding: str) -> EncodingError:
    return EncodingError(f"{name} does not decode as {encoding}. If you know its encoding, give it as `encoding`.")


def encode(text: str, encoding: str, name: str) -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        char = error.object[error.start]
        if "\ud800" <= char <= "\udfff":
            raise EncodingError(f"The text holds half of a character ({char!a}). Send it whole.") from None
        raise EncodingError(
            f"{name} is in {encoding}, which has no {char!r}. Leave that character out, or write a new file."
        ) from None
