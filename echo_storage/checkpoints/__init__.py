"""Checkpoints of a workspace, the agent's state, its memories and its databases."""

from echo_storage.checkpoints.results import Checkpoint, Restore
from echo_storage.checkpoints.store import CheckpointStore
from echo_storage.text.diffing import Change

__all__ = ["Change", "Checkpoint", "CheckpointStore", "Restore"]
