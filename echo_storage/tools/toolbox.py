"""The tools of one chat."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import attrs

from echo_storage.artifacts import ArtifactStore
from echo_storage.errors import ConfigError, StorageError, require_text
from echo_storage.layout import Layout
from echo_storage.layout.owners import session_key
from echo_storage.running import Sandbox, check_runner
from echo_storage.spaces import FileCard, SpaceRouter
from echo_storage.spaces.cards import ARTIFACT, CardStream, Pin, announce, gone
from echo_storage.spill import SpillStore
from echo_storage.state.audit import AuditLog
from echo_storage.state.skills import SkillStore
from echo_storage.text.clipping import shorten, size_of, well_formed
from echo_storage.tools import reports
from echo_storage.tools.auditing import Auditor
from echo_storage.tools.catalog import choose_tools
from echo_storage.tools.context import Context, Stores
from echo_storage.tools.declaration import ToolSpec
from echo_storage.tools.downloading import ZIP, open_zip_card
from echo_storage.tools.habits import Call
from echo_storage.tools.paths import clean_paths
from echo_storage.tools.prompt import prompt_lines
from echo_storage.tools.results import ToolResult
from echo_storage.tools.state import ToolboxState
from echo_storage.tools.stored_state import StoredState

MIN_RESULT_BYTES = 256


class Toolbox:
    """The tools of one chat, over the stores that it is given.

    Give the model `specs`, and pass each of its calls to `call`. A bad call or a storage failure comes back as an
    error result, never as an exception. Several threads may call one toolbox at once.

    Args:
        session: The chat's id, which is any non-empty text. Spilled output and artifacts belong to it.
        files: The spaces to work in. It adds the file tools, such as `read_file` and `write_file`.
        spill: Where `offload` keeps long output. It adds `read_spill`.
        artifacts: Where long reports are built. It adds the `artifact_` tools.
        runner: What runs shell commands over `files`, such as a `Sandbox`. It adds `execute`.
        skills: The skills that the model may read. It adds `read_skill`, and the prompt lists the installed ones.
        audit: A log that gets one record for each call.
        on_card: Called with each card that a call gives the user. An exception in it is logged, and the call stands.
        include: The optional tools to offer too: their names, or `"all"`, which grows with each release.
        exclude: The names of tools to leave out, even if included. No description, prompt or result then tells the
            model to use them. Without `write_file`, no other tool can make a file. Without any one of the tools that
            change files, `execute` sees the spaces read-only.
        require_read: Whether to refuse to overwrite a file that the model has not read whole. Otherwise it is warned.
        max_result_bytes: The most bytes of UTF-8 in a result's text, 256 or more. Longer results come in pages.
        state: The `state` of this chat's previous toolbox, as a mapping or as JSON text.
        persist_state: Whether to keep `state` in the store, in the bucket if there is one. It is read now and saved
            after each call that changes it, merged with what parallel requests of this chat have saved.

    Raises:
        ConfigError: `include` or `exclude` names something that is not a tool, `max_result_bytes` is too small, or
            there is a `runner` without `files`, or with a space that is named like a system folder; or
            there is `persist_state` without any of `files`, `artifacts` and `spill`.
        BackendError: The stored state could not be read.
        InvalidArgumentError: `session` is empty or not text, or `state` did not come from a toolbox.
        NewerFormatError: `state`, or the stored state, came from a later release.
    """

    def __init__(
        self,
        session: str,
        *,
        files: SpaceRouter | None = None,
        spill: SpillStore | None = None,
        artifacts: ArtifactStore | None = None,
        runner: Sandbox | None = None,
        skills: SkillStore | None = None,
        audit: AuditLog | None = None,
        on_card: Callable[[FileCard], object] | None = None,
        include: Iterable[str] = (),
        exclude: Iterable[str] = (),
        require_read: bool = False,
        max_result_bytes: int = 24_000,
        state: Mapping[str, Any] | str | None = None,
        persist_state: bool = False,
    ) -> None:
        if not isinstance(max_result_bytes, int) or max_result_bytes < MIN_RESULT_BYTES:
            raise ConfigError(f"max_result_bytes must be a whole number, {MIN_RESULT_BYTES} or more.")
        if runner is not None:
            if files is None:
                raise ConfigError("A runner needs files, the spaces in which its commands run.")
            check_runner(runner, files)
        self._stores = Stores(files, spill, artifacts, runner, skills)
        offer = choose_tools(self._stores, include, exclude)
        self._tools = offer.tools
        self._context = Context(
            session=session_key(require_text("The session", session), files.user if files else None),
            budget=max_result_bytes,
            offered=frozenset(self._tools),
            state=ToolboxState(state),
            stores=self._stores,
            writing_excluded=offer.writing_excluded,
            require_read=require_read,
        )
        self._stored_state = None
        if persist_state:
            self._stored_state = StoredState(_layout_of(self._stores), self.session, self._context.state)
        self._auditor = Auditor(audit, session, self.session, files) if audit else None
        self._on_card = on_card
        # Parallel calls of one turn would otherwise take each other's writes for a stranger's.
        self._write_lock = threading.Lock()

    @property
    def session(self) -> str:
        """The key that the stores are given. Audit records have it as `session_key`.

        Returns:
            The chat's id, qualified by the router's user if it has one.
        """
        return self._context.session

    @property
    def specs(self) -> Sequence[ToolSpec]:
        """What to tell the model about its tools.

        Returns:
            One spec for each tool that is offered, always in the same order.
        """
        return [tool.spec(self._context.offered) for tool in self._tools.values()]

    @property
    def created(self) -> Sequence[str]:
        """The files that the model made in this chat, and has not deleted.

        Returns:
            Their full paths, the oldest first. A file that the model moved is under its new path.
        """
        return self._context.state.created

    @property
    def state(self) -> dict[str, Any]:
        """What the model has made and read, to pass as `state` to this chat's next toolbox.

        Returns:
            Plain JSON, with the newest 10,000 paths that were made and the newest 10,000 that were read.
        """
        return self._context.state.to_record()

    def call(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> ToolResult:
        """Run a tool.

        Args:
            name: The name of one of `specs`, or what another toolset calls that tool, such as `Read`.
            arguments: The model's arguments, as a mapping or as JSON text. What is nearly right and has one meaning
                is taken, such as `"50"` for 50, `file_path` for `path`, or null for an argument that is left out.

        Returns:
            The result. An unknown tool, a bad argument or a storage failure gives one with `is_error` set.
        """
        started = time.monotonic()
        try:
            call = Call(self._tools, name, arguments)
            name = call.tool.name
            result = self._run(call)
        except StorageError as error:
            result = ToolResult(str(error), is_error=True, code=error.code)
        if self._stored_state:
            self._stored_state.save()
        if self._auditor:
            self._auditor.record(name, arguments, result, time.monotonic() - started)
        if self._on_card:
            for card in result.cards:
                announce(self._on_card, card)
        return attrs.evolve(result, text=shorten(well_formed(result.text), self._context.budget))

    async def acall(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> ToolResult:
        """Run a tool in a worker thread, which is also where `on_card` runs.

        Args:
            name: The name of one of `specs`.
            arguments: The model's arguments, as for `call`.

        Returns:
            The result, as from `call`.
        """
        import asyncio

        return await asyncio.to_thread(self.call, name, arguments)

    def offload(self, tool: str, text: str) -> str:
        """Fit the output of one of the host's own tools into `max_result_bytes`.

        With a `spill` store a long output is kept there, and `spill.max_inline_chars` is a limit too.

        Args:
            tool: The name of the tool that gave the output. It becomes a part of the ref.
            text: The whole output.

        Returns:
            `text` if it is short. Otherwise its start and its end, around a notice that gives the ref of the whole
            or says that it was not kept.

        Raises:
            InvalidArgumentError: `text` is not text.
        """
        return self._context.offload(tool, text, self._context.budget)

    def open_card(self, ref: str) -> CardStream:
        """Open the bytes that a card stands for, also one from an earlier request.

        Args:
            ref: The card's `ref`.

        Returns:
            A binary stream for the caller to close. Its `card` has the file's name and media type.

        Raises:
            NotFoundError: The ref is not that of a card, its content is no longer kept, or it belongs to a store,
                user or chat that this toolbox does not have.
        """
        if Pin.parse(ref).kind == ARTIFACT and self._stores.artifacts:
            return reports.open_card(self._context, ref)
        if self._stores.files is None:
            raise gone()
        if Pin.parse(ref).kind == ZIP:
            return open_zip_card(self._stores.files, ref)
        return self._stores.files.open_card(ref)

    def system_prompt(self, language: str = "en") -> str:
        """Write the part of the system prompt that is about storage.

        Args:
            language: `en` or `zh`. A region, as in `zh-CN`, is ignored.

        Returns:
            The router's prompt, how to use the other tools that are offered, the installed skills, and the last 50
            files that were made.

        Raises:
            InvalidArgumentError: There is no prompt in that language.
        """
        lines = prompt_lines(self._tools, self._context, language)
        if self._stores.files:
            lines.insert(0, self._stores.files.system_prompt(language))
        return "\n".join(lines)

    def _run(self, call: Call) -> ToolResult:
        tool = call.tool
        arguments = call.arguments
        if tool.needs == "files":
            call.notes += clean_paths(self._context, tool, arguments)
        note = shorten(f"\n[{' '.join(call.notes)}]", self._context.budget // 2) if call.notes else ""
        context = attrs.evolve(self._context, budget=self._context.budget - size_of(note))
        writes = not tool.read_only or tool.writes_with(arguments)
        with self._write_lock if writes else contextlib.nullcontext():
            if writes:
                context.paused_searches.clear()  # They count files, which may now come and go.
            result = tool.run(context, **arguments)
        result = attrs.evolve(result, text=result.text + note)
        if result.next:  # A tool gives only the arguments that change.
            return attrs.evolve(result, next=arguments | result.next)
        return result


def _layout_of(stores: Stores) -> Layout:
    if stores.files:
        return stores.files.layout
    if store := stores.artifacts or stores.spill:
        return store._layout
    raise ConfigError("persist_state needs files, artifacts or spill, in whose home the state is kept.")
