"""Saving, paging, searching and sweeping long outputs. The files have the shape that Echo Agent writes."""

import codecs
import contextlib
import itertools
import logging
import os
import re
from collections.abc import Iterable, Iterator
from datetime import datetime

import attrs

from echo_storage.errors import (
    InvalidArgumentError,
    InvalidPathError,
    NotFoundError,
    StorageError,
    quoted,
    require_count,
    require_text,
)
from echo_storage.layout import Layout, shared_volume
from echo_storage.names import session_hash
from echo_storage.retention import Candidate, SweepReport, evict
from echo_storage.spill.preview import READER, fits, preview
from echo_storage.text.clipping import boundary, well_formed
from echo_storage.text.patterns import compile_pattern
from echo_storage.text.search import GrepResult, Match, OutOfTime, deadline, find_lines
from echo_storage.units import DAY, MB, limit, timestamp
from echo_storage.volume import BLOCK, Entry, blocks

log = logging.getLogger("echo_storage")

_FOLDER = re.compile(r"session-[0-9a-f]{12}")
_REF = re.compile(r"[0-9a-f]{8}-[A-Za-z0-9._-]{1,64}\.txt")


@attrs.frozen
class Spill:
    """A saved output. `truncated` says that it went on past `spill.max_file_mb`."""

    ref: str
    size: int
    truncated: bool = False


@attrs.frozen
class Page:
    """A part of a saved output. `next_offset` is None on the last page."""

    text: str
    next_offset: int | None


