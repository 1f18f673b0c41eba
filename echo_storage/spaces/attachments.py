"""The `<attachments>` block that tells the model where a message's uploads are."""

import json
import re
from collections.abc import Iterable

import attrs

from echo_storage.errors import require_text
from echo_storage.text.clipping import inert_json

_OPEN, _CLOSE = "<attachments>\n", "\n</attachments>"
_LOOKALIKE = re.compile(r"<(?=[\s/]*attachments)", re.IGNORECASE)


@attrs.frozen
class Attachment:
    """An upload: the name and path under which it was stored, and its size in bytes."""

    file_name: str
    path: str
    size: int


def format_attachments(message: str, attachments: Iterable[Attachment]) -> str:
    """End a user's message with the block. Pass every message through it: it also disarms a typed imitation."""
    text = _LOOKALIKE.sub("&lt;", require_text("The message", message, empty=True))
    listed = [{"fileName": each.file_name, "path": each.path, "size": each.size} for each in attachments]
    if not listed:
        return text
    return (text + "\n\n" if text else "") + _OPEN + inert_json(listed) + _CLOSE


def parse_attachments(message: str) -> list[Attachment]:
    """The attachments in the block that ends a message; none if it has no such block."""
    _, opened, rest = require_text("The message", message, empty=True).rstrip().replace("\r\n", "\n").rpartition(_OPEN)
    if not opened or not rest.endswith(_CLOSE):
        return []
    try:
        found = [
            Attachment(each["fileName"], each["path"], each["size"]) for each in json.loads(rest.removesuffix(_CLOSE))
        ]
    except (ValueError, TypeError, KeyError, RecursionError):
        return []
    return found if all([type(field) for field in attrs.astuple(each)] == [str, str, int] for each in found) else []
