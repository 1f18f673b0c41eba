"""Error types. Each is also the fitting builtin, has a stable `code` and says what to do next."""

import contextlib
import importlib
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import ClassVar


class StorageError(Exception):
    """The root of every error that this library raises.

    Attributes:
        code: A short name for the kind of error, which never changes.
    """

    code: ClassVar[str] = "storage"


class NotFoundError(StorageError, FileNotFoundError):
    """No such file, version, ref or id, or it belongs to someone else."""

    code = "not_found"


class InvalidArgumentError(StorageError, ValueError):
    """An argument has the wrong type or a value that cannot work."""

    code = "invalid_argument"


class InvalidPathError(InvalidArgumentError):
    """A path or name is malformed, or names the wrong kind of thing."""

    code = "invalid_path"


class IsAFolderError(InvalidPathError, IsADirectoryError):
    """A file was needed, and the path is a folder."""

    code = "is_a_folder"


class NotAFolderError(InvalidPathError, NotADirectoryError):
    """A folder was needed, and the path, or a part of it, is a file."""

    code = "not_a_folder"


class AccessDeniedError(StorageError, PermissionError):
    """The space is read-only, or the path is a link or otherwise out of bounds."""

    code = "access_denied"


class ConflictError(StorageError, FileExistsError):
    """What is stored is not what the call expected. Nothing was changed.

    Attributes:
        paths: The full path of every file in a space whose content was not as expected. Other conflicts have none.
        draft: After a checkout or a command, the name of the draft in which its work is kept. Otherwise None.
    """

    code = "conflict"
    paths: Sequence[str] = ()
    draft: str | None = None


class LimitError(StorageError, ValueError):
    """A size, count or quota would be exceeded.

    Attributes:
        draft: After a checkout or a command, the name of the draft in which its work is kept. Otherwise None.
    """

    code = "limit"
    draft: str | None = None


class ConfigError(StorageError, ValueError):
    """A setting or a constructor's argument is wrong."""

    code = "config"


class CorruptError(StorageError, ValueError):
    """Stored data is damaged. It is left as it is."""

    code = "corrupt"


class NewerFormatError(CorruptError):
    """Stored data was written by a later release. It is left as it is."""

    code = "newer_format"


class NotTextError(StorageError, ValueError):
    """A file cannot be shown as text, or text cannot be put into it."""

    code = "not_text"


class EncodingError(StorageError, UnicodeError):
    """Text does not fit an encoding."""

    code = "encoding"


class BusyError(StorageError, TimeoutError):
    """A lock or a database was not free in time. The call can be repeated."""

    code = "busy"


class BackendError(StorageError, OSError):
    """The disk or the bucket failed."""

    code = "backend"


class MissingExtraError(StorageError, ImportError):
    """An optional dependency is not installed."""

    code = "missing_extra"


def conflict(paths: Sequence[str], predicate: str) -> ConflictError:
    """An error that has all of `paths`. Its message is a sentence with them as its subject."""
    error = ConflictError(f"{listed(paths)} {predicate}")
    error.paths = list(paths)
    return error


def listed(paths: Sequence[str], most: int = 20) -> str:
    named = ", ".join(paths[:most])
    return named if len(paths) <= most else f"{named} and {len(paths) - most:,} more"


@contextlib.contextmanager
def needing(extra: str) -> Iterator[None]:
    """A block that imports optional dependencies. If one is missing, say which extra brings it."""
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(f"This needs {error.name}: install echo-storage with its [{extra}] extra.") from error


def import_extra(module: str, extra: str) -> ModuleType:
    with needing(extra):
        return importlib.import_module(module)


def quoted(value: object, limit: int = 80) -> str:
    """A caller's value as it may appear in a message: short, printable and on one line."""
    if isinstance(value, str | bytes):
        value = value[: limit + 1]
    shown = repr(value)
    return shown if len(shown) <= limit else shown[: limit - 1] + "…"


def require_text(name: str, value: object, *, empty: bool = False) -> str:
    """Return `value` if it is text, and not empty unless that is allowed."""
    if not isinstance(value, str) or not (value or empty):
        raise InvalidArgumentError(f"{name} must be {'text' if empty else 'non-empty text'}, not {quoted(value)}.")
    return value


def require_count(name: str, value: object, least: int = 0) -> int:
    """Return `value` if it is a whole number of at least `least`."""
    if not isinstance(value, int) or isinstance(value, bool) or value < least:
        raise InvalidArgumentError(f"{name} must be a whole number, {least} or more, not {quoted(value)}.")
    return value
