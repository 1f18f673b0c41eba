"""The stores that are always on the local disk. Whatever else is in the home is copied too, such as plugins' files."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from echo_storage.backups.destination import BOOKKEEPING
from echo_storage.backups.mirror import GONE, Mirror, Source
from echo_storage.backups.settings import database_key
from echo_storage.checkpoints import paths
from echo_storage.checkpoints.repository import open_repository
from echo_storage.errors import CorruptError
from echo_storage.layout import Layout, home_volume, places
from echo_storage.volume import LocalVolume, Node
from echo_storage.volume.descriptors import SIDE_FILES, SQLITE_MAGIC
from echo_storage.volume.real_names import real_path

_ECHO_AGENTS_KEY = ".credential_key"
_NOT_OF_A_CHECKPOINT = {paths.SCRATCH, paths.CACHES, paths.LOCK, paths.GATE}


def copy_database(layout: Layout, mirror: Mirror) -> None:
    file = real_path(layout.database_file)
    volume = home_volume(layout, file.parent)
    if volume.has_file(file.name):
        mirror.copy_database(volume, file.name, database_key(layout))


def copy_credentials(layout: Layout, mirror: Mirror, *, include_key: bool) -> None:
    source = Source.local(layout, layout.home)
    names = {places.CREDENTIALS_FILE}
    if include_key:
        names |= {places.CREDENTIALS_KEY_FILE, _ECHO_AGENTS_KEY}

    def chosen(folder: str, nodes: list[Node]) -> list[Node]:
        return [node for node in nodes if node.key in names]

    with contextlib.ExitStack() as stack:
        if include_key and source.volume.has_file(places.CREDENTIALS_FILE):
            stack.enter_context(source.volume.lock(places.CREDENTIALS_LOCK))  # A rotation changes both files.
        mirror.copy_all(source, source.volume.walk(select=chosen))


def copy_checkpoints(layout: Layout, mirror: Mirror) -> None:
    """Twice, so that the lock, which makes new checkpoints wait, is held only for what the first pass has missed."""
    volume = home_volume(layout, layout.checkpoints_dir)
    source = Source.local(layout, layout.checkpoints_dir)

    def chosen(folder: str, nodes: list[Node]) -> list[Node]:
        return [node for node in nodes if node.key not in _NOT_OF_A_CHECKPOINT]

    mirror.copy_all(source, volume.walk(select=chosen))
    with open_repository(volume, change=False):
        mirror.forget(source.place)
        mirror.copy_all(source, volume.walk(select=chosen))


def copy_small_stores(layout: Layout, mirror: Mirror) -> None:
    _copy_folder(layout, mirror, layout.home, _copied_elsewhere(layout) | _left_out(layout))


def _copied_elsewhere(layout: Layout) -> set[Path]:
    files = (places.CONFIG_FILE, places.CREDENTIALS_FILE, places.CREDENTIALS_KEY_FILE, _ECHO_AGENTS_KEY)
    return {
        *(layout.home / name for name in files),
        *places.with_side_files(layout.home / database_key(layout)),
        layout.spaces_dir,
        layout.spill_dir,
        layout.artifacts_dir,
        layout.checkpoints_dir,
        layout.data_dir / places.USERS,
    }


def _left_out(layout: Layout) -> set[Path]:
    """What is derived, or is true only of this host and its running processes."""
    return {
        *(layout.data_dir / name for name in (places.STAGING, places.INDEXES, places.SWEEPER, places.COPIED)),
        layout.cache_dir,
        layout.services_dir,
        layout.skills_dir / places.SKILLS_WORK,
        layout.home / places.LOCKS,
        layout.home / BOOKKEEPING,
    }


def _copy_folder(layout: Layout, mirror: Mirror, folder: Path, skipped: set[Path]) -> None:
    source = Source.local(layout, folder)
    volume = home_volume(layout, folder, source.place)
    skipped_keys = {path.relative_to(folder).as_posix() for path in skipped if path.is_relative_to(folder)}
    store_folders = {each for path in places.home_folders(layout) for each in (path, *path.parents)}
    databases: set[str] = set()

    def chosen(key: str, nodes: list[Node]) -> list[Node]:
        return [node for node in nodes if node.key not in skipped_keys]

    def is_side_file(key: str) -> bool:
        return any(key.endswith(ending) and key.removesuffix(ending) in databases for ending in SIDE_FILES)

    def plain(nodes: Iterable[Node]) -> Iterator[Node]:
        for node in nodes:  # They are sorted, so a database comes before its side files.
            if node.kind == "link" and folder / node.key in store_folders and os.path.isdir(folder / node.key):
                _copy_folder(layout, mirror, folder / node.key, skipped)  # The stores follow such a link too.
            elif _copy_if_database(mirror, volume, node, source.path(node.key)):
                databases.add(node.key)
            elif not is_side_file(node.key):
                yield node

    mirror.copy_all(source, plain(volume.walk(select=chosen)))


def _copy_if_database(mirror: Mirror, volume: LocalVolume, node: Node, path: str) -> bool:
    """A file that only looks like a database is left to be copied byte for byte."""
    with contextlib.suppress(CorruptError, *GONE):
        if node.kind == "file" and node.head(len(SQLITE_MAGIC)) == SQLITE_MAGIC:
            mirror.copy_database(volume, node.key, path)
            return True
    return False
