"""What was added over a PDF's page: the values of a form, comments, deletions and links."""

import ctypes
from collections.abc import Callable
from typing import Any

from pypdfium2 import raw

from echo_storage.text.documents import marks
from echo_storage.text.documents.pdf_characters import Characters
from echo_storage.text.documents.pdf_geometry import Box

_OVER_WORDS = (raw.FPDF_ANNOT_HIGHLIGHT, raw.FPDF_ANNOT_UNDERLINE, raw.FPDF_ANNOT_SQUIGGLY, raw.FPDF_ANNOT_STRIKEOUT)
_LABELS = {
    raw.FPDF_ANNOT_FREETEXT: "Text box",
    raw.FPDF_ANNOT_CARET: "Inserted",
    raw.FPDF_ANNOT_STAMP: "Stamp",
    raw.FPDF_ANNOT_FILEATTACHMENT: "Attached file",
}
_WITHOUT_WORDS = {
    raw.FPDF_ANNOT_STAMP: "A stamp",
    raw.FPDF_ANNOT_INK: "Handwriting",
    raw.FPDF_ANNOT_FILEATTACHMENT: "An attached file",
}


def add_annotations(document: Any, page: Any, characters: Characters) -> list[str]:
    """Put each among the characters that it is level with. Returns the marks of those that lie beside none."""
    unplaced = []
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        if not annotation:
            continue
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        mark = _mark(document, annotation, kind)
        covered = []
        if kind in _OVER_WORDS or (kind == raw.FPDF_ANNOT_LINK and mark):
            covered = sorted({each for area in _areas(annotation) for each in characters.inside(area)})
        if kind == raw.FPDF_ANNOT_STRIKEOUT:
            characters.mark(covered, marks.struck)
        if kind == raw.FPDF_ANNOT_LINK and mark:
            words = characters.words(covered)
            mark = marks.link(words, mark).removeprefix(words).strip()
        if mark:
            place = covered[-1] + 1 if covered else characters.place_of(_rectangle(annotation))
            if place is None:
                unplaced.append(mark)
            else:
                characters.insert(place, _spaced(mark, place, characters))
        raw.FPDFPage_CloseAnnot(annotation)
    return unplaced


def _spaced(mark: str, place: int, characters: Characters) -> str:
    before = characters.words([place - 1]) if place > 0 else ""
    after = characters.words([place]) if place < len(characters) else ""
    if before.strip():
        mark = " " + mark
    return mark + " " if after.isalnum() else mark


def _mark(document: Any, annotation: Any, kind: int) -> str:
    """What an annotation says; for a link, its address."""
    if kind == raw.FPDF_ANNOT_POPUP:  # The window of another one.
        return ""
    if kind == raw.FPDF_ANNOT_LINK:
        return _address(document, annotation)
    contents = _text(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
    if kind == raw.FPDF_ANNOT_WIDGET:
        mark = _field(document.formenv, annotation)
    elif not contents:
        mark = marks.left_out(_WITHOUT_WORDS[kind]) if kind in _WITHOUT_WORDS else ""
    elif kind in _LABELS:
        mark = marks.labelled(_LABELS[kind], contents)
    else:
        mark = marks.comment(contents, author=_text(raw.FPDFAnnot_GetStringValue, annotation, b"T"))
    return marks.hidden(mark) if raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN else mark


def _field(form: Any, annotation: Any) -> str:
    if not form:  # The file lists no form, as when pages were copied out of one.
        value = _text(raw.FPDFAnnot_GetStringValue, annotation, b"V")
        name = _text(raw.FPDFAnnot_GetStringValue, annotation, b"T")
        return marks.labelled(f"Field {name}".strip(), value) if value else ""
    kind = raw.FPDFAnnot_GetFormFieldType(form, annotation)
    name = _text(raw.FPDFAnnot_GetFormFieldAlternateName, form, annotation)
    name = name or _text(raw.FPDFAnnot_GetFormFieldName, form, annotation)
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        value = marks.TICKED if raw.FPDFAnnot_IsChecked(form, annotation) else marks.UNTICKED
    elif kind == raw.FPDF_FORMFIELD_SIGNATURE:
        value = "a signature, not checked" if raw.FPDFAnnot_HasKey(annotation, b"V") else ""
    elif kind in (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX):
        options = range(raw.FPDFAnnot_GetOptionCount(form, annotation))
        chosen = (each for each in options if raw.FPDFAnnot_IsOptionSelected(form, annotation, each))
        value = ", ".join(_text(raw.FPDFAnnot_GetOptionLabel, form, annotation, each) for each in chosen)
        value = value or _text(raw.FPDFAnnot_GetFormFieldValue, form, annotation)
    else:
        value = _text(raw.FPDFAnnot_GetFormFieldValue, form, annotation)
    return marks.labelled(f"Field {name}".strip(), value) if value else ""


def _address(document: Any, annotation: Any) -> str:
    action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))
    if not action or raw.FPDFAction_GetType(action) != raw.PDFACTION_URI:
        return ""
    buffer = ctypes.create_string_buffer(raw.FPDFAction_GetURIPath(document, action, None, 0) + 1)
    raw.FPDFAction_GetURIPath(document, action, buffer, len(buffer))
    return buffer.value.decode(errors="replace")


def _areas(annotation: Any) -> list[Box]:
    """What it covers, which may be parts of several lines."""
    areas = []
    quad = raw.FS_QUADPOINTSF()
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        if raw.FPDFAnnot_GetAttachmentPoints(annotation, index, quad):
            areas.append(Box.around((quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)))
    return areas or [_rectangle(annotation)]


def _rectangle(annotation: Any) -> Box:
    sides = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(annotation, sides)
    return Box.around((sides.left, sides.right), (sides.bottom, sides.top))


def _text(function: Callable[..., int], *arguments: Any) -> str:
    """PDFium is asked twice for any text: for its size, and then to fill a buffer with it."""
    size = function(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size + 2)
    function(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    text = buffer.raw[:size].decode("utf-16-le", errors="replace").rstrip("\0")
    return "\n".join(text.splitlines()).strip()
