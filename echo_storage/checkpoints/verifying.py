"""Reading checkpoints back in full, to find damage before it matters."""

from collections.abc import Iterator

from echo_storage.checkpoints import trees
from echo_storage.checkpoints.catalog import FILES, Manifest
from echo_storage.checkpoints.vault import Vault
from echo_storage.errors import CorruptError, quoted
from echo_storage.progress import Advance


def check_checkpoint(
    vault: Vault, manifest: Manifest, *, extras: bool, sound: set[tuple[str, str]] | None = None
) -> None:
    """Raise `CorruptError` unless every object is there. `sound` saves checking what checkpoints share again."""
    seen, key = set(sound or ()), ""
    try:
        for key, digest in trees.reachable(vault.objects, [manifest.files, *[manifest.extras] * extras], seen):  # noqa: B007
            vault.objects.get(digest)
    except CorruptError:
        raise CorruptError(
            f"{manifest.id} is damaged at {quoted(key or '.')}. Use another, or restore other parts with paths=."
        ) from None
    if sound is not None:
        sound.update(seen)


def find_damage(vault: Vault, workspace: str | None, advance: Advance) -> Iterator[str]:
    listing, sound = vault.catalog.listing(), set[tuple[str, str]]()
    vault.objects.audit()
    yield from listing.unreadable
    yield from (f"{name} has no manifest." for name in listing.strangers)
    yield from (f"The pack {key} is damaged." for key in sorted(vault.objects.damaged))
    for manifest in listing.manifests:
        if manifest.workspace == workspace:
            yield from (
                f"{manifest.id}/{name} is missing." for name in FILES if not vault.volume.stat(f"{manifest.id}/{name}")
            )
            try:
                vault.catalog.state(manifest)
                check_checkpoint(vault, manifest, extras=True, sound=sound)
                vault.objects.get(bytes.fromhex(manifest.skipped))
            except CorruptError as error:
                yield str(error)
            advance(1)
