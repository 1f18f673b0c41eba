"""The one reader of workbooks, for text and for tables: values through calamine, and the facts that it leaves out."""

import zipfile
from collections.abc import Iterator
from typing import IO, Any

import attrs
from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from echo_storage.text.documents.formats import ENCRYPTED, ZIP, Refusal
from echo_storage.text.documents.model import Mark
from echo_storage.text.documents.sheet_facts import SheetFacts
from echo_storage.text.documents.sheet_xml import GAP, prepared

_ONLY_VALUES = "[Only values could be read here: nothing that is hidden, struck out or commented on is marked]"


@attrs.frozen
class Sheet:
    name: str
    hidden: bool
    facts: SheetFacts
    _book: CalamineWorkbook | None  # None for a sheet that has no cells, such as a chart's.

    def rows(self) -> Iterator[tuple[int, list[Any]]]:
        """Each row's number and its values from column A on, with "" for an empty cell. Empty rows may be left out."""
        if self._book is None:
            return
        sheet = self._book.get_sheet_by_name(self.name)
        if sheet.start is None:
            return
        _, first_column = sheet.start
        margin: list[Any] = [""] * first_column
        texts = self.facts.texts
        number = 0
        for cells in sheet.iter_rows():
            number += 1
            values = margin + cells if margin else cells
            first = values[0]
            if type(first) is str and first.startswith(GAP):
                number += int(first.removeprefix(GAP)) - 1
                continue
            if number in texts:
                for column, text in texts[number].items():
                    values += [""] * (column + 1 - len(values))
                    values[column] = text
            yield number, values


def sheets_of(source: IO[bytes]) -> Iterator[Sheet]:
    for_calamine, facts = _read_facts(source)
    for_calamine.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(for_calamine)
    except PasswordError:
        raise Refusal(ENCRYPTED) from None
    for each in book.sheets_metadata:
        yield Sheet(
            name=each.name,
            hidden=each.visible != SheetVisibleEnum.Visible,
            facts=SheetFacts(before=[Mark(_ONLY_VALUES)]) if facts is None else facts.get(each.name, SheetFacts()),
            book=book if each.typ == SheetTypeEnum.WorkSheet else None,
        )


def _read_facts(source: IO[bytes]) -> tuple[IO[bytes], dict[str, SheetFacts] | None]:
    """The workbook for calamine, and the facts unless they cannot be read. Whether it is damaged, calamine decides."""
    source.seek(0)
    is_zipped = source.read(len(ZIP)) == ZIP
    names = zipfile.ZipFile(source).namelist() if is_zipped else []
    source.seek(0)
    try:
        if not is_zipped:
            from echo_storage.text.documents import xls_facts

            return source, xls_facts.read_facts(source)
        if "content.xml" in names:
            from echo_storage.text.documents import ods_facts

            return prepared(source), ods_facts.read_facts(source)
        if "xl/workbook.bin" not in names:
            from echo_storage.text.documents import xlsx_facts

            return xlsx_facts.read_facts(source)
    except (MemoryError, ImportError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise
    return prepared(source), None
