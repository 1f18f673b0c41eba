"""Documents that an agent can search by meaning or by keywords."""

import contextlib
import io
import os
from collections.abc import Iterator, Sequence
from typing import IO, Literal, NamedTuple

import attrs

from echo_storage.errors import InvalidArgumentError, NotFoundError, quoted, require_count, require_text
from echo_storage.layout import Layout, absolute, home_volume, host_volume, workspace_volume
from echo_storage.layout.places import LOCAL_DOCS
from echo_storage.state.chunk_files import ChunkFiles
from echo_storage.state.documents import Catalog, DocumentFolder
from echo_storage.state.keyword_search import best_by_keywords
from echo_storage.state.vectors import Neighbour, VectorIndex, text_hash
from echo_storage.state.workspace_names import workspace_name
from echo_storage.text.embedder import Array, Embed, Embedder
from echo_storage.text.file_names import safe_name
from echo_storage.volume import LocalVolume, blocks

Scope = Literal["global", "workspace"]


@attrs.frozen
class Document:
    """A document of a knowledge base.

    Attributes:
        name: Its file name, or for the workspace's its path below `local_docs/`.
        scope: `"global"` for one that was added to the home, `"workspace"` for one in `local_docs/`.
        size: The size of the original, in bytes.
        chunks: How many passages it was cut into.
        problem: Why it cannot be searched, or None if it can.
    """

    name: str
    scope: Scope
    size: int
    chunks: int
    problem: str | None = None


@attrs.frozen
class Passage:
    """A part of a document that a search found.

    Attributes:
        text: The passage, of up to 750 bytes.
        source: The name of its document.
        scope: `"global"` if that document is the home's, `"workspace"` if it is in `local_docs/`.
        first_line: The line that it starts on, counted from 1 as `read_file` counts.
        last_line: The line that it ends on.
        score: Its cosine similarity to the query, from -1 to 1. Without an embedder, how well its keywords match,
            from 0 to 1.
    """

    text: str
    source: str
    scope: Scope
    first_line: int
    last_line: int
    score: float


class _Collection(NamedTuple):
    """The documents of one scope, and their vectors."""

    scope: Scope
    folder: DocumentFolder
    vectors: VectorIndex

    def nearest(self, query_vector: Array, limit: int) -> list[Passage]:
        catalog = self.folder.catalog()
        if not catalog.texts:
            return []
        neighbours = self.vectors.snapshot(catalog.texts).nearest(query_vector, limit)
        return self.passages(catalog, neighbours, limit)

    def passages(self, catalog: Catalog, neighbours: list[Neighbour], limit: int) -> list[Passage]:
        return [
            Passage(chunk.text, name, self.scope, chunk.first_line, chunk.last_line, neighbour.score)
            for neighbour in neighbours
            for name, chunk in catalog.occurrences[neighbour.hash][:limit]
        ]


