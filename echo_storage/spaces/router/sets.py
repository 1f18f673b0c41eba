"""The router's calls that open change sets."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from echo_storage.spaces.router.base import RouterBase

if TYPE_CHECKING:  # A change set is itself a router, so it is imported only once there is one.
    from echo_storage.spaces.sets.change_set import ChangeSet


class OpeningSets(RouterBase):
    def record(self, name: str) -> "ChangeSet":
        """Open a recording: a router whose changes land at once, and can be undone together.

        Args:
            name: Any non-empty text, private to this agent and user. The same name opens the same set in any
                process. Called on a change set, the name is that set's own, and the new set is nested in it.

        Returns:
            The set, which is made if it is new.

        Raises:
            ConflictError: A draft has that name.
            AccessDeniedError: The set has changes in a space that this router does not have.
            CorruptError: The set's record is damaged.
            InvalidArgumentError: The name is empty, or not text.
        """
        from echo_storage.spaces.sets.change_set import open_change_set

        return open_change_set(self, name, "recording")

    def draft(self, name: str) -> "ChangeSet":
        """Open a draft: a router whose changes only it shows, until they are committed. Nothing is copied.

        Args:
            name: Any non-empty text, private to this agent and user. The same name opens the same set in any
                process. Called on a change set, the name is that set's own, and the new draft commits into it.

        Returns:
            The set, which is made if it is new.

        Raises:
            ConflictError: A recording has that name.
            AccessDeniedError: The set has changes in a space that this router does not have.
            CorruptError: The set's record is damaged.
            InvalidArgumentError: The name is empty, or not text.
        """
        from echo_storage.spaces.sets.change_set import open_change_set

        return open_change_set(self, name, "draft")

    def change_sets(self) -> Sequence["ChangeSet"]:
        """List this agent's change sets for this user or, called on a change set, those that are nested in it.

        Returns:
            The sets in every state, the newest first. One that this router cannot open is left out, and one whose
            record is damaged is logged.

        Raises:
            BusyError: A set's commit or undo in another process does not end in time.
        """
        from echo_storage.spaces.sets.change_set import list_change_sets

        return list_change_sets(self)
