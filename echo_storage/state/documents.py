"""A folder of documents, and the catalog of what can be searched in it."""

import contextlib
import logging
import os
from typing import NamedTuple

from echo_storage.errors import LimitError, NewerFormatError, NotFoundError, NotTextError, StorageError
from echo_storage.progress import progress_bar
from echo_storage.state.chunk_files import ChunkFiles
from echo_storage.state.lru import LruCache
from echo_storage.state.vectors import text_hash
from echo_storage.text.chunking import Chunk
from echo_storage.volume import LocalVolume, Node

log = logging.getLogger("echo_storage")


class ChunkedDocument(NamedTuple):
    """A document as it was when its file had this `stamp`. Without one, it is read again next time.

    `problem` says why it has no chunks.
    """

    stamp: object
    size: int
    chunks: list[Chunk]
    problem: str | None = None


class Occurrence(NamedTuple):
    """One place where a text stands. Several documents may have the same text."""

    document_name: str
    chunk: Chunk


class Catalog(NamedTuple):
    """A folder's documents by name. `texts` and `occurrences` go by the hash that the vector index knows a text by."""

    folder_stamp: object
    documents: dict[str, ChunkedDocument]
    texts: dict[int, str]
    occurrences: dict[int, list[Occurrence]]


_catalogs = LruCache[Catalog]()


class DocumentFolder:
    """A folder of original documents, with their chunk files.

    A `managed` folder has no subfolders and changes only through us, so its own times tell whether anything in it has
    changed. In any other, each file has to be looked at.
    """

    def __init__(self, originals: LocalVolume, chunk_files: ChunkFiles, *, managed: bool) -> None:
        self.originals = originals
        self.chunk_files = chunk_files
        self._managed = managed

    def names(self) -> list[str]:
        return [node.key for node in self.originals.walk(select=_visible) if node.kind == "file"]

    def catalog(self, *, thorough: bool = False, progress: bool = False) -> Catalog:
        """What is in the folder now. `thorough` reads every file, whatever its times say.

        Its `texts` are the same object for as long as they stay the same, which spares the vector index its check.
        """
        cached = _catalogs.get(self.chunk_files.address)
        folder_stamp = self.originals.stamp("") if self._managed else None
        if cached and folder_stamp and cached.folder_stamp == folder_stamp and not thorough:
            return cached

        known = cached.documents if cached else {}
        documents = self._read_all(known, thorough, progress)
        if any(document.problem and not document.stamp for document in documents.values()):
            folder_stamp = None  # So that it is tried again.
        some_are_gone = bool(known.keys() - documents.keys())
        # A managed folder may also have lost a document that was added after the last catalog was made.
        if cached is None or thorough or some_are_gone or self._managed:
            # Listed again, to spare the chunks of what was added while the others were being read.
            self.chunk_files.erase_all_but(self.names())

        if cached and _chunks_by_name(documents) == _chunks_by_name(known):
            catalog = cached._replace(folder_stamp=folder_stamp, documents=documents)
        else:
            catalog = _build_catalog(folder_stamp, documents)
        _catalogs.put(self.chunk_files.address, catalog)
        return catalog

    def _read_all(
        self, known: dict[str, ChunkedDocument], thorough: bool, progress: bool
    ) -> dict[str, ChunkedDocument]:
        names = self.names()
        documents = {}
        with progress_bar(progress, "Reading", "documents", len(names)) as advance:
            for name in names:
                with contextlib.suppress(NotFoundError):  # It was deleted after the listing.
                    documents[name] = self._read(name, known.get(name), thorough)
                advance(1)
        return documents

    def _read(self, name: str, known: ChunkedDocument | None, thorough: bool) -> ChunkedDocument:
        stamp = self.originals.stamp(name)
        if known and stamp and known.stamp == stamp and not thorough:
            return known
        size = 0
        try:
            with self.originals.open(name) as stream:
                size = stream.seek(0, os.SEEK_END)
                return ChunkedDocument(stamp, size, self.chunk_files.chunks_of(name, stream))
        except (NotFoundError, NewerFormatError):
            raise
        except StorageError as error:
            is_repeat = known is not None and known.problem == str(error)
            if not is_repeat:
                log.warning("Not searchable: %s", error)
            # A disk or a converter that failed may work next time. A limit of time or memory gets one more try and
            # no more, or every search would wait for it.
            is_lasting = isinstance(error, NotTextError) or (isinstance(error, LimitError) and is_repeat)
            return ChunkedDocument(stamp if is_lasting else None, size, [], str(error))


def _visible(folder: str, nodes: list[Node]) -> list[Node]:
    """Without hidden files, and the lock files that Office leaves beside an open document."""
    return [node for node in nodes if not node.name.startswith((".", "~$"))]


def _chunks_by_name(documents: dict[str, ChunkedDocument]) -> dict[str, list[Chunk]]:
    return {name: document.chunks for name, document in documents.items()}


def _build_catalog(folder_stamp: object, documents: dict[str, ChunkedDocument]) -> Catalog:
    catalog = Catalog(folder_stamp, documents, texts={}, occurrences={})
    for name, document in documents.items():
        for chunk in document.chunks:
            key = text_hash(chunk.text)
            catalog.texts[key] = chunk.text
            catalog.occurrences.setdefault(key, []).append(Occurrence(name, chunk))
    return catalog
