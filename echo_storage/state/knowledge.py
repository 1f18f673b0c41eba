"""Documents that an agent can search by meaning."""

import contextlib
import io
import os
from collections.abc import Sequence
from typing import IO, Literal, NamedTuple

import attrs

from echo_storage.errors import InvalidArgumentError, NotFoundError, quoted, require_count, require_text
from echo_storage.layout import Layout, absolute, home_volume, host_volume, workspace_volume
from echo_storage.names import digest
from echo_storage.state.shelf import Shelf
from echo_storage.state.vectors import Embed, Embedder, VectorIndex
from echo_storage.text.file_names import safe_name
from echo_storage.volume import LocalVolume, blocks

Scope = Literal["global", "workspace"]


@attrs.frozen
class Document:
    """`problem` says why a document cannot be searched, if so."""

    name: str
    scope: Scope
    size: int
    chunks: int
    problem: str | None = None


@attrs.frozen
class Passage:
    """`source` is its document's name, and the lines are those of `read_file`. `score` is the cosine similarity."""

    text: str
    source: str
    scope: Scope
    first_line: int
    last_line: int
    score: float


class _Collection(NamedTuple):
    scope: Scope
    shelf: Shelf
    vectors: VectorIndex


class KnowledgeBase:
    """The home's documents, and whatever is in this workspace's local_docs/. Only `search` needs `embed`."""

    def __init__(self, layout: Layout, *, embed: Embed | None = None) -> None:
        self._layout, self._embedder = layout, Embedder(embed)
        self._all = [self._collection("global", "global", home_volume(layout, layout.documents_dir))]
        if layout.workspace:
            local = workspace_volume(layout).child("knowledge/local_docs")
            self._all.append(self._collection("workspace", digest(os.path.realpath(layout.workspace)), local))

    def add(
        self,
        path: str | os.PathLike[str],
        data: str | bytes | None = None,
        *,
        replace: bool = False,
        progress: bool = False,
    ) -> Document:
        """Keep a copy of the file at `path` or, given `data`, that under this name. One that has no text is refused."""
        (_, shelf, _), name = self._all[0], safe_name(str(path)).lstrip(".~") or "document"
        if not replace and shelf.documents.stat(name):
            raise shelf.documents.taken(name)
        with self._open(path, data) as stream:
            count = len(shelf.passages(name, stream))
            stream.seek(0)
            size = shelf.documents.put(name, blocks(stream), if_absent=not replace).size
        self._update(self._all[0], progress=progress)
        return Document(name, "global", size, count)

    def remove(self, name: str) -> None:
        """Erase a document of the home, and its passages. One in local_docs/ goes by deleting its file."""
        shelf = self._all[0].shelf
        if require_text("The name", name) != safe_name(name) or not shelf.documents.stat(name):
            raise NotFoundError(f"The knowledge base has no document {quoted(name)}. See list().")
        shelf.documents.delete(name)
        shelf.forget(name)
        self._update(self._all[0])

    def list(self) -> Sequence[Document]:
        return [
            Document(name, scope, each.size, len(each.chunks), each.problem)
            for scope, shelf, _ in self._all
            for name, each in shelf.contents().documents.items()
        ]

    def refresh(self, *, progress: bool = False) -> None:
        """Check every document and embed what is new, now and not in the next search."""
        for collection in self._all:
            self._update(collection, thorough=True, progress=progress)

    def search(self, query: str, *, limit: int = 5) -> Sequence[Passage]:
        """The passages nearest in meaning, the best first."""
        vector, limit = self._embedder([require_text("The query", query)])[0], require_count("limit", limit, 1)
        found = []
        for scope, shelf, vectors in self._all:
            if (contents := shelf.contents()).texts:
                found += [
                    Passage(chunk.text, name, scope, chunk.first_line, chunk.last_line, score)
                    for score, key in vectors.current(contents.texts).nearest(vector, limit)
                    for name, chunk in contents.places[key][:limit]
                ]
        return sorted(found, key=lambda passage: -passage.score)[:limit]

    def _update(self, collection: _Collection, *, thorough: bool = False, progress: bool = False) -> None:
        if not (texts := collection.shelf.contents(thorough=thorough, progress=progress).texts):
            collection.vectors.erase()
        elif self._embedder:
            collection.vectors.current(texts, progress=progress)

    def _open(self, path: str | os.PathLike[str], data: str | bytes | None) -> IO[bytes]:
        if data is None:
            real = absolute("The path", path).resolve()
            return host_volume(self._layout, real.parent, str(real.parent)).open(real.name)
        with contextlib.suppress(TypeError, UnicodeError):
            return io.BytesIO(data.encode() if isinstance(data, str) else data)
        raise InvalidArgumentError(f"data must be well-formed text or bytes, not {quoted(data)}.")

    def _collection(self, scope: Scope, name: str, documents: LocalVolume) -> _Collection:
        layout = self._layout
        derived = home_volume(layout, layout.chunks_dir).child(name, durable=False)
        shelf = Shelf(documents, derived, layout.config.text.encodings, flat=scope == "global")
        return _Collection(scope, shelf, VectorIndex(home_volume(layout, layout.index_dir), name, self._embedder))
