"""What a PDF's page draws that bears on its text: pictures, lines that may strike it out, and text that is unseen."""

import ctypes
from collections.abc import Iterator
from typing import Any

from pypdfium2 import PdfMatrix, raw

from echo_storage.text.documents.pdf_characters import address_of
from echo_storage.text.documents.pdf_geometry import Box

_RULE_THICKNESS = 3.0  # In points, with the width of the stroke on both sides.
_RULE_LENGTH = 4.0
_WHITE = 250
_MAX_DEPTH = 15
_SHAPES_OF_A_DRAWING = 3  # Fewer are a blank page's background or frame.


class Graphics:
    def __init__(self, page: Any) -> None:
        self.rules: list[Box] = []
        self.invisible_text: set[int] = set()  # The addresses of text objects.
        self.white_text: set[int] = set()  # With nothing behind it.
        self._numbers = [ctypes.c_float() for _ in range(4)]
        self._channels = [ctypes.c_uint() for _ in range(4)]
        pictures = []
        grounds = []
        white = {}
        objects = (raw.FPDFPage_GetObject(page.raw, index) for index in range(raw.FPDFPage_CountObjects(page.raw)))
        for each, kind, matrix in _flattened(objects, None, 0):
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                mode = raw.FPDFTextObj_GetTextRenderMode(each)
                if mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
                    self.invisible_text.add(address_of(each))
                elif mode == raw.FPDF_TEXTRENDERMODE_FILL and self._is_white(each):
                    white[address_of(each)] = self._box(each, matrix)
                continue
            box = self._box(each, matrix)
            if kind == raw.FPDF_PAGEOBJ_IMAGE:
                pictures.append(box)
                grounds.append(box)
            elif min(box.width, box.height) > _RULE_THICKNESS:
                if kind != raw.FPDF_PAGEOBJ_PATH or not self._is_white(each):
                    grounds.append(box)
            elif max(box.width, box.height) >= _RULE_LENGTH:
                self.rules.append(box)
        self.white_text = {address for address, box in white.items() if not any(map(box.overlaps, grounds))}
        self.has_shapes = len(grounds) >= _SHAPES_OF_A_DRAWING
        width, height = page.get_size()
        self.picture_share = sum(box.width * box.height for box in pictures) / max(width * height, 1)

    def _box(self, each: Any, matrix: Any) -> Box:
        raw.FPDFPageObj_GetBounds(each, *self._numbers)
        sides = [number.value for number in self._numbers]
        return Box(*(matrix.on_rect(*sides) if matrix else sides))

    def _is_white(self, each: Any) -> bool:
        red, green, blue, _ = self._channels
        known = raw.FPDFPageObj_GetFillColor(each, *self._channels)
        return bool(known) and min(red.value, green.value, blue.value) >= _WHITE


def _flattened(objects: Iterator[Any], matrix: Any, depth: int) -> Iterator[tuple[Any, int, Any]]:
    """The objects, also those inside groups, each with its kind and what maps it to the page, if anything."""
    for each in objects:
        kind = raw.FPDFPageObj_GetType(each)
        if kind != raw.FPDF_PAGEOBJ_FORM:
            yield each, kind, matrix
        elif depth < _MAX_DEPTH:
            own = raw.FS_MATRIX()
            raw.FPDFPageObj_GetMatrix(each, own)
            inside = (raw.FPDFFormObj_GetObject(each, index) for index in range(raw.FPDFFormObj_CountObjects(each)))
            yield from _flattened(inside, PdfMatrix.from_raw(own).multiply(matrix or PdfMatrix()), depth + 1)
