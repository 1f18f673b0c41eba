"""The one door to storage: bytes under relative keys."""

from echo_storage.volume.base import BLOCK, Data, Entry, Guard, Held, Node, Select, Volume, blocks, join
from echo_storage.volume.local import LocalVolume

__all__ = ["BLOCK", "Data", "Entry", "Guard", "Held", "LocalVolume", "Node", "Select", "Volume", "blocks", "join"]
