"""Saving, paging, searching and sweeping long outputs. The files have the shape that Echo Agent writes."""

import contextlib
import functools
import itertools
import logging
import math
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

import attrs

from echo_storage.errors import (
    ConfigError,
    InvalidPathError,
    NotFoundError,
    StorageError,
    quoted,
    require_count,
    require_text,
)
from echo_storage.layout import Layout, echo_agent_limits, shared_volume
from echo_storage.layout.owners import record_session, session_owners
from echo_storage.names import session_hash
from echo_storage.retention import Candidate, Eviction, Failures, SweepReport
from echo_storage.spill.chunks import CappedOutput
from echo_storage.spill.preview import READER, fits, preview
from echo_storage.text.clipping import boundary, well_formed
from echo_storage.text.patterns import compile_pattern
from echo_storage.text.search import GrepResult, Match, OutOfTime, deadline, find_lines
from echo_storage.units import DAY, MB, limit, timestamp
from echo_storage.volume import Entry, Volume, blocks

log = logging.getLogger("echo_storage")

_FOLDER = re.compile(r"session-[0-9a-f]{12}")
REF = re.compile(r"[0-9a-f]{8}-[A-Za-z0-9._-]{1,64}\.txt")
_KEY = re.compile(f"{_FOLDER.pattern}/{REF.pattern}")
_LONGEST_CHARACTER = 4  # In bytes of UTF-8.


@attrs.frozen
class Spill:
    """A saved output.

    Attributes:
        ref: Its name within its session, for `SpillStore.read` and `SpillStore.search`.
        size: The bytes of UTF-8 that were kept.
        truncated: Whether the output went on past `spill.max_file_mb`, and was cut there.
    """

    ref: str
    size: int
    truncated: bool = False


@attrs.frozen
class Page:
    """A part of a saved output.

    Attributes:
        text: The page's text, in whole characters.
        next_offset: The byte offset at which the next page starts, or None on the last page.
    """

    text: str
    next_offset: int | None


