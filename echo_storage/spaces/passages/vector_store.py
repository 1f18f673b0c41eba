"""The vectors of a space's passages, on disk. If they cannot be read or written, texts are embedded again."""

import contextlib
import sqlite3
import zlib
from collections.abc import Container, Iterable, Iterator, Mapping

from echo_storage.errors import import_extra
from echo_storage.spaces.indexing.folder import index_path
from echo_storage.spaces.passages.database import DatabaseFile, Unusable
from echo_storage.spaces.space import Space
from echo_storage.text.embedder import Array, Embedder


class VectorStore:
    """One embedder's vectors, by the hash of their text. Those of other embedders lie beside them."""

    def __init__(self, space: Space, embedder: Embedder) -> None:
        self._numpy = import_extra("numpy", "vectors")
        self._database: DatabaseFile | None = None
        self._model = 0
        probe = embedder.probe
        if not index_path(space).exists():  # A purge has just erased it.
            return
        with self._unless_unusable():
            self._database = DatabaseFile(space, "vectors")
            self._database.create(_make_tables)
            with self._database.guarded() as connection:
                for model, other in connection.execute("SELECT id, probe FROM models").fetchall():
                    if embedder.matches(self._vector(other)):
                        self._model = model
                        return
            with self._database.writing() as connection:
                added = connection.execute("INSERT INTO models VALUES (NULL, ?)", (probe.tobytes(),))
                self._model = added.lastrowid or 0

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def load(self, hashes: Iterable[bytes]) -> dict[bytes, Array]:
        found: dict[bytes, Array] = {}
        if self._database is None:
            return found
        select = "SELECT vector, checksum FROM vectors WHERE hash = ? AND model = ?"
        with self._unless_unusable(), self._database.guarded() as connection, connection:
            connection.execute("BEGIN")
            for key in hashes:
                for vector, checksum in connection.execute(select, (key, self._model)):
                    if zlib.crc32(vector) == checksum:
                        found[key] = self._vector(vector)
        return found

    def add(self, vectors: Mapping[bytes, Array]) -> None:
        if self._database is None or not vectors:
            return
        rows = ((key, self._model, each.tobytes(), zlib.crc32(each.tobytes())) for key, each in vectors.items())
        with self._unless_unusable(), self._database.writing() as connection:
            connection.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?, ?)", rows)

    def keep_only(self, hashes: Container[bytes]) -> None:
        if self._database is None:
            return
        with self._unless_unusable(), self._database.writing() as connection:
            obsolete = [(key,) for (key,) in connection.execute("SELECT hash FROM vectors") if key not in hashes]
            connection.executemany("DELETE FROM vectors WHERE hash = ?", obsolete)

    def _vector(self, data: bytes) -> Array:
        return self._numpy.frombuffer(data, self._numpy.float32)

    @contextlib.contextmanager
    def _unless_unusable(self) -> Iterator[None]:
        """After one failure the file is left alone, so that a lock is waited for only once."""
        try:
            yield
        except Unusable:
            self.close()


def _make_tables(connection: sqlite3.Connection) -> None:
    connection.execute("CREATE TABLE models (id INTEGER PRIMARY KEY, probe)")
    connection.execute("CREATE TABLE vectors (hash, model, vector, checksum, PRIMARY KEY (hash, model))")
