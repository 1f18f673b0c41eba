"""Getting the current passages of a scope: from the index where it has them, and otherwise from the files."""

import contextlib
import unicodedata
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from echo_storage.errors import NotFoundError, StorageError
from echo_storage.names import digest
from echo_storage.progress import Advance, unseen
from echo_storage.spaces.indexing.cleaning import keep_within_cap
from echo_storage.spaces.indexing.folder import index_path
from echo_storage.spaces.indexing.inventory import Inventory
from echo_storage.spaces.indexing.recent import Recent
from echo_storage.spaces.passages.cutting import cut_file, is_recognised, reason
from echo_storage.spaces.passages.database import Database, DatabaseFile, Unusable
from echo_storage.spaces.passages.scope import Scope
from echo_storage.spaces.passages.store import NewFile, PassageStore, StoredFile
from echo_storage.spaces.space import Space
from echo_storage.text.documents.formats import READER_VERSION
from echo_storage.text.keywords import FILE_SHIFT, Corpus, Postings

_BATCH_PASSAGES = 4000  # Others can use the index between two batches, and an interrupted build keeps them.
_UNKNOWN = ""  # The version of a file that may change without a sign. No index keeps such a file.


class Selection:
    """Those files of a store that a search is to see. Nothing else in the store has a bearing on its results."""

    def __init__(self, files: Mapping[str, StoredFile]) -> None:
        self.keys = {file.id: key for key, file in files.items()}
        self.passage_count = sum(file.passage_count for file in files.values())
        self.file_lengths = {file.id: file.total_length for file in files.values() if file.passage_count}
        self.total_length = sum(self.file_lengths.values())
        self.problems = {key: file.problem for key, file in files.items() if file.problem}
        self.awaiting_ocr = [file.awaits_ocr for file in files.values() if file.awaits_ocr]


class Source(NamedTuple):
    """A store that stays as it is for one search, and what to take from it.

    One that may hold a draft's own text is not `is_shareable`: nothing that is made from it may be stored.
    """

    space: Space
    store: PassageStore
    selection: Selection
    is_shareable: bool

    def corpus(self) -> Corpus:
        selection = self.selection
        return Corpus(selection.passage_count, selection.total_length, selection.file_lengths, self._postings)

    def path_of(self, passage_id: int) -> str:
        return self.space.files.show(self.selection.keys[passage_id >> FILE_SHIFT])

    def _postings(self, term: str) -> Postings:
        return self.store.postings(term).in_files(self.selection.file_lengths)


class _Comparison(NamedTuple):
    """What an index had of an inventory, and the versions of the files that it lacked."""

    inventory: Inventory
    token: object
    selection: Selection
    lacking: dict[str, str]


_comparisons = Recent[_Comparison](16)


class Passages:
    """The passages of a scope, until `stack` is closed. Raises `Unusable`.

    Attributes:
        sources: The index, and a store in memory with what that lacks.
        skipped: By path, why something could not be searched.
    """

    def __init__(self, scope: Scope, stack: contextlib.ExitStack, *, use_index: bool) -> None:
        self.scope = scope
        self.sources: list[Source] = []
        self.skipped: dict[str, str] = {}
        space = scope.space
        if use_index and _needs_index(scope):
            store = _open(DatabaseFile(space, "words"), stack)
            comparison = _up_to_date(scope, store, unseen)
            self._take(Source(space, store, comparison.selection, is_shareable=True))
            lacking = comparison.lacking
        else:
            lacking = _versions(scope)
        if lacking:
            store = _open(Database(), stack)
            for batch in _batches(space, lacking, self.skipped, unseen):
                store.change(add=batch)
            self._take(Source(space, store, Selection(store.files()), is_shareable=scope.is_live))
        if not scope.inventory.is_complete:
            self.skipped[space.files.show(scope.start.key)] = "has a folder that could not be listed."

    def _take(self, source: Source) -> None:
        self.sources.append(source)
        self.skipped.update({source.space.files.show(key): why for key, why in source.selection.problems.items()})


def update_index(scope: Scope, advance: Advance) -> None:
    """Raises `Unusable`."""
    if _needs_index(scope):
        with contextlib.ExitStack() as stack:
            _up_to_date(scope, _open(DatabaseFile(scope.space, "words"), stack), advance)


def _needs_index(scope: Scope) -> bool:
    """A search of an empty space leaves nothing behind."""
    return any(scope.inventory.folders.values()) or index_path(scope.space).exists()


def _open(database: Database, stack: contextlib.ExitStack) -> PassageStore:
    stack.callback(database.close)
    return PassageStore(database)


def _up_to_date(scope: Scope, store: PassageStore, advance: Advance) -> _Comparison:
    """Bring the index up to date as far as it lets us, and leave it frozen."""
    space = scope.space
    detail = (scope.start.key, scope.start.positions, _reading_settings(space))
    token = store.freeze()
    last = _comparisons.get(index_path(space), detail)
    is_unchanged = last is not None and last.token == token and last.inventory.folders == scope.inventory.folders
    if last and is_unchanged and not any(is_recognised(space, each) for each in last.selection.awaiting_ocr):
        return last

    versions = _versions(scope)
    stored = store.files()
    comparison = _compare(scope, token, versions, stored)
    outdated = {key: version for key, version in comparison.lacking.items() if version != _UNKNOWN}
    lost = [key for key in stored if scope.has_lost(key)]
    is_written = True
    if outdated or lost:
        store.thaw()
        is_written = _write(space, store, lost, outdated, advance)
        comparison = _compare(scope, store.freeze(), versions, store.files())
    if is_written:
        _comparisons.put(index_path(space), detail, comparison)
    return comparison


def _compare(scope: Scope, token: object, versions: dict[str, str], stored: dict[str, StoredFile]) -> _Comparison:
    current = {
        key: file
        for key, file in stored.items()
        if versions.get(key) == file.version and not (file.awaits_ocr and is_recognised(scope.space, file.awaits_ocr))
    }
    lacking = {key: version for key, version in versions.items() if key not in current}
    return _Comparison(scope.inventory, token, Selection(current), lacking)


def _write(space: Space, store: PassageStore, lost: list[str], outdated: dict[str, str], advance: Advance) -> bool:
    """False if the index is locked or full. It can then still be read."""
    try:
        if lost:
            store.change(remove=lost)
        for batch in _batches(space, outdated, {}, advance):
            store.change(add=batch)
    except Unusable as error:
        if error.was_damaged:
            raise
        return False
    keep_within_cap(space)
    return True


def _batches(
    space: Space, versions: Mapping[str, str], failures: dict[str, str], advance: Advance
) -> Iterator[list[NewFile]]:
    """Read files, and note by path why any could not be."""
    batch = []
    size = 0
    for key, version in versions.items():
        advance(1)
        try:
            cut = cut_file(space, key)
        except NotFoundError:  # It has gone since the listing.
            continue
        except StorageError as error:
            failures[space.files.show(key)] = reason(space, key, error)
            continue
        batch.append(NewFile(key, version, cut))
        size += len(cut.passages) + 1
        if size >= _BATCH_PASSAGES:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


def _versions(scope: Scope) -> dict[str, str]:
    settings = _reading_settings(scope.space)
    return {key: f"{settings}{version}" if version else _UNKNOWN for key, version in scope.versions().items()}


def _reading_settings(space: Space) -> str:
    """What else a file's passages depend on."""
    return digest(repr(space.config.text), str(READER_VERSION), unicodedata.unidata_version)[:8]
