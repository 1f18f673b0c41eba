"""The volumes that the stores are handed."""

import os
from pathlib import Path

from echo_storage.errors import ConfigError
from echo_storage.layout.places import LOCKS, WORKSPACE_DATA, Places
from echo_storage.records import MAX_YAML_BYTES
from echo_storage.volume import LocalVolume, Volume


def home_volume(places: Places, folder: Path, label: str | None = None) -> LocalVolume:
    """A folder of the home, on the local disk."""
    label = folder.name if label is None else label
    return LocalVolume(folder, locks=places.home / LOCKS, label=label, durable=places.config.storage.fsync)


def shared_volume(places: Places, folder: Path) -> Volume:
    """A folder of the home that several hosts may share: in the bucket, if there is one."""
    storage = places.config.storage
    if storage.url is None:
        return home_volume(places, folder)
    from echo_storage.volume.bucket import ObjectVolume, connect

    bucket, _, prefix = storage.url.removeprefix("s3://").partition("/")
    root = ObjectVolume(connect(bucket, storage.options), prefix.strip("/"))
    return root.child(folder.relative_to(places.home).as_posix(), label=folder.name)


def both_volumes(places: Places, folder: Path) -> list[Volume]:
    """Wherever some of a shared folder is: what belongs to mounts stays on this disk."""
    volumes = [shared_volume(places, folder)]
    if places.config.storage.url:
        volumes.append(home_volume(places, folder))
    return volumes


def host_volume(places: Places, folder: Path, label: str) -> LocalVolume:
    """A folder of people's own files, where new ones follow the umask."""
    durable = places.config.storage.fsync
    return LocalVolume(folder, locks=places.home / LOCKS, label=label, private=False, durable=durable)


def workspace_volume(places: Places) -> LocalVolume:
    """The workspace's data folder. It comes with a cloned repository, so it is not trusted to be no link."""
    if places.workspace is None:
        raise ConfigError("This layout has no workspace. Give Layout(workspace=...) the project's folder.")
    return home_volume(places, places.workspace, "").child(WORKSPACE_DATA)


def read_config_file(places: Places, file: Path) -> bytes:
    """A config file that may be a link, since people link theirs from their dotfiles."""
    real = Path(os.path.realpath(file))
    return read_config_below(places, real.parent, real.name)


def read_config_below(places: Places, root: Path, key: str) -> bytes:
    """A config file, reached through no link below `root`. It needs no settings, as it is how they are read."""
    volume = LocalVolume(root, locks=places.home / LOCKS, label=str(root))
    return volume.read(key, size=MAX_YAML_BYTES + 1)  # One byte more shows that it is too large.
