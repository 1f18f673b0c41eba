"""Where indexes lie: in one folder for each owner of a space. Each file's name has its format's version."""

from pathlib import Path

from echo_storage.layout import Layout, home_volume
from echo_storage.layout.places import INDEXES
from echo_storage.spaces.space import Space
from echo_storage.volume import LocalVolume


def all_indexes(layout: Layout) -> LocalVolume:
    return home_volume(layout, layout.data_dir / INDEXES).child("", durable=False)


def index_volume(space: Space) -> LocalVolume:
    return all_indexes(space.layout).child(space.address, label=f"The index of /{space.name}", durable=False)


def index_path(space: Space) -> Path:
    return space.layout.data_dir / INDEXES / space.address
