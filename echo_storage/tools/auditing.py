"""What the audit log is told about a tool call."""

import itertools
import logging

from echo_storage.errors import InvalidArgumentError, StorageError, quoted
from echo_storage.spaces import SpaceRouter
from echo_storage.state.audit import AuditLog
from echo_storage.tools.declaration import as_mapping
from echo_storage.tools.results import ToolResult

log = logging.getLogger("echo_storage")

_MAX_CHARS, _MAX_ARGUMENTS = 300, 20


class Auditor:
    def __init__(self, audit: AuditLog, session: str, files: SpaceRouter | None) -> None:
        self._audit = audit
        self._who = {"session": session, "agent": files and files.agent, "user": files and files.user}

    def record(self, tool: object, arguments: object, result: ToolResult, seconds: float) -> None:
        try:
            self._audit.append(
                self._who,
                tool=_cut(tool),
                arguments=_arguments(arguments),
                outcome=result.code if result.is_error else "ok",
                seconds=round(seconds, 6),
            )
        except StorageError as error:  # The call has taken effect. Told otherwise, the model would make it again.
            log.error("A call of %s is not in the audit log: %s", quoted(tool), error)


def _arguments(raw: object) -> object:
    try:
        pairs = itertools.islice(as_mapping(raw).items(), _MAX_ARGUMENTS)
    except InvalidArgumentError:
        return _cut(raw)
    return {str(_cut(name)): _cut(value) for name, value in pairs}


def _cut(value: object) -> object:
    if isinstance(value, str):
        return value if len(value) <= _MAX_CHARS else f"{value[:_MAX_CHARS]}… ({len(value):,} characters)"
    if value is None or (isinstance(value, int) and abs(value) < 2**53):
        return value
    try:
        return quoted(value, _MAX_CHARS)
    except (ValueError, RecursionError):
        return type(value).__name__
