"""The names by which SQL knows the tables of one or more files, and what the caller is told about them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from echo_storage.errors import InvalidArgumentError, listed, quoted
from echo_storage.tables.bundle import Entry
from echo_storage.tables.notes import about, identifier, quote, some, warning

_MOST_COLUMNS = 200
_MOST_TABLES = 30


class Listed(NamedTuple):
    """A table under one of its names."""

    name: str
    source: int
    position: int  # Among its file's tables.
    entry: Entry


class Catalog:
    """`t` is the chosen table of the first file, and `t2` the first of the second. Each also has its sheet's name."""

    def __init__(self, paths: Sequence[str], files: Sequence[Sequence[Entry]], sheet: str | None) -> None:
        self._paths = paths
        self._sheet = sheet
        aliases = ["t", *(f"t{number}" for number in range(2, len(files) + 1))]
        taken = set(aliases)
        self._own: list[list[Listed]] = []
        for source, entries in enumerate(files):
            if not entries:
                raise InvalidArgumentError(f"{paths[source]} has no table: it is empty, or has only titles and notes.")
            names = _own_names(entries, aliases[source], taken)
            self._own.append([Listed(name, source, at, entries[at]) for at, name in enumerate(names)])
        self._main = [self._choose(tables, sheet if source == 0 else None) for source, tables in enumerate(self._own)]
        self.tables = {table.name.lower(): table for tables in self._own for table in tables}
        self.tables |= {alias: table._replace(name=alias) for alias, table in zip(aliases, self._main, strict=True)}

    def notes(self, names: Sequence[str], sql: str) -> Iterator[str]:
        """What a reader of a result must know about the tables that it comes from."""
        for name in names:
            table = self.tables[name]
            by_column = table.entry.column_notes
            # A result has room for only so many notes, and these matter most.
            mentioned = [column for column in by_column if column.lower() in sql.lower()]
            notes = [
                *self._neighbours(table),
                *(note for column in mentioned for note in by_column[column]),
                *table.entry.notes,
                *(note for column in by_column if column not in mentioned for note in by_column[column]),
            ]
            yield from notes if len(names) == 1 else (about(table.name, note) for note in notes)

    def describe(self, *, only: Sequence[str] = ()) -> list[str]:
        """A line for each table, with its columns, their types and its count of rows."""
        if only:
            return [self._description(self.tables[name]) for name in only]
        main = [table for table in self.tables.values() if self._is_alias(table)]
        others = [table for tables in self._own for table in tables if table not in self._main]
        lines = [self._description(table) for table in [*main, *others[:_MOST_TABLES]]]
        if more := [identifier(table.name) for table in others[_MOST_TABLES:]]:
            lines.append(f"More tables: {listed(more, _MOST_COLUMNS)}.")
        return lines

    def _is_alias(self, table: Listed) -> bool:
        return table.name == ("t" if table.source == 0 else f"t{table.source + 1}")

    def _choose(self, tables: Sequence[Listed], sheet: str | None) -> Listed:
        has_sheets = bool(tables[0].entry.sheet)
        if sheet is None or not (has_sheets or sheet.lower() in (each.name for each in tables)):
            return min(tables, key=lambda table: (table.entry.is_hidden, not _has_data(table.entry)))
        wanted = sheet.strip().strip("\"'").casefold()
        for table in sorted(tables, key=lambda table: table.entry.sheet != sheet):
            if wanted in (table.entry.sheet.strip().casefold(), table.name.casefold()):
                return table
        sheets = list(dict.fromkeys(quoted(table.entry.sheet) for table in tables))
        raise InvalidArgumentError(
            f"{self._paths[0]} has no sheet {quoted(sheet)} with a table. Those that have one: {listed(sheets, 100)}."
        )

    def _neighbours(self, table: Listed) -> Iterator[str]:
        """Notes on the file's tables that this one does not include."""
        entry = table.entry
        others = [other for other in self._own[table.source] if other.position != table.position]
        if beside := [other for other in others if other.entry.sheet == entry.sheet]:
            where = f"Sheet {quote(entry.sheet)}" if entry.sheet else "The file"
            named = some([f"{identifier(other.name)} ({_place(other.entry)})" for other in beside])
            yield warning(
                f"{where} has {len(beside) + 1} tables, which are not added together. {table.name} is only the one "
                f"at {_place(entry)}. The others: {named}."
            )
        sheets = list(dict.fromkeys(quote(other.entry.sheet) for other in others if other not in beside))
        if sheets and self._is_alias(table) and (self._sheet is None or table.source):
            yield f"{table.name} is only the sheet {quote(entry.sheet)}. The other sheets: {some(sheets)}."
        if entry.is_hidden:
            yield f"The sheet {quote(entry.sheet)} is hidden."

    def _description(self, table: Listed) -> str:
        entry = table.entry
        origin = [self._paths[table.source]] if len(self._paths) > 1 else []
        if entry.sheet:
            origin.append(f"{'hidden sheet' if entry.is_hidden else 'sheet'} {quote(entry.sheet)}")
        if entry.place:
            origin.append(entry.place)
        name = table.name if self._is_alias(table) else identifier(table.name)
        where = f" ({', '.join(origin)})" if origin else ""
        rows = "1 row" if entry.row_count == 1 else f"{entry.row_count:,} rows"
        columns = listed([f"{identifier(column)} {type_}" for column, type_ in entry.types.items()], _MOST_COLUMNS)
        return f"Table {name}{where} has {rows}. Columns: {columns}."


def _own_names(entries: Sequence[Entry], alias: str, taken: set[str]) -> list[str]:
    """A sheet's first table has its name, and later ones end in _2, _3. A name that is taken gets the alias first."""
    reserved = {entry.sheet.strip().lower() for entry in entries}
    seen: Counter[str] = Counter()
    names = []
    for entry in entries:
        seen[entry.sheet] += 1
        position = seen[entry.sheet]
        name = entry.sheet.strip() or alias
        if position > 1 or not entry.sheet:
            name += f"_{position}"
        while name.lower() in taken or (position > 1 and name.lower() in reserved):
            name = f"{alias}_{name}"
        taken.add(name.lower())
        names.append(name)
    return names


def _has_data(entry: Entry) -> bool:
    """A sheet of instructions is a single column of text."""
    return entry.row_count > 0 and list(entry.types.values()) != ["VARCHAR"]


def _place(entry: Entry) -> str:
    return f"{entry.place}, titled {quote(entry.title)}" if entry.title else entry.place
