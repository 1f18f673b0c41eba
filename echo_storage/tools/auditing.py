"""What the audit log is told about a tool call."""

import itertools
import logging

from echo_storage.errors import InvalidArgumentError, StorageError, quoted
from echo_storage.spaces import SpaceRouter
from echo_storage.state.audit import AuditLog
from echo_storage.tools.declaration import as_mapping
from echo_storage.tools.results import ToolResult
from echo_storage.tools.values import MAX_EXACT_INTEGER

log = logging.getLogger("echo_storage")

_MAX_CHARS = 300
_MAX_ARGUMENTS = 20


class Auditor:
    """`session` is the chat's id as the host gave it, and `session_key` the key that the stores are given."""

    def __init__(self, audit: AuditLog, session: str, session_key: str, files: SpaceRouter | None) -> None:
        self._audit = audit
        self._caller = {
            "session": session,
            "session_key": session_key,
            "agent": files.agent if files else None,
            "user": files.user if files else None,
        }

    def record(self, tool: object, arguments: object, result: ToolResult, seconds: float) -> None:
        try:
            self._audit.append(
                self._caller,
                tool=_loggable(tool),
                arguments=_loggable_arguments(arguments),
                outcome=result.code if result.is_error else "ok",
                seconds=round(seconds, 6),
            )
        except StorageError as error:  # The call has taken effect. Told otherwise, the model would make it again.
            log.error("A call of %s is not in the audit log: %s", quoted(tool), error)


def _loggable_arguments(raw: object) -> object:
    try:
        arguments = as_mapping(raw)
    except InvalidArgumentError:
        return _loggable(raw)
    first = itertools.islice(arguments.items(), _MAX_ARGUMENTS)
    return {str(_loggable(name)): _loggable(value) for name, value in first}


def _loggable(value: object) -> object:
    """Any value, as short and plain JSON."""
    if isinstance(value, str):
        return value if len(value) <= _MAX_CHARS else f"{value[:_MAX_CHARS]}… ({len(value):,} characters)"
    if value is None or (isinstance(value, int) and abs(value) < MAX_EXACT_INTEGER):
        return value
    try:
        return quoted(value, _MAX_CHARS)
    except (ValueError, RecursionError):
        return type(value).__name__
