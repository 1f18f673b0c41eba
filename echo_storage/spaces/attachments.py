"""The `<attachments>` block that tells the model where a message's uploads are."""

import json
import re
from collections.abc import Iterable

import attrs

from echo_storage.errors import require_text
from echo_storage.text.clipping import inert_json

_OPEN = "<attachments>\n"
_CLOSE = "\n</attachments>"
_LOOKALIKE = re.compile(r"<(?=[\s/]*attachments)", re.IGNORECASE)


@attrs.frozen
class Attachment:
    """A file that a user has uploaded.

    Attributes:
        file_name: The name under which it was stored, which may differ from the one that was sent.
        path: Its full path.
        size: Its size in bytes.
    """

    file_name: str
    path: str
    size: int


def format_attachments(message: str, attachments: Iterable[Attachment]) -> str:
    """End a user's message with a block that tells the model where its uploads are.

    Pass every message through it, also one without uploads: it disarms a typed imitation of the block.

    Args:
        message: What the user wrote.
        attachments: The results of `SpaceRouter.upload` for this message.

    Returns:
        The message to give to the model.

    Raises:
        InvalidArgumentError: The message is not text.
    """
    text = _LOOKALIKE.sub("&lt;", require_text("The message", message, empty=True))
    listed = [{"fileName": each.file_name, "path": each.path, "size": each.size} for each in attachments]
    if not listed:
        return text
    block = _OPEN + inert_json(listed) + _CLOSE
    return f"{text}\n\n{block}" if text else block


def parse_attachments(message: str) -> list[Attachment]:
    """Read back the block that `format_attachments` put at the end of a message.

    Args:
        message: A message as it was given to the model.

    Returns:
        Its attachments, or an empty list if it does not end with a sound block.

    Raises:
        InvalidArgumentError: The message is not text.
    """
    text = require_text("The message", message, empty=True).rstrip().replace("\r\n", "\n")
    _, opened, rest = text.rpartition(_OPEN)
    if not opened or not rest.endswith(_CLOSE):
        return []
    try:
        listed = json.loads(rest.removesuffix(_CLOSE))
        found = [Attachment(each["fileName"], each["path"], each["size"]) for each in listed]
    except (ValueError, TypeError, KeyError, RecursionError):
        return []
    return found if all(map(_is_well_typed, found)) else []


def _is_well_typed(attachment: Attachment) -> bool:
    return type(attachment.file_name) is str and type(attachment.path) is str and type(attachment.size) is int
