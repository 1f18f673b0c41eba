"""The pictures of one file, in a form that Office shows."""

import io
from typing import IO, NamedTuple

from PIL import ExifTags, Image, ImageOps

from echo_storage.errors import NotFoundError, StorageError, quoted
from echo_storage.making import OpenPicture, limits

_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "WEBP")
_MAX_PIXELS = 50_000_000
_JFIF = b"JFIF\0"  # Without this in its header, the Office libraries may not know a JPEG.
_SCREEN_DPI = 96


class Picture(NamedTuple):
    data: bytes
    width: int  # In pixels.
    height: int

    def inches(self, max_width: float, max_height: float) -> tuple[float, float]:
        """Its width and height as on a screen, or smaller in proportion."""
        scale = min(1 / _SCREEN_DPI, max_width / self.width, max_height / self.height)
        return self.width * scale, self.height * scale


class _Unusable(Exception):
    pass


def _no_picture(address: str) -> IO[bytes]:
    raise NotFoundError("There are no files to take it from.")


class Pictures:
    """Loads each address once. `warnings` tells of those that were left out."""

    def __init__(self, open_picture: OpenPicture | None = None) -> None:
        self._open = open_picture or _no_picture
        self._loaded: dict[str, Picture | None] = {}
        self._uses = 0
        self._bytes = 0
        self.warnings: list[str] = []

    def get(self, address: str) -> Picture | None:
        self._uses += 1
        limits.PICTURES.check(self._uses)
        if address not in self._loaded:
            self._loaded[address] = self._load(address)
        return self._loaded[address]

    def _load(self, address: str) -> Picture | None:
        room = limits.PICTURE_BYTES.most - self._bytes
        try:
            with self._open(address) as stream:
                data = stream.read(room + 1)
        except StorageError as error:
            self._leave_out(address, error)
            return None
        limits.PICTURE_BYTES.check(self._bytes + len(data))
        try:
            picture = _prepared(data)
        except _Unusable as error:
            self._leave_out(address, error)
            return None
        self._bytes += max(len(data), len(picture.data))
        limits.PICTURE_BYTES.check(self._bytes)
        return picture

    def _leave_out(self, address: str, reason: Exception) -> None:
        self.warnings.append(f"The picture {quoted(address)} is left out: {reason}")


def placeholder(description: str) -> str:
    """What stands where a picture was left out. Its address is not shown, since the reader could not open it."""
    return f"[{description or 'picture'}]"


def _prepared(data: bytes) -> Picture:
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            if image.width * image.height > _MAX_PIXELS:
                raise Image.DecompressionBombError
            image.load()
            is_upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
            if is_upright and (image.format == "PNG" or data.startswith(_JFIF, 6)):
                return Picture(data, image.width, image.height)
            return _converted(image)
    except Image.DecompressionBombError:
        raise _Unusable(f"It has more than {_MAX_PIXELS:,} pixels.") from None
    except (OSError, ValueError, SyntaxError):
        raise _Unusable("It is not a whole PNG, JPEG, GIF, BMP or WebP file.") from None


def _converted(image: Image.Image) -> Picture:
    """Turned as the camera was held, which Office does not do by itself."""
    upright = ImageOps.exif_transpose(image)
    output = io.BytesIO()
    if image.format in ("JPEG", "MPO"):
        upright.convert("RGB").save(output, "JPEG", quality=90)
    else:
        upright.convert("RGBA").save(output, "PNG")
    return Picture(output.getvalue(), upright.width, upright.height)
