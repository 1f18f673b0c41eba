"""Copying artifacts. Their other files go only after the manifest has changed, so it is read before and after them."""

import posixpath
from collections.abc import Iterable, Iterator

from echo_storage.artifacts.journal import chunk_key, sequences_of
from echo_storage.artifacts.manifest import MANIFEST
from echo_storage.backups.mirror import GONE, Mirror, Source
from echo_storage.layout import Layout
from echo_storage.volume import Node


def copy_artifacts(layout: Layout, mirror: Mirror) -> None:
    source = Source.shared(layout, layout.artifacts_dir)
    folders: set[str] = set()

    def manifests() -> Iterator[Node]:
        return (node for node in source.volume.walk() if node.name == MANIFEST and node.kind == "file")

    def noted(nodes: Iterable[Node]) -> Iterator[Node]:
        for node in nodes:
            folders.add(posixpath.dirname(node.key))
            yield node

    mirror.copy_all(source, noted(manifests()))
    mirror.copy_all(source, (node for node in source.volume.walk() if node.name != MANIFEST))
    unchanged = set()
    begun_since = set()
    for node in manifests():
        folder = posixpath.dirname(node.key)
        if folder not in folders:
            begun_since.add(folder)
        elif mirror.is_current(source, node):
            unchanged.add(folder)
    for folder in sorted((folders - unchanged) | begun_since):
        _copy_again(mirror, source, folder)
    for folder in folders | begun_since:
        _end_at_a_gap(mirror, source.path(folder))


def _copy_again(mirror: Mirror, source: Source, folder: str) -> None:
    """It ends, since a manifest changes at most twice: to final, and to deleted."""
    manifest = f"{folder}/{MANIFEST}"
    while True:
        mirror.forget(source.path(folder))
        mirror.refresh(source, manifest)
        if not mirror.has(source.path(manifest)):
            return
        try:
            entries = source.volume.list(folder)
        except GONE:
            continue
        for entry in entries:
            if entry.key != manifest and entry.kind == "file":
                mirror.refresh(source, entry.key)
        if not mirror.refresh(source, manifest):
            return


def _end_at_a_gap(mirror: Mirror, folder: str) -> None:
    """A listing that is taken during appends may show a chunk, and miss the one before."""
    names = (entry.key for entry in mirror.volume.child(folder).list())
    sequences = sequences_of(name for name in names if mirror.has(f"{folder}/{name}"))
    for position, sequence in enumerate(sequences):
        if sequence != position:
            mirror.forget(f"{folder}/{chunk_key(sequence)}")
