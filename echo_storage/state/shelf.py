"""A folder of documents, and the passages that are derived from it."""

import contextlib
import logging
import re
from collections.abc import Sequence
from typing import IO, NamedTuple

from echo_storage.errors import CorruptError, LimitError, NewerFormatError, NotFoundError, StorageError
from echo_storage.names import digest
from echo_storage.progress import progress_bar
from echo_storage.records import checked, from_json, to_json
from echo_storage.state.recent import Recent
from echo_storage.state.vectors import key_of
from echo_storage.text.chunking import Chunk, chunks
from echo_storage.text.documents import Refusal, convert, format_of
from echo_storage.text.media import extension
from echo_storage.text.source import Text, plain_text
from echo_storage.units import MB, human_size
from echo_storage.volume import LocalVolume, Node
from echo_storage.volume.streams import sha256_of

log = logging.getLogger("echo_storage")

MAX_BYTES = 256 * MB  # Of a document, and of its text.
_VERSION = 1
_CHUNK_FILE = re.compile(r"[0-9a-f]{32}\.json")


class Shelved(NamedTuple):
    """`problem` says why a document has no passages."""

    stamp: object
    size: int
    chunks: list[Chunk]
    problem: str | None = None


class Contents(NamedTuple):
    stamp: object
    documents: dict[str, Shelved]
    texts: dict[int, str]
    places: dict[int, list[tuple[str, Chunk]]]


_contents = Recent[Contents]()


class Shelf:
    """A `flat` one changes only through us, so its folder's own times tell whether to look at each file."""

    def __init__(self, documents: LocalVolume, derived: LocalVolume, encodings: Sequence[str], *, flat: bool) -> None:
        self.documents, self._derived, self._encodings, self._flat = documents, derived, encodings, flat
        self._address = derived.address("")

    def contents(self, *, thorough: bool = False, progress: bool = False) -> Contents:
        """The same object for as long as the documents stay the same."""
        last = _contents.get(self._address)
        stamp = self.documents.stamp("") if self._flat else None
        if last and stamp and last.stamp == stamp and not thorough:
            return last
        known, found = last.documents if last else {}, {}
        names = [node.key for node in self.documents.walk(select=_visible) if node.kind == "file"]
        with progress_bar(progress, "Reading", "documents", len(names)) as advance:
            for name in names:
                with contextlib.suppress(NotFoundError):
                    found[name] = self._shelved(name, known.get(name), thorough)
                advance(1)
        if last is None or thorough or known.keys() - found.keys():
            self._drop_orphans(found)
        if last and {name: each.chunks for name, each in found.items()} == {n: e.chunks for n, e in known.items()}:
            return _contents.put(self._address, last._replace(stamp=stamp, documents=found))
        return _contents.put(self._address, _indexed(stamp, found))

    def passages(self, name: str, stream: IO[bytes]) -> list[Chunk]:
        """A document's passages: from its chunk file or, if that is not for this content, made and kept."""
        if stream.seek(0, 2) > MAX_BYTES:
            raise _too_large(name)
        key, sha256 = _chunk_key(name), sha256_of(stream)
        try:
            record = checked(from_json(self._derived.read(key), key), key, _VERSION, {"sha256": str, "chunks": list})
            if record["sha256"] == sha256:
                return [Chunk(str(each["text"]), *map(int, each["lines"])) for each in record["chunks"]]
        except NewerFormatError:
            raise
        except (NotFoundError, CorruptError, TypeError, KeyError, ValueError):
            pass
        found = list(chunks(self._text(name, stream)))
        rows = [{"text": each.text, "lines": each[1:]} for each in found]
        self._derived.put(key, to_json({"version": _VERSION, "source": name, "sha256": sha256, "chunks": rows}, name))
        return found

    def forget(self, name: str) -> None:
        self._derived.erase(_chunk_key(name))

    def _shelved(self, name: str, known: Shelved | None, thorough: bool) -> Shelved:
        stamp = self.documents.stamp(name)
        if known and stamp and known.stamp == stamp and not thorough:
            return known
        size = 0
        try:
            with self.documents.open(name) as stream:
                return Shelved(stamp, size := stream.seek(0, 2), self.passages(name, stream))
        except (NotFoundError, NewerFormatError):
            raise
        except StorageError as error:
            if not (known and known.problem == str(error)):
                log.warning("Not searchable: %s", error)
            # A disk that failed may work next time.
            return Shelved(None if isinstance(error, OSError) else stamp, size, [], str(error))

    def _text(self, name: str, stream: IO[bytes]) -> str:
        with contextlib.ExitStack() as stack:
            if kind := format_of(stream, extension(name)):
                try:
                    text = Text(stack.enter_context(convert(stream, kind, name)), name)
                except Refusal as refusal:
                    raise refusal.error(name) from None
            else:
                text = plain_text(stream, name, self._encodings)
            if text.stream.seek(0, 2) > MAX_BYTES:
                raise _too_large(name)
            return b"".join(text.blocks()).decode(errors="replace")

    def _drop_orphans(self, found: dict[str, Shelved]) -> None:
        wanted = set(map(_chunk_key, found))
        for entry in self._derived.list():
            if entry.kind == "file" and _CHUNK_FILE.fullmatch(entry.key) and entry.key not in wanted:
                self._derived.erase(entry.key)


def _visible(folder: str, nodes: list[Node]) -> list[Node]:
    """Without hidden files, and the lock files that Office leaves beside an open document."""
    return [node for node in nodes if not node.name.startswith((".", "~$"))]


def _indexed(stamp: object, documents: dict[str, Shelved]) -> Contents:
    contents = Contents(stamp, documents, {}, {})
    for name, document in documents.items():
        for chunk in document.chunks:
            contents.texts[key := key_of(chunk.text)] = chunk.text
            contents.places.setdefault(key, []).append((name, chunk))
    return contents


def _chunk_key(name: str) -> str:
    return digest(name) + ".json"


def _too_large(name: str) -> LimitError:
    return LimitError(f"{name} is over {human_size(MAX_BYTES)}, the limit for a document here. Split it.")
