"""What a tool call gives back."""

from typing import Any

import attrs

from echo_storage.spaces import FileCard


@attrs.frozen
class ToolResult:
    """The outcome of one tool call: text for the model, and cards for the user.

    Attributes:
        text: What to give the model. It has at most the toolbox's `max_result_bytes` of UTF-8.
        is_error: Whether the call failed. `text` then says why, and what to do.
        cards: The files that the call wrote or handed over, for the user to download.
        next: The full arguments of the call that gives the next page, or `None` on the last page.
        code: The `code` of the error, such as `not_found`, or `None` if the call succeeded.
        media: A file that `read_file` could not show as text, for a model that can see or hear; else `None`.
    """

    text: str
    is_error: bool = False
    cards: tuple[FileCard, ...] = ()
    next: dict[str, Any] | None = None
    code: str | None = None
    media: FileCard | None = None
