"""The router's call that hands files to other programs."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from echo_storage.spaces.paths import VirtualPath
from echo_storage.spaces.router.base import RouterBase

if TYPE_CHECKING:
    from echo_storage.spaces.checkout.checkout import Checkout


class CheckingOut(RouterBase):
    def checkout(self, *paths: VirtualPath) -> "AbstractContextManager[Checkout]":
        """Copy files into real folders for any program to work on, and bring back what it changes.

        Leaving the `with` block brings the changes back as one commit. An exception in it brings nothing back.

        Args:
            *paths: The files and folders to copy. With none, every space. In a mount, what its ignore rules match
                is left out unless it is named here.

        Returns:
            A context manager that gives a `Checkout`.

        Raises:
            NotFoundError: On entering: nothing is at one of the paths.
            InvalidPathError: On entering: a space has a name that this system forbids for a folder.
            LimitError: On entering: a space has more to copy than `spaces.staging_max_mb`. On leaving: more than
                `spaces.checkout_max_mb` was written, or a quota is full. With a full quota, the work is kept in the
                draft that the error's `draft` names.
            ConflictError: On leaving: another writer has changed the same lines or the same binary file. The work
                is kept in the draft that the error's `draft` names.
        """
        from echo_storage.spaces.checkout.checkout import check_out  # It builds on the router.

        return check_out(self, self._routes, paths)
