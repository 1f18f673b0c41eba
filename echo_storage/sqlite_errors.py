"""From SQLite's errors to typed ones."""

import contextlib
import sqlite3
from collections.abc import Iterator

from echo_storage.errors import (
    AccessDeniedError,
    BackendError,
    BusyError,
    ConflictError,
    CorruptError,
    InvalidArgumentError,
    StorageError,
)

_KINDS: dict[int, tuple[type[StorageError], str]] = {
    sqlite3.SQLITE_BUSY: (BusyError, "stayed locked by another connection. Try again"),
    sqlite3.SQLITE_LOCKED: (BusyError, "stayed locked by another connection. Try again"),
    sqlite3.SQLITE_CORRUPT: (CorruptError, "is damaged. Restore it from a checkpoint"),
    sqlite3.SQLITE_NOTADB: (CorruptError, "is not a SQLite database. Move it away"),
    sqlite3.SQLITE_READONLY: (AccessDeniedError, "cannot be written"),
    sqlite3.SQLITE_PERM: (AccessDeniedError, "cannot be written"),
    sqlite3.SQLITE_CANTOPEN: (AccessDeniedError, "cannot be opened"),
    sqlite3.SQLITE_CONSTRAINT: (ConflictError, "refused the change"),
    sqlite3.SQLITE_ERROR: (InvalidArgumentError, "refused the statement"),
}


@contextlib.contextmanager
def translated(name: str) -> Iterator[None]:
    """A block whose SQLite errors come out typed. `name` is what their messages call the database."""
    try:
        yield
    except (UnicodeEncodeError, OverflowError) as error:
        raise InvalidArgumentError(f"{name} cannot hold this value: {error}.") from None
    except sqlite3.Error as error:
        extended_code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
        code = extended_code & 0xFF  # The higher bits only add detail.
        kind, advice = _KINDS.get(code, (BackendError, "failed"))
        raise kind(f"{name} {advice} ({error}).") from error