class SpillStore:
    """Long tool outputs, private to a chat session, kept for `spill.retention_days`.

    Args:
        layout: Where the outputs are kept, and the `spill` settings.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._config = layout.config.spill
        self._volume = shared_volume(layout, layout.spill_dir)

    def offload(self, session: str, tool: str, text: str, *, max_bytes: int | None = None) -> str:
        """Make a tool's output fit for the model, and save it if it is longer than `spill.max_inline_chars`.

        If it cannot be saved, the model still gets its head and tail, and is told that the rest was not kept.

        Args:
            session: The chat's id, which may be any text.
            tool: The name of the tool that gave the output.
            text: The output.
            max_bytes: A limit on the result in bytes of UTF-8, beside that in characters. At least 100.

        Returns:
            `text` itself if it is short. Otherwise its head and tail, around a notice with the saved output's ref.

        Raises:
            InvalidArgumentError: `text` is not text, `max_bytes` is below 100, or a long output has no session.
        """
        return self._offload(session, tool, text, max_bytes, READER)

    def _offload(self, session: str, tool: str, text: str, max_bytes: int | None, reader: str | None) -> str:
        max_chars = self._config.max_inline_chars
        if max_bytes is None:
            max_bytes = _LONGEST_CHARACTER * max_chars
        require_count("max_bytes", max_bytes, 100)
        require_text("The output", text, empty=True)
        if fits(text, max_chars, max_bytes):
            return well_formed(text)
        require_text("The session", session)
        try:
            saved = self.save(session, tool, text)
        except StorageError as error:
            log.warning("A long output was not kept: %s", error)
            return preview(text, max_chars, max_bytes, ref=None)
        return preview(text, max_chars, max_bytes, ref=saved.ref, truncated=saved.truncated, reader=reader)

    def save(self, session: str, tool: str, text: str | bytes | Iterable[str | bytes]) -> Spill:
        """Keep an output of any length, up to `spill.max_file_mb`.

        Args:
            session: The chat's id, which may be any text.
            tool: The name of the tool that gave the output. It becomes a part of the ref.
            text: The output, or an iterable of its parts, which is streamed. Bytes are read as UTF-8.

        Returns:
            The saved output's ref and size, and whether it was cut.

        Raises:
            InvalidArgumentError: The session is empty, or the output is neither text nor bytes.
            BackendError: The disk or the bucket failed. Nothing was kept.
        """
        ref = _new_ref(tool)
        output = CappedOutput(text, limit(self._config.max_file_mb, MB))
        volume = self._session_volume(session)
        record_session(self._layout, session)
        entry = volume.put(ref, output.chunks(), if_absent=True)
        return Spill(ref, entry.size, output.truncated)

    def read(self, session: str, ref: str, offset: int = 0, *, max_bytes: int | None = None) -> Page:
        """Read one page of a saved output.

        Args:
            session: The chat that the output was saved for.
            ref: The output's ref.
            offset: Where to start, in bytes. From inside a character, the page starts at the next one.
            max_bytes: The size of the page, at least 4. By default, `spill.max_inline_chars`.

        Returns:
            The page, and where the next starts.

        Raises:
            NotFoundError: This chat has no such output, or it has been swept.
            InvalidArgumentError: `offset` is negative, or `max_bytes` is below 4.
        """
        if max_bytes is None:
            max_bytes = self._config.max_inline_chars
        require_count("max_bytes", max_bytes, _LONGEST_CHARACTER)
        with _reading(ref):
            require_count("offset", offset)
            data = self._session_volume(session).read(ref, offset, max_bytes + _LONGEST_CHARACTER)
        start = _first_character(data) if offset else 0
        end = min(boundary(data, start + max_bytes), len(data))
        # One byte for each that is not UTF-8, so that a page never outgrows its budget.
        text = data[start:end].decode(errors="surrogateescape").encode(errors="replace").decode()
        return Page(text, next_offset=offset + end if end < len(data) else None)

    def search(
        self,
        session: str,
        ref: str,
        pattern: str,
        *,
        literal: bool = False,
        ignore_case: bool = False,
        offset: int = 0,
        limit: int = 1000,
    ) -> GrepResult:
        """Find the lines of a saved output that match a pattern.

        Args:
            session: The chat that the output was saved for.
            ref: The output's ref.
            pattern: A regular expression, in the syntax of RE2.
            literal: Whether `pattern` is plain text instead.
            ignore_case: Whether upper and lower case match each other.
            offset: Where to start, in bytes.
            limit: The most matches to return.

        Returns:
            The matches, whose `offset` can be given to `read`, and whether the search stopped before the end.

        Raises:
            NotFoundError: This chat has no such output, or it has been swept.
            InvalidArgumentError: The pattern is not valid, `offset` is negative, or `limit` is below 1.
        """
        compiled = compile_pattern(pattern, literal=literal, ignore_case=ignore_case)
        matches: list[Match] = []
        with _reading(ref), self._session_volume(session).open(ref) as stream:
            require_count("offset", offset)
            require_count("limit", limit, 1)
            found = find_lines(compiled, blocks(stream), ref, deadline(), start=offset, again=True)
            try:
                matches.extend(itertools.islice(found, limit + 1))  # One more shows that there are more.
            except OutOfTime:
                return GrepResult(matches, truncated=True, timed_out=True)
        return GrepResult(matches[:limit], truncated=len(matches) > limit)

    def delete_session(self, session: str) -> None:
        """Erase all of a chat's outputs for good. It is no error if there are none.

        Args:
            session: The chat's id.

        Raises:
            InvalidArgumentError: The session is empty, or not text.
        """
        folder = _folder(session)
        with contextlib.suppress(NotFoundError):
            outputs = [entry for entry in self._volume.list(folder) if _is_output(entry)]
            for entry in [*outputs, *self._volume.leftovers(folder)]:
                with contextlib.suppress(NotFoundError):
                    self._volume.delete(entry.key)
        self._drop_if_empty(folder)

    def sweep(self, now: datetime | None = None, *, dry_run: bool = False) -> SweepReport:
        """Delete outputs older than `spill.retention_days`, then more until `spill.max_total_mb` holds.

        The cap takes the oldest output of whoever holds most: a user, or a chat that has none.
        In a home that is shared with Echo Agent, its limits apply wherever they keep more.

        Args:
            now: The moment from which ages are counted, with a time zone. By default, the present.
            dry_run: Whether only to report what would be deleted.

        Returns:
            What was deleted, what is kept, and any problems.

        Raises:
            InvalidArgumentError: `now` is not a datetime with a time zone.
        """
        moment = timestamp(now)
        eviction = Eviction(self._remove, dry_run=dry_run)
        try:
            max_age, max_bytes = self._sweep_limits()
        except ConfigError as error:
            eviction.problems.append(str(error))
            max_age = max_bytes = math.inf

        @functools.cache
        def owners() -> dict[str, str]:
            return {_folder_of_hash(name): owner for name, owner in session_owners(self._layout)}

        def with_holders() -> Iterator[Candidate]:
            for each in self._candidates(eviction.problems):
                folder = posixpath.dirname(each.key)
                yield each._replace(holder=owners().get(folder, folder))

        cutoff = moment - max_age
        eviction.expire(self._candidates(eviction.problems), cutoff)
        eviction.hold_cap(with_holders, cutoff=cutoff, max_bytes=max_bytes)
        return eviction.report()

    def _sweep_limits(self) -> tuple[float, float]:
        """The greatest age in seconds, and the greatest size in bytes."""
        days = limit(self._config.retention_days)
        megabytes = limit(self._config.max_total_mb)
        if self._layout.config.storage.url is None:  # Echo Agent writes to no bucket.
            theirs = echo_agent_limits(self._layout)
            days = max(days, theirs.spill_days)
            megabytes = max(megabytes, theirs.spill_mb)
        return days * DAY, megabytes * MB

    def _candidates(self, problems: list[str]) -> Iterator[Candidate]:
        """Every session's outputs. A folder that cannot be listed is added to `problems`."""
        entries = self._volume.scan(
            enter=lambda folder: _FOLDER.fullmatch(folder) is not None,
            on_error=lambda folder, error: problems.append(str(error)),
        )
        return (Candidate(each.key, each.size, each.modified) for each in entries if _is_output(each))

    def _remove(self, outputs: Sequence[Candidate]) -> Failures:
        unsynced = self._volume.child("", durable=False)  # What a power cut brings back goes in the next sweep.
        failures = unsynced.delete_many([each.key for each in outputs])
        unsynced.drop_empty_folders(posixpath.dirname(each.key) for each in outputs)
        return failures

    def _session_volume(self, session: str) -> Volume:
        return self._volume.child(_folder(session), label="")

    def _drop_if_empty(self, folder: str) -> None:
        with contextlib.suppress(StorageError):
            self._volume.child("", durable=False).delete(folder)


