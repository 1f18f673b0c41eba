"""The tables that hold files' passages and their keywords."""

import sqlite3
import zlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from echo_storage.spaces.passages.cutting import CutFile, Passage
from echo_storage.spaces.passages.database import Database
from echo_storage.text.keywords import FILE_SHIFT, KeywordTable, Postings, text_id, total_length

_TABLES = (
    "CREATE TABLE files (id INTEGER PRIMARY KEY AUTOINCREMENT, key BLOB UNIQUE, version, passage_count, total_length,"
    " problem, awaits_ocr)",
    "CREATE TABLE passages (id INTEGER PRIMARY KEY, checksum, text, titles, section, first_line, last_line)",
    "CREATE TABLE state (token)",
    "INSERT INTO state VALUES (randomblob(16))",
)


class StoredFile(NamedTuple):
    id: int
    version: str
    passage_count: int
    total_length: int
    problem: str | None
    awaits_ocr: str | None


class NewFile(NamedTuple):
    key: str
    version: str
    cut: CutFile


class PassageStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._keywords = KeywordTable(database.connection)
        database.create(self._make_tables)

    def freeze(self) -> object:
        """See one state until `thaw`. Returns a token that differs whenever the state does."""
        with self._database.guarded() as connection:
            connection.rollback()
            connection.execute("BEGIN")
            [(token,)] = connection.execute("SELECT token FROM state")
        self._database.check_seal(token)
        return token

    def thaw(self) -> None:
        with self._database.guarded() as connection:
            connection.rollback()

    def files(self) -> dict[str, StoredFile]:
        select = "SELECT CAST(key AS BLOB), id, version, passage_count, total_length, problem, awaits_ocr FROM files"
        with self._database.guarded() as connection:
            rows = connection.execute(select)
            return {str(key, errors="surrogatepass"): StoredFile(*rest) for key, *rest in rows}

    def change(self, *, remove: Iterable[str] = (), add: Iterable[NewFile] = ()) -> None:
        """Drop files by their keys, and add or replace others, all at once."""
        with self._database.writing() as connection:
            for key in remove:
                self._remove(connection, key)
            for file in add:
                self._remove(connection, file.key)
                self._add(connection, file)
            connection.execute("UPDATE state SET token = randomblob(16)")

    def postings(self, term: str) -> Postings:
        with self._database.guarded():
            return self._keywords.postings(term)

    def passage(self, passage_id: int) -> Passage:
        with self._database.guarded():
            [passage] = self._between(passage_id, passage_id + 1).values()
            return passage

    def passages_of(self, file_id: int) -> dict[int, Passage]:
        with self._database.guarded():
            return self._between(file_id << FILE_SHIFT, (file_id + 1) << FILE_SHIFT)

    def _make_tables(self, connection: sqlite3.Connection) -> None:
        for statement in _TABLES:
            connection.execute(statement)
        self._keywords.create()

    def _between(self, start: int, end: int) -> dict[int, Passage]:
        select = "SELECT * FROM passages WHERE id >= ? AND id < ?"
        found = {}
        for passage_id, checksum, *fields in self._database.connection.execute(select, (start, end)):
            found[passage_id] = Passage(*fields)
            if checksum != _checksum(found[passage_id]):
                raise ValueError("a passage is not as it was stored")
        return found

    def _add(self, connection: sqlite3.Connection, file: NewFile) -> None:
        cut = file.cut
        endings = [text_id(place, passage.with_titles) for place, passage in enumerate(cut.passages)]
        row = (_stored(file.key), file.version, len(endings), total_length(endings), cut.problem, cut.awaits_ocr)
        file_id = connection.execute("INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0
        passages = {file_id << FILE_SHIFT | ending: each for ending, each in zip(endings, cut.passages, strict=True)}
        rows = ((passage_id, _checksum(each), *each) for passage_id, each in passages.items())
        connection.executemany("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        self._keywords.add(_texts(passages))

    def _remove(self, connection: sqlite3.Connection, key: str) -> None:
        found = connection.execute("SELECT id FROM files WHERE key = ?", (_stored(key),)).fetchone()
        if found is None:
            return
        (file_id,) = found
        passages = self.passages_of(file_id)
        self._keywords.remove(_texts(passages))
        connection.executemany("DELETE FROM passages WHERE id = ?", ((each,) for each in passages))
        connection.execute("DELETE FROM files WHERE id = ?", (file_id,))


def _stored(key: str) -> bytes:
    return key.encode(errors="surrogatepass")


def _texts(passages: Mapping[int, Passage]) -> dict[int, str]:
    return {passage_id: passage.with_titles for passage_id, passage in passages.items()}


def _checksum(passage: Passage) -> int:
    return zlib.crc32("\0".join(map(str, passage)).encode())