class KnowledgeBase:
    """Documents to search: those added to the home, and whatever is in this workspace's `local_docs/`.

    Args:
        layout: The home, and the workspace if there is one.
        embed: A function from a list of texts to one vector for each. Without it, `search` goes by keywords.
            Whatever it raises reaches the caller unchanged.
    """

    def __init__(self, layout: Layout, *, embed: Embed | None = None) -> None:
        self._layout = layout
        self._embedder = Embedder(embed)
        self._home = self._collection("global", "global", home_volume(layout, layout.documents_dir))
        self._collections = [self._home]
        if layout.workspace:
            local_docs = workspace_volume(layout).child(LOCAL_DOCS)
            name = workspace_name(layout.workspace, home_volume(layout, layout.chunks_dir))
            self._collections.append(self._collection("workspace", name, local_docs))

    def add(
        self,
        path: str | os.PathLike[str],
        data: str | bytes | None = None,
        *,
        replace: bool = False,
        progress: bool = False,
    ) -> Document:
        """Keep a copy of a document in the home and, if there is an embedder, embed its passages.

        If embedding fails, the document is kept all the same, and the next search embeds what is left.

        Args:
            path: The file to copy or, with `data`, only the name to give it. The document is named for the last part.
            data: The document's content, in place of reading `path`.
            replace: Whether it may take the place of a document of the same name.
            progress: Whether to show a progress bar while embedding.

        Returns:
            The document, under the name that it was given.

        Raises:
            ConflictError: There is a document of this name, and `replace` is not set.
            NotFoundError: There is no file at `path`.
            InvalidArgumentError: `path` is a folder, or `data` is neither well-formed text nor bytes.
            NotTextError: No text can be read from it, as from a picture or a scanned PDF.
            LimitError: It, or its text, is over 256 MB.
            ConfigError: `path` is not a path, or `embed` did not return one vector for each text.
            MissingExtraError: The extra for its format, or the `vectors` extra, is not installed.
        """
        folder = self._home.folder
        name = safe_name(str(path)).lstrip(".~") or "document"
        if not replace and folder.originals.stat(name):
            raise folder.originals.taken(name)
        with self._open(path, data) as stream:
            chunks = folder.chunk_files.chunks_of(name, stream)
            stream.seek(0)
            stored = folder.originals.put(name, blocks(stream), if_absent=not replace)
        if chunks and self._embedder.is_available:
            self._home.vectors.add({text_hash(chunk.text): chunk.text for chunk in chunks}, progress=progress)
        return Document(name, "global", stored.size, len(chunks))

    def remove(self, name: str) -> None:
        """Erase a document of the home, and its passages. One in `local_docs/` goes by deleting its file.

        Its vectors leave the index at the next `search` or `refresh`, or at once if it was the last document.

        Args:
            name: The document's name, as `add` and `list` give it.

        Raises:
            NotFoundError: The home has no such document.
            InvalidArgumentError: `name` is empty or not text.
        """
        folder = self._home.folder
        require_text("The name", name)
        if name != safe_name(name) or not folder.originals.stat(name):
            raise NotFoundError(f"The knowledge base has no document {quoted(name)}. See list().")
        folder.originals.delete(name)
        folder.chunk_files.erase(name)
        if not folder.names():
            self._home.vectors.erase()

    def list(self) -> Sequence[Document]:
        """List the documents, also those that cannot be searched.

        Returns:
            The home's documents and then the workspace's, each in the order of their names.

        Raises:
            NewerFormatError: A later release wrote the stored passages.
        """
        return [
            Document(name, collection.scope, document.size, len(document.chunks), document.problem)
            for collection in self._collections
            for name, document in collection.folder.catalog().documents.items()
        ]

    def refresh(self, *, progress: bool = False) -> None:
        """Check every document and embed what is new, now and not in the next search.

        Unlike a search, this also notices an original in the home that was edited in place.

        Args:
            progress: Whether to show progress bars.

        Raises:
            ConfigError: `embed` did not return one vector for each text.
            MissingExtraError: There is an embedder, and the `vectors` extra is not installed.
            NewerFormatError: A later release wrote the stored passages or the index.
        """
        for collection in self._collections:
            texts = collection.folder.catalog(thorough=True, progress=progress).texts
            if not texts:
                collection.vectors.erase()
            elif self._embedder.is_available:
                collection.vectors.snapshot(texts, progress=progress)

    def search(self, query: str, *, limit: int = 5) -> Sequence[Passage]:
        """Find the passages that are nearest in meaning to a query. What is not yet embedded is embedded first.

        Without an embedder, they are ranked by keywords, as in `SpaceRouter.search`.

        Args:
            query: A question or a phrase.
            limit: The most passages to return.

        Returns:
            The passages of both scopes together, the best first.

        Raises:
            InvalidArgumentError: `query` is empty or not text, or `limit` is not a whole number of 1 or more.
            ConfigError: `embed` did not return one vector for each text.
            MissingExtraError: There is an embedder, and the `vectors` extra is not installed.
            NewerFormatError: A later release wrote the stored passages or the index.
        """
        require_text("The query", query)
        require_count("limit", limit, 1)
        search = self._by_meaning if self._embedder.is_available else self._by_keywords
        return sorted(search(query, limit), key=lambda passage: -passage.score)[:limit]

    def _by_meaning(self, query: str, limit: int) -> Iterator[Passage]:
        query_vector = self._embedder.embed_one(query)
        for collection in self._collections:
            yield from collection.nearest(query_vector, limit)

    def _by_keywords(self, query: str, limit: int) -> Iterator[Passage]:
        catalogs = {each.folder.chunk_files.address: each.folder.catalog() for each in self._collections}
        best = best_by_keywords(query, {address: catalog.texts for address, catalog in catalogs.items()}, limit)
        for collection, catalog, neighbours in zip(self._collections, catalogs.values(), best, strict=True):
            yield from collection.passages(catalog, neighbours, limit)

    def _open(self, path: str | os.PathLike[str], data: str | bytes | None) -> IO[bytes]:
        if data is None:
            real = absolute("The path", path).resolve()
            return host_volume(self._layout, real.parent, str(real.parent)).open(real.name)
        with contextlib.suppress(TypeError, UnicodeError):
            return io.BytesIO(data.encode() if isinstance(data, str) else data)
        raise InvalidArgumentError(f"data must be well-formed text or bytes, not {quoted(data)}.")

    def _collection(self, scope: Scope, name: str, originals: LocalVolume) -> _Collection:
        """`name` is what the collection's chunk folder and index are called in the home."""
        layout = self._layout
        chunk_volume = home_volume(layout, layout.chunks_dir).child(name, durable=False)
        chunk_files = ChunkFiles(chunk_volume, layout.config.text.encodings)
        folder = DocumentFolder(originals, chunk_files, managed=scope == "global")
        vectors = VectorIndex(home_volume(layout, layout.index_dir), name, self._embedder)
        return _Collection(scope, folder, vectors)