def offload_without_reader(store: SpillStore, session: str, tool: str, text: str, *, max_bytes: int) -> str:
    """Like `offload`, for a model that has no `read_spill`: the notice gives the ref, and names no tool."""
    return store._offload(session, tool, text, max_bytes, reader=None)


@contextlib.contextmanager
def _reading(ref: str) -> Iterator[None]:
    """Give one answer for a ref that is malformed, swept or another chat's."""
    missing = NotFoundError(f"This chat has no saved output {quoted(ref)}. Check the ref, or run the tool again.")
    if not isinstance(ref, str) or not REF.fullmatch(ref):
        raise missing
    try:
        yield
    except (NotFoundError, InvalidPathError):
        raise missing from None


def _folder(session: str) -> str:
    return _folder_of_hash(session_hash(session))


def _folder_of_hash(digits: str) -> str:
    return "session-" + digits[:12]


def _new_ref(tool: str) -> str:
    require_text("The tool's name", tool, empty=True)
    name = re.sub(r"[^A-Za-z0-9._-]+", "_", tool[:64]) or "tool"
    return f"{os.urandom(4).hex()}-{name}.txt"


def _is_output(entry: Entry) -> bool:
    return entry.kind == "file" and _KEY.fullmatch(entry.key) is not None


def _first_character(data: bytes) -> int:
    """Where the first whole character starts, in UTF-8 that was cut at any byte."""
    for index, byte in enumerate(data[:_LONGEST_CHARACTER]):
        if not 0x80 <= byte <= 0xBF:  # Those only continue a character.
            return index
    return 0
