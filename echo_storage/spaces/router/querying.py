"""The router's call that runs SQL over tables."""

from echo_storage.spaces.router.base import RouterBase


class Querying(RouterBase):
    pass
