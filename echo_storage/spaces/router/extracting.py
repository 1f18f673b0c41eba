"""The router's call that unpacks an archive."""

from echo_storage.spaces.router.base import RouterBase


class Extracting(RouterBase):
    pass
