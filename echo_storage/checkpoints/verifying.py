"""Reading checkpoints back in full, to find damage before it matters."""

from collections.abc import Iterator

from echo_storage.checkpoints import paths, trees
from echo_storage.checkpoints.catalog import Manifest
from echo_storage.checkpoints.objects import Objects
from echo_storage.checkpoints.repository import Repository
from echo_storage.checkpoints.trees import Item, Visited
from echo_storage.errors import CorruptError, quoted
from echo_storage.progress import Advance
from echo_storage.volume import join


def check_content(objects: Objects, item: Item | None) -> None:
    """Raise `CorruptError` unless every block of a file or a database is sound."""
    if item and item.has_content:
        for digest in trees.block_digests(objects, item):
            objects.get(digest)


def check_checkpoint(repository: Repository, manifest: Manifest, *, extras: bool, sound: Visited | None = None) -> None:
    """Raise `CorruptError` unless every object is sound. `sound` saves reading again what checkpoints share."""
    refs = [manifest.files, manifest.extras] if extras else [manifest.files]
    visited = set(sound or ())  # A copy: what is visited on the way to damage is not sound.
    last_key = "."
    try:
        for key, digest in trees.reachable(repository.objects, refs, visited):
            last_key = key or "."
            repository.objects.get(digest)
    except CorruptError:
        raise CorruptError(
            f"{manifest.id} is damaged at {quoted(last_key)}. Use another, or restore other parts with paths=."
        ) from None
    if sound is not None:
        sound.update(visited)


def find_damage(repository: Repository, workspace: str | None, advance: Advance) -> Iterator[str]:
    """The problems of the packs and manifests, which all workspaces share, and then of one workspace's checkpoints."""
    listing = repository.catalog.listing()
    repository.objects.audit()
    yield from listing.unreadable
    for name in listing.without_manifest:
        yield f"{name} has no manifest."
    for name in sorted(repository.objects.damaged):
        yield f"The pack {name} is damaged."
    sound = Visited()
    for manifest in listing.manifests:
        if manifest.workspace == workspace:
            yield from _damage_in(repository, manifest, sound)
            advance(1)


def _damage_in(repository: Repository, manifest: Manifest, sound: Visited) -> Iterator[str]:
    for name in paths.CHECKPOINT_FILES:
        key = join(manifest.id, name)
        if repository.volume.stat(key) is None:
            yield f"{key} is missing."
    try:
        repository.catalog.state(manifest)
        check_checkpoint(repository, manifest, extras=True, sound=sound)
        repository.objects.get(bytes.fromhex(manifest.skipped))
    except CorruptError as error:
        yield str(error)
