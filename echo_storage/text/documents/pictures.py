"""The words in pictures and scanned pages, through RapidOCR."""

import functools
import os
import re
import time
import zipfile
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

from echo_storage.text.documents import marks
from echo_storage.text.documents.formats import Refusal
from echo_storage.text.documents.model import Block, Heading, Mark, Paragraph

SECONDS = 90.0  # No picture is begun that would end later, so that the time limit does not take what is recognised.
_OUT_OF_TIME = "[A scanned image, which there was no time to recognise. Ask for these pages as a file of their own]"
_NO_WORDS = "holds only pictures, in which no text was recognised. It needs a model that sees."
_PICTURE_PART = re.compile(r"word/media/\D*(\d*)\.(?:png|jpe?g|tiff?|bmp|gif)", re.IGNORECASE)
_THREADS = 4  # Each one's stack counts against the cap on memory.
_SMALLEST_SIDE = 160  # Smaller pictures are enlarged. The default would make a strip cost more than a page.


class _Words(NamedTuple):
    text: str
    left: float
    top: float
    bottom: float


class Recogniser:
    """The engine takes seconds to load, so that waits for the first picture."""

    def __init__(self) -> None:
        self._until = time.monotonic() + SECONDS
        self._slowest = 0.0

    def blocks(self, draw: Callable[[], Any]) -> Iterator[Block]:
        """The words of the picture that `draw` gives, marked as recognised; nothing if it has none."""
        start = time.monotonic()
        if start + self._slowest > self._until:
            yield Mark(_OUT_OF_TIME)
            return
        found = self._engine(_on_white(draw()))
        self._slowest = max(self._slowest, time.monotonic() - start)
        if found.txts:
            yield Mark(marks.RECOGNISED)
            words = [
                _Words(text, left=corners[:, 0].min(), top=corners[:, 1].min(), bottom=corners[:, 1].max())
                for text, corners in zip(found.txts, found.boxes, strict=True)
            ]
            yield from map(Paragraph, _lines(words))

    @functools.cached_property
    def _engine(self) -> Any:
        import onnxruntime  # type: ignore[import-untyped, unused-ignore]
        from rapidocr import RapidOCR

        onnxruntime.disable_telemetry_events()
        return RapidOCR(
            params={
                "Global.log_level": "error",
                "Det.limit_side_len": _SMALLEST_SIDE,
                "EngineConfig.onnxruntime.intra_op_num_threads": min(os.cpu_count() or 1, _THREADS),
            }
        )


def read(source: IO[bytes], recogniser: Recogniser) -> Iterator[Block]:
    """A picture file. A TIFF, as a fax or a scanner makes it, may have many pages."""
    from PIL import Image, ImageOps, ImageSequence

    picture = Image.open(source)
    has_pages = picture.format == "TIFF" and getattr(picture, "n_frames", 1) > 1
    any_text = False
    for frame in ImageSequence.Iterator(picture) if has_pages else [picture]:
        if has_pages:
            yield Heading(kind="page")
        for block in recogniser.blocks(functools.partial(ImageOps.exif_transpose, frame)):
            any_text = True
            yield block
    if not any_text:
        raise Refusal(_NO_WORDS)


def read_pasted(source: IO[bytes], recogniser: Recogniser) -> list[Block]:
    """The pictures of a Word file that has nothing else. Word numbers them in the order in which they appear."""
    from PIL import Image

    archive = zipfile.ZipFile(source)
    parts = filter(None, map(_PICTURE_PART.fullmatch, archive.namelist()))
    blocks: list[Block] = []
    for part in sorted(parts, key=lambda part: int(part[1] or 0)):
        blocks += recogniser.blocks(functools.partial(Image.open, archive.open(part[0])))
    if not blocks:
        raise Refusal(_NO_WORDS)
    return blocks


def _on_white(picture: Any) -> Any:
    """Without its transparency, which would otherwise turn as black as the letters."""
    from PIL import Image

    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA")).convert("RGB")


def _lines(found: list[_Words]) -> Iterator[str]:
    """What lies level makes one line, so that a table's row stays together."""
    lines: list[list[_Words]] = []
    for words in sorted(found, key=lambda words: words.top + words.bottom):
        if lines and (words.top + words.bottom) / 2 < lines[-1][0].bottom:
            lines[-1].append(words)
        else:
            lines.append([words])
    for line in lines:
        yield " ".join(words.text for words in sorted(line, key=lambda words: words.left))
