"""The volumes that the stores are handed."""

from pathlib import Path

from echo_storage.errors import ConfigError
from echo_storage.layout.places import WORKSPACE_DATA, Places
from echo_storage.volume import LocalVolume, Volume


def home_volume(places: Places, folder: Path, label: str | None = None) -> LocalVolume:
    """A folder of the home, on the local disk."""
    label = folder.name if label is None else label
    return LocalVolume(folder, locks=places.home / "locks", label=label, durable=places.config.storage.fsync)


def shared_volume(places: Places, folder: Path) -> Volume:
    """A folder of the home that several hosts may share: in the bucket, if there is one."""
    if (url := places.config.storage.url) is None:
        return home_volume(places, folder)
    from echo_storage.volume.bucket import ObjectVolume, connect

    bucket, _, prefix = url.removeprefix("s3://").partition("/")
    root = ObjectVolume(connect(bucket, places.config.storage.options), prefix.strip("/"))
    return root.child(folder.relative_to(places.home).as_posix(), label=folder.name)


def both_volumes(places: Places, folder: Path) -> list[Volume]:
    """Wherever some of a shared folder is: what belongs to mounts stays on this disk."""
    return [shared_volume(places, folder), *[home_volume(places, folder)] * bool(places.config.storage.url)]


def host_volume(places: Places, folder: Path, label: str) -> LocalVolume:
    """A folder of people's own files, where new ones follow the umask."""
    return LocalVolume(
        folder, locks=places.home / "locks", label=label, private=False, durable=places.config.storage.fsync
    )


def workspace_volume(places: Places) -> LocalVolume:
    """The workspace's data folder. It comes with a cloned repository, so it is not trusted to be no link."""
    if places.workspace is None:
        raise ConfigError("This layout has no workspace. Give Layout(workspace=...) the project's folder.")
    return home_volume(places, places.workspace, "").child(WORKSPACE_DATA)
