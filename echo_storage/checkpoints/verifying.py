"""Reading checkpoints back in full, to find damage before it matters."""

from collections.abc import Iterator

from echo_storage.checkpoints import trees
from echo_storage.checkpoints.catalog import FILES, Manifest
from echo_storage.checkpoints.repository import Repository
from echo_storage.errors import CorruptError, quoted
from echo_storage.progress import Advance


def check_checkpoint(
    repository: Repository, manifest: Manifest, *, extras: bool, sound: set[tuple[str, str]] | None = None
) -> None:
    """Raise `CorruptError` unless every object is there. `sound` saves checking what checkpoints share again."""
    seen, key = set(sound or ()), ""
    try:
        for key, digest in trees.reachable(repository.objects, [manifest.files, *[manifest.extras] * extras], seen):  # noqa: B007
            repository.objects.get(digest)
    except CorruptError:
        raise CorruptError(
            f"{manifest.id} is damaged at {quoted(key or '.')}. Use another, or restore other parts with paths=."
        ) from None
    if sound is not None:
        sound.update(seen)


def find_damage(repository: Repository, workspace: str | None, advance: Advance) -> Iterator[str]:
    listing, sound = repository.catalog.listing(), set[tuple[str, str]]()
    repository.objects.audit()
    yield from listing.unreadable
    yield from (f"{name} has no manifest." for name in listing.strangers)
    yield from (f"The pack {key} is damaged." for key in sorted(repository.objects.damaged))
    for manifest in listing.manifests:
        if manifest.workspace == workspace:
            yield from (
                f"{manifest.id}/{name} is missing."
                for name in FILES
                if not repository.volume.stat(f"{manifest.id}/{name}")
            )
            try:
                repository.catalog.state(manifest)
                check_checkpoint(repository, manifest, extras=True, sound=sound)
                repository.objects.get(bytes.fromhex(manifest.skipped))
            except CorruptError as error:
                yield str(error)
            advance(1)
