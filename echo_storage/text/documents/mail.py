"""E-mail as it is sent: eml files, through the standard library."""

import codecs
import email
import email.errors
import email.header
from collections.abc import Iterator
from email.message import Message
from typing import IO, cast

from echo_storage.text.documents import charsets, html, marks
from echo_storage.text.documents.formats import Refusal
from echo_storage.text.documents.model import Block, Heading, Mark, Paragraph
from echo_storage.text.encodings import UTF8, is_utf8
from echo_storage.units import human_size

_HEADERS = ("From", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")
_TEXT = ("text/plain", "text/html")
_SEALED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
_CUT_SHORT = (email.errors.CloseBoundaryNotFoundDefect, email.errors.InvalidBase64LengthDefect)


def read(source: IO[bytes]) -> Iterator[Block]:
    message = _parse(source.read())
    if not any(name in message for name in (*_HEADERS, "Content-Type")):
        raise Refusal("is not an e-mail: it has no sender, recipient or subject.")
    return _message(message)


def web_archive(data: bytes) -> Iterator[Block]:
    """A page that is saved with its pictures, in the form of an e-mail."""
    return _body(_parse(data), [], None)


def header_line(name: str, text: str) -> Paragraph:
    return Paragraph(f"{name}: {' '.join(text.split())}")


def attachment(name: str, size: int) -> Mark:
    return Mark(marks.left_out(f"The attachment {name} ({human_size(size)})"))


def attached_message(subject: str) -> Heading:
    return Heading(f"Attached message: {' '.join(subject.split())}".removesuffix(": "))


def _parse(data: bytes) -> Message:
    if b"\n" not in data:  # Saved with the old Mac's line ends.
        data = data.replace(b"\r", b"\n")
    # The newer policy decodes headers by itself, and loses what is GBK under the name of GB2312, or is not labelled.
    return email.message_from_bytes(data.removeprefix(codecs.BOM_UTF8).lstrip())


def _message(message: Message) -> Iterator[Block]:
    codec = next(filter(None, map(charsets.codec_named, message.get_charsets())), None)
    for name in _HEADERS:
        for raw in _raw_headers(message, name):
            decoded = _header(raw, codec)
            yield header_line(name, decoded.text)
            yield from decoded.doubts()
    yield Paragraph("")
    attached: list[Message] = []
    yield from _body(message, attached, codec)
    for inner in attached:
        yield attached_message(_header(next(_raw_headers(inner, "Subject"), ""), codec).text)
        yield from _message(inner)


def _raw_headers(message: Message, name: str) -> Iterator[str]:
    """With each byte as one character."""
    for key, raw in message.raw_items():
        if key.lower() == name.lower():
            yield raw.encode("ascii", "surrogateescape").decode("latin-1")


def _header(raw: str, body_codec: str | None) -> charsets.Decoded:
    """Old mailers put bytes in a header as they are, in the encoding of the body or in UTF-8."""
    unfolded = raw.replace("\r", "").replace("\n", "")
    try:
        words = email.header.decode_header(unfolded)
    except email.errors.HeaderParseError:
        words = [(unfolded, None)]
    pieces = []
    for word, label in words:
        data = word.encode("latin-1") if isinstance(word, str) else word
        unlabelled = None if is_utf8(data) or body_codec == UTF8 else body_codec
        pieces.append(charsets.decode(data, charsets.codec_named(label) or unlabelled))
    guess = next((piece.guess for piece in pieces if piece.guess), "")
    return charsets.Decoded("".join(piece.text for piece in pieces), guess)


def _body(part: Message, attached: list[Message], codec: str | None) -> Iterator[Block]:
    """Whole messages that are attached go into `attached`, to be shown after this one."""
    kind = part.get_content_type()
    inner = cast(list[Message], part.get_payload()) if part.is_multipart() else []
    if kind in _SEALED:
        yield Mark(marks.left_out("An encrypted or sealed message"))
    elif kind == "message/rfc822":
        attached += (_unwrapped(each, part) for each in inner)
    elif kind == "message/delivery-status":
        yield from (header_line(name, str(text)) for report in inner for name, text in report.items())
    elif inner:
        for each in _chosen(inner) if kind == "multipart/alternative" else inner:
            yield from _body(each, attached, codec)
    else:
        yield from _leaf(part, codec)
    if any(isinstance(defect, _CUT_SHORT) for defect in part.defects):
        yield Mark("[The message is cut short here]")


def _unwrapped(message: Message, holder: Message) -> Message:
    """Some mailers encode an attached message in base64, which the standard forbids and the library does not undo."""
    is_encoded = str(holder.get("Content-Transfer-Encoding", "")).strip().lower() == "base64"
    if is_encoded and not message.keys():
        message["Content-Transfer-Encoding"] = "base64"
        return _parse(_content(message))
    return message


def _chosen(alternatives: list[Message]) -> list[Message]:
    """The last form that has text, which is the richest, and whatever is no form of the text, like an invitation."""
    forms = [each for each in alternatives if each.is_multipart() or each.get_content_type() in _TEXT]
    filled = [each for each in forms if each.is_multipart() or _content(each).strip()]
    richest = sorted(filled, key=lambda each: each.get_content_type() != "text/plain")[-1:]
    return richest + [each for each in alternatives if each not in forms]


def _leaf(part: Message, header_codec: str | None) -> Iterator[Block]:
    data = _content(part)
    kind = part.get_content_type()
    name = _file_name(part, header_codec)
    is_text = kind in _TEXT or part.get_content_maintype() == "multipart"  # One whose parts could not be found.
    if not is_text or part.get_content_disposition() == "attachment":
        yield attachment(name or kind, len(data))
        return
    if name:
        yield Mark(marks.labelled("Attachment, shown below", name))
    codec = charsets.codec_named(part.get_content_charset())
    if kind == "text/html":
        decoded = charsets.decode(data, codec or html.declared_codec(data))
        yield from decoded.doubts() + html.blocks(decoded.text)
    else:
        decoded = charsets.decode(data, codec)
        yield from decoded.doubts() + html.plain_blocks(decoded.text)


def _content(part: Message) -> bytes:
    return cast(bytes, part.get_payload(decode=True) or b"")


def _file_name(part: Message, codec: str | None) -> str:
    headers = Message()
    for header in ("Content-Disposition", "Content-Type"):
        headers[header] = next(_raw_headers(part, header), "")
    name = headers.get_param("filename", header="Content-Disposition") or headers.get_param("name") or ""
    if isinstance(name, str):
        return _header(name, codec).text
    label, _, text = name
    return charsets.decode(text.encode("latin-1"), charsets.codec_named(label)).text
