"""The router's call that finds the best passages for a question."""

from echo_storage.spaces.router.base import RouterBase


class Ranking(RouterBase):
    pass
