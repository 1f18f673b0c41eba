"""All that is kept about one user: listing, measuring, exporting and erasing it."""

from echo_storage.users.erasing import Erasure
from echo_storage.users.users import Users

__all__ = ["Erasure", "Users"]
