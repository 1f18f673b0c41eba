"""The picture that a tool has read, in the form that model APIs take."""

import base64
from typing import NamedTuple

from echo_storage.errors import StorageError
from echo_storage.tools import ToolResult
from echo_storage.tools.binaries import real_media_type
from echo_storage.units import MB

__all__: list[str] = []  # Nothing here is public.

_MAX_BYTES = 3 * MB
_TAKEN_BY_MODELS = ("image/gif", "image/jpeg", "image/png", "image/webp")


class Picture(NamedTuple):
    media_type: str
    data: bytes

    def as_base64(self) -> str:
        return base64.b64encode(self.data).decode()


def picture_of(result: ToolResult) -> Picture | None:
    """The result's `media`, if it is a picture that a model can be sent. The result's text describes it either way."""
    if result.media is None or result.is_error or result.media.size > _MAX_BYTES:
        return None
    try:
        with result.media.open() as stream:
            data = stream.read()
    except StorageError:
        return None
    media_type = real_media_type(data)
    return Picture(media_type, data) if media_type in _TAKEN_BY_MODELS else None