class SpillStore:
    """Long tool outputs, private to a chat session, kept for `spill.retention_days`."""

    def __init__(self, layout: Layout) -> None:
        self._config = layout.config.spill
        self._volume = shared_volume(layout, layout.spill_dir)

    def offload(
        self, session: str, tool: str, text: str, *, max_bytes: int | None = None, reader: str | None = READER
    ) -> str:
        """`text` itself if it is short; else its head and tail, and a notice of how to read the rest."""
        chars = self._config.max_inline_chars
        size = 4 * chars if max_bytes is None else require_count("max_bytes", max_bytes, 100)
        if fits(require_text("The output", text, empty=True), chars, size):
            return well_formed(text)
        require_text("The session", session)
        try:
            saved = self.save(session, tool, text)
        except StorageError as error:
            log.warning("A long output was not kept: %s", error)
            return preview(text, chars, size, ref=None)
        return preview(text, chars, size, ref=saved.ref, truncated=saved.truncated, reader=reader)

    def save(self, session: str, tool: str, text: str | bytes | Iterable[str | bytes]) -> Spill:
        """Keep an output, streaming it. Bytes are read as UTF-8."""
        name = re.sub(r"[^A-Za-z0-9._-]+", "_", require_text("The tool's name", tool, empty=True)[:64]) or "tool"
        ref, room, truncated = f"{os.urandom(4).hex()}-{name}.txt", limit(self._config.max_file_mb, MB), False

        def capped() -> Iterator[bytes]:
            nonlocal room, truncated
            for chunk in _utf8(text):
                if truncated := len(chunk) > room:
                    yield chunk[: boundary(chunk, int(room))]
                    return
                room -= len(chunk)
                yield chunk

        size = self._volume.child(_folder(session), label="").put(ref, capped(), if_absent=True).size
        return Spill(ref, size, truncated)

    def read(self, session: str, ref: str, offset: int = 0, *, max_bytes: int | None = None) -> Page:
        """A page from a byte offset, of at most `max_bytes` (default: `spill.max_inline_chars`)."""
        size = self._config.max_inline_chars if max_bytes is None else require_count("max_bytes", max_bytes, 4)
        with self._found(ref):
            data = self._volume.child(_folder(session), label="").read(ref, require_count("offset", offset), size + 4)
        start = next((index for index, byte in enumerate(data[:4]) if byte & 0xC0 != 0x80), 0) if offset else 0
        end = min(boundary(data, start + size), len(data))
        # One byte for each that is not UTF-8, so that a page never outgrows its budget.
        text = data[start:end].decode(errors="surrogateescape").encode(errors="replace").decode()
        return Page(text, offset + end if end < len(data) else None)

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
        """The matching lines from a byte offset on. Each match's `offset` can be given to `read`."""
        search = compile_pattern(pattern, literal=literal, ignore_case=ignore_case)
        matches: list[Match] = []
        with self._found(ref), self._volume.child(_folder(session), label="").open(ref) as stream:
            found = find_lines(
                search, blocks(stream), ref, deadline(), start=require_count("offset", offset), again=True
            )
            try:
                matches.extend(itertools.islice(found, require_count("limit", limit, 1) + 1))
            except OutOfTime:
                return GrepResult(matches, truncated=True, timed_out=True)
        return GrepResult(matches[:limit], truncated=len(matches) > limit)

    def delete_session(self, session: str) -> None:
        """Erase a session's outputs."""
        folder = _folder(session)
        with contextlib.suppress(NotFoundError):
            for entry in [*filter(_is_ours, self._volume.list(folder)), *self._volume.leftovers(folder)]:
                with contextlib.suppress(NotFoundError):
                    self._volume.delete(entry.key)
        self._drop_if_empty(folder)

    def sweep(self, now: datetime | None = None, *, dry_run: bool = False) -> SweepReport:
        """Delete what is past retention, then the oldest until the cap holds."""
        cutoff = timestamp(now) - limit(self._config.retention_days, DAY)
        candidates, problems = [], []
        for folder in self._volume.list():
            if folder.kind == "folder" and _FOLDER.fullmatch(folder.key):
                try:
                    entries = self._volume.list(folder.key)
                except NotFoundError:
                    continue
                except StorageError as error:
                    problems.append(str(error))
                    continue
                candidates += [Candidate(each.key, each.size, each.modified) for each in entries if _is_ours(each)]
        # A deletion that a power cut undoes is made again by the next sweep.
        hasty = self._volume.child("", durable=False)
        report = evict(
            candidates,
            lambda each: hasty.delete(each.key),
            dry_run=dry_run,
            problems=problems,
            cutoff=cutoff,
            max_bytes=limit(self._config.max_total_mb, MB),
        )
        for emptied in () if dry_run else {key.partition("/")[0] for key in report.deleted}:
            self._drop_if_empty(emptied)
        return report

    def _drop_if_empty(self, folder: str) -> None:
        with contextlib.suppress(StorageError):
            self._volume.child("", durable=False).delete(folder)

    @contextlib.contextmanager
    def _found(self, ref: str) -> Iterator[None]:
        missing = NotFoundError(f"This chat has no saved output {quoted(ref)}. Check the ref, or run the tool again.")
        if not isinstance(ref, str) or not _REF.fullmatch(ref):
            raise missing
        try:
            yield
        except (NotFoundError, InvalidPathError):
            raise missing from None


def _folder(session: str) -> str:
    return "session-" + session_hash(session)[:12]


def _is_ours(entry: Entry) -> object:
    return entry.kind == "file" and _REF.fullmatch(entry.key, len("session-123456789012/"))


def _utf8(output: str | bytes | Iterable[str | bytes]) -> Iterator[bytes]:
    """Valid UTF-8 in chunks of about a block, however small or large the parts are."""
    if not isinstance(output, Iterable):
        raise InvalidArgumentError(f"An output must be text, or an iterable of text, not {quoted(output)}.")
    decoder, batch = codecs.getincrementaldecoder("utf-8")("replace"), bytearray()
    for part in (output,) if isinstance(output, str | bytes) else output:
        if not isinstance(part, str | bytes):
            raise InvalidArgumentError(f"The parts of an output must be text or bytes, not {quoted(part)}.")
        for start in range(0, len(part), BLOCK):
            piece = part[start : start + BLOCK]
            batch += (well_formed(piece) if isinstance(piece, str) else decoder.decode(piece)).encode()
            if len(batch) >= BLOCK:
                yield bytes(batch)
                batch.clear()
    yield bytes(batch) + decoder.decode(b"", final=True).encode()
