"""The router's call that hands files to other programs."""

from echo_storage.spaces.router.base import RouterBase


class CheckingOut(RouterBase):
    pass
