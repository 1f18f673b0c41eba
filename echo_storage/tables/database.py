"""A DuckDB that can reach nothing but the tables that it is given."""

from collections.abc import Iterable
from typing import IO, TYPE_CHECKING

from echo_storage.volume.system import path_of

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def connect(memory_bytes: int) -> "DuckDBPyConnection":
    import duckdb

    database = duckdb.connect(
        config={
            "threads": 1,  # Rows keep their order, and sums of floats their last digit.
            "memory_limit": f"{memory_bytes}B",
            "temp_directory": "",  # Or a large query would spill a user's rows into the current folder.
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_community_extensions": False,
            "allow_persistent_secrets": False,
            "python_enable_replacements": False,
        }
    )
    database.execute("SET TimeZone = 'UTC'; SET Calendar = 'gregorian'")
    return database


def lock(database: "DuckDBPyConnection", readable: Iterable[IO[bytes]]) -> None:
    """From here on, no other file can be opened and no setting changed."""
    database.execute(f"SET allowed_paths = [{', '.join(map(file_of, readable))}]")
    database.execute("SET enable_external_access = false; SET lock_configuration = true")


def file_of(stream: IO[bytes]) -> str:
    """SQL's name for a temporary file. Ours last only while they are open, so a kill leaves nothing behind."""
    return literal(path_of(stream))


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
