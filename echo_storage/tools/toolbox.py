"""The tools of one chat."""

import contextlib
import json
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import attrs

from echo_storage.artifacts import ArtifactStore
from echo_storage.errors import ConfigError, InvalidArgumentError, StorageError, quoted, require_text
from echo_storage.spaces import FileCard, SpaceRouter
from echo_storage.spaces.cards import ARTIFACT, CardStream, Pin, announce, gone
from echo_storage.spill import SpillStore
from echo_storage.spill.preview import fits, preview
from echo_storage.state.audit import AuditLog
from echo_storage.text.clipping import shorten, well_formed
from echo_storage.tools import prompt, reading, reports, spilled, writing
from echo_storage.tools.auditing import Auditor
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import ToolSpec
from echo_storage.tools.memory import Memory
from echo_storage.tools.results import ToolResult

MIN_RESULT_BYTES = 256
_FILE_TOOLS = (
    *(reading.ls, reading.glob, reading.grep, reading.read_file),
    *(writing.write_file, writing.edit_file, writing.download_file, writing.move_file, writing.delete_file),
)
_SPILL_TOOLS = (spilled.read_spill,)
_ARTIFACT_TOOLS = (reports.artifact_create, reports.artifact_append, reports.artifact_finalize, reports.artifact_status)


class Toolbox:
    """Tools for a model, over the stores that it is given. No bad call or storage failure raises."""

    def __init__(
        self,
        session: str,
        *,
        files: SpaceRouter | None = None,
        spill: SpillStore | None = None,
        artifacts: ArtifactStore | None = None,
        audit: AuditLog | None = None,
        on_card: Callable[[FileCard], object] | None = None,
        exclude: Iterable[str] = (),
        max_result_bytes: int = 24_000,
        state: Mapping[str, Any] | str | None = None,
    ) -> None:
        if not isinstance(max_result_bytes, int) or max_result_bytes < MIN_RESULT_BYTES:
            raise ConfigError(f"max_result_bytes must be a whole number, {MIN_RESULT_BYTES} or more.")
        offered = ((files, _FILE_TOOLS), (spill, _SPILL_TOOLS), (artifacts, _ARTIFACT_TOOLS))
        excluded = {exclude} if isinstance(exclude, str) else set(exclude)
        for name in excluded - {tool.name for _, tools in offered for tool in tools}:
            raise ConfigError(f"exclude names {quoted(name)}, which is not a tool.")
        self._tools = {
            tool.name: tool for store, tools in offered if store for tool in tools if tool.name not in excluded
        }
        self._files, self._spill, self._artifacts, self._on_card = files, spill, artifacts, on_card
        self._audit = Auditor(audit, session, files) if audit else None
        key = _session_key(require_text("The session", session), files.user if files else None)
        self._context = Context(key, max_result_bytes, Memory(state), files, spill, artifacts)
        # Parallel calls of one turn would otherwise take each other's writes for a stranger's.
        self._writing = threading.Lock()

    @property
    def session(self) -> str:
        """The key that the stores are given: the chat's id, qualified by the router's user."""
        return self._context.session

    @property
    def specs(self) -> Sequence[ToolSpec]:
        return [tool.spec() for tool in self._tools.values()]

    @property
    def created(self) -> Sequence[str]:
        """The paths that this toolbox made, in order, as they are called now."""
        return self._context.memory.created

    @property
    def state(self) -> dict[str, Any]:
        """What it made and read, as plain JSON, for the next request's toolbox."""
        return self._context.memory.state()

    def call(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> ToolResult:
        """Run a tool with a model's arguments, as a mapping or as JSON text."""
        started = time.monotonic()
        try:
            result = self._run(name, arguments)
        except StorageError as error:
            result = ToolResult(str(error), is_error=True, code=error.code)
        if self._audit:
            self._audit.record(name, arguments, result, time.monotonic() - started)
        if self._on_card:
            for card in result.cards:
                announce(self._on_card, card)
        return attrs.evolve(result, text=shorten(well_formed(result.text), self._context.budget))

    async def acall(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> ToolResult:
        """`call` in a worker thread, which is also where `on_card` runs."""
        import asyncio

        return await asyncio.to_thread(self.call, name, arguments)

    def offload(self, tool: str, text: str) -> str:
        """Fit the output of one of the host's own tools into the budget, keeping the rest for `read_spill`."""
        budget = self._context.budget
        if self._spill:
            return self._spill.offload(self.session, tool, text, max_bytes=budget)
        short = fits(require_text("The output", text, empty=True), budget, budget)
        return well_formed(text) if short else preview(text, budget, budget, ref=None)

    def open_card(self, ref: str) -> CardStream:
        """The bytes of a card from any earlier request, as a stream whose `card` has its name and type."""
        if Pin.parse(ref).kind == ARTIFACT and self._artifacts:
            return reports.open_card(self._context, ref)
        if self._files is None:
            raise gone()
        return self._files.open_card(ref)

    def system_prompt(self, language: str = "en") -> str:
        """The router's prompt, how to use the other tools, and the files made so far."""
        own = prompt.describe(self._tools, self.created, language)
        return "\n".join([self._files.system_prompt(language), *own] if self._files else own)

    def _run(self, name: str, raw: object) -> ToolResult:
        if (tool := self._tools.get(name) if isinstance(name, str) else None) is None:
            raise InvalidArgumentError(f"There is no tool {quoted(name, 40)}. The tools are: {', '.join(self._tools)}.")
        arguments = tool.arguments(raw)
        with contextlib.nullcontext() if tool.read_only else self._writing:
            result = tool.run(self._context, **arguments)
        return attrs.evolve(result, next=arguments | result.next) if result.next else result


def _session_key(chat: str, user: str | None) -> str:
    """Two users may have chats of one id. An id that looks qualified is qualified too, so none can pass for another."""
    return chat if user is None and not chat.startswith("[") else json.dumps([user, chat])
