"""Where indexes lie: in one folder for each owner of a space. Each file's name has its format's version."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from echo_storage.layout import Layout, home_volume
from echo_storage.layout.places import INDEXES, LOCKS
from echo_storage.spaces.space import Space
from echo_storage.volume import LocalVolume
from echo_storage.volume.failures import Translated
from echo_storage.volume.system import database_gate


def all_indexes(layout: Layout) -> LocalVolume:
    return home_volume(layout, layout.data_dir / INDEXES).child("", durable=False)


def index_volume(space: Space) -> LocalVolume:
    return all_indexes(space.layout).child(space.address, label=f"The index of /{space.name}", durable=False)


@contextlib.contextmanager
def index_gate(layout: Layout, address: str, timeout: float, *, to_delete: bool) -> Iterator[None]:
    """Windows deletes no database that a search has open, so there the two take turns. Raises `BusyError`."""
    with (
        Translated(all_indexes(layout).shown_as("The search index"), "") as errors,
        database_gate(address, layout.home / LOCKS, timeout, to_delete=to_delete),
        errors.callback(),
    ):
        yield


def index_path(space: Space) -> Path:
    return space.layout.data_dir / INDEXES / space.address
