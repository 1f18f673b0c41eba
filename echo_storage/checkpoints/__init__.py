"""Checkpoints of a workspace, the agent's state, its memories and its databases."""

from echo_storage.checkpoints.results import Change, Checkpoint, Restore
from echo_storage.checkpoints.store import CheckpointStore

__all__ = ["Change", "Checkpoint", "CheckpointStore", "Restore"]
