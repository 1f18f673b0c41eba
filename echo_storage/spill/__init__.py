"""A place for tool output that is too long to show."""

from echo_storage.spill.store import Page, Spill, SpillStore

__all__ = ["Page", "Spill", "SpillStore"]
