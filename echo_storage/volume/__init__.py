"""The one door to storage: bytes under relative keys."""

from echo_storage.volume.base import BLOCK, Data, Entry, Guard, Node, OpenFile, Select, Volume, blocks, join
from echo_storage.volume.failures import is_disk_full
from echo_storage.volume.local import LocalVolume

__all__ = [
    "BLOCK",
    "Data",
    "Entry",
    "Guard",
    "LocalVolume",
    "Node",
    "OpenFile",
    "Select",
    "Volume",
    "blocks",
    "is_disk_full",
    "join",
]
