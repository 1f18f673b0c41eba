"""Listing keys, and telling files from the markers that stand for folders.

Our own marker is an empty object with a reserved name, inside its folder. Consoles and other programs instead store
an empty object whose key ends in a slash. obstore drops that slash, so it lists such a marker like an empty file, and
cannot delete it on every service. Here a slash marker is listed under the name `SLASH_MARKER` inside its folder,
unless a `VOID_MARKER` beside it says that the folder was deleted.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from echo_storage.volume.base import RESERVED, join
from echo_storage.volume.bucket.client import AT_ONCE, Client
from echo_storage.volume.bucket.failures import Absent, Unlistable
from echo_storage.volume.bucket.keys import name_of, parent_of, unescaped
from echo_storage.volume.bucket.metadata import TOMBSTONE_BYTES, Meta, from_listing
from echo_storage.volume.bucket.reading import head

FOLDER_MARKER = RESERVED + "folder"
SLASH_MARKER = RESERVED + "slash"  # Never stored.
VOID_MARKER = RESERVED + "void"  # Never listed.

_PAGE_KEYS = 1000

Page = dict[str, Meta]


class Level(NamedTuple):
    """What is directly below a prefix, by name. Some services go on listing a prefix that has been emptied."""

    objects: dict[str, Meta]
    prefixes: list[str]


def level(client: Client, path: str) -> Level:
    found = _delimited(client, path)
    objects = {
        unescaped(name_of(row["path"])): _meta(client, row)
        for row in found["objects"]
        if row["path"] != path and name_of(row["path"]) != VOID_MARKER
    }
    has_slash_marker = any(row["path"] == path for row in found["objects"])
    if has_slash_marker and not _is_void(client, path):
        objects[SLASH_MARKER] = Meta("", 0, 0.0)
    return Level(objects, [unescaped(name_of(prefix)) for prefix in found["common_prefixes"]])


def pages(client: Client, path: str) -> Iterator[Page]:
    """All that is below a prefix, by relative key, a request at a time and in no order. No page is empty."""
    markers = _SlashMarkers(client, path)
    for rows in _rows(client, path):
        if page := _page(client, path, rows, markers.among(rows)):
            yield page


def objects(client: Client, path: str) -> Iterator[tuple[str, Meta]]:
    """All that is below a prefix, in the service's order. It asks no more, so markers and tombstones pass for files."""
    prefix = path + "/" if path else ""
    for rows in _rows(client, path):
        for row in rows:
            if row["path"] != path:
                yield unescaped(row["path"].removeprefix(prefix)), from_listing(row)


def has_keys(client: Client, path: str) -> bool:
    """Whether anything but tombstones is below a prefix."""
    try:
        return any(not meta.deleted for page in _rough_pages(client, path) for meta in page.values())
    except Unlistable:
        return True


def some_names(client: Client, path: str) -> set[str]:
    """Names directly below a prefix that surely have keys: as many as one page shows."""
    try:
        return {key.partition("/")[0] for key in next(_rough_pages(client, path), {})}
    except Unlistable:
        return set()


class _SlashMarkers:
    """Finds the markers in one listing. It costs a request for each folder in which an empty object is listed."""

    def __init__(self, client: Client, path: str) -> None:
        self._client = client
        self._path = path
        self._markers = {path}  # A listing holds its own prefix only as a marker.
        self._asked: set[str] = set()

    def among(self, rows: list[Any]) -> set[str]:
        empty = {row["path"] for row in rows if row["size"] == 0 and not name_of(row["path"]).startswith(RESERVED)}
        folders = {parent_of(path) for path in empty - {self._path}} - self._asked
        if folders:
            with ThreadPoolExecutor(AT_ONCE) as pool:
                self._markers.update(*pool.map(self._markers_in, folders))
            self._asked |= folders
        return empty & self._markers

    def _markers_in(self, folder: str) -> set[str]:
        """Listed with a delimiter, a marker is a prefix, and only an empty file is an empty object."""
        found = _delimited(self._client, folder)
        return set(found["common_prefixes"]) - {row["path"] for row in found["objects"] if row["size"] == 0}


def _rough_pages(client: Client, path: str) -> Iterator[Page]:
    """Like `pages`, but it saves requests by letting a marker that is not void pass for an empty file."""
    for rows in _rows(client, path):
        voided = {parent_of(row["path"]) for row in rows if name_of(row["path"]) == VOID_MARKER}
        if page := _page(client, path, rows, voided | {path}):
            yield page


def _page(client: Client, path: str, rows: list[Any], slash_markers: set[str]) -> Page:
    prefix = path + "/" if path else ""
    page = {}
    for row in rows:
        stored = row["path"]
        if name_of(stored) == VOID_MARKER:
            continue
        if stored == path or (stored in slash_markers and row["size"] == 0):
            if _is_void(client, stored):
                continue
            stored = join(stored, SLASH_MARKER)
        page[unescaped(stored.removeprefix(prefix))] = _meta(client, row)
    return page


def _rows(client: Client, path: str) -> Iterator[list[Any]]:
    """obstore's rows, a page at a time. After a failure it goes on from the last key that arrived."""
    listing: Iterator[list[Any]] | None = None
    last_key = None

    def next_page(store: Any) -> list[Any]:
        nonlocal listing
        try:
            if listing is None:
                listing = iter(store.list(path, offset=last_key, chunk_size=_PAGE_KEYS))
            return next(listing, [])
        except BaseException:
            listing = None
            raise

    try:
        while rows := client.retried(next_page):
            yield rows
            last_key = rows[-1]["path"]
    except Absent:
        return


def _delimited(client: Client, path: str) -> Any:
    try:
        return client.retried(lambda store: store.list_with_delimiter(path))
    except Absent:
        return {"objects": [], "common_prefixes": []}


def _is_void(client: Client, folder: str) -> bool:
    return head(client, join(folder, VOID_MARKER)) is not None


def _meta(client: Client, row: Any) -> Meta:
    meta = from_listing(row)
    if meta.size != TOMBSTONE_BYTES:
        return meta
    return head(client, row["path"]) or meta._replace(deleted=True)
