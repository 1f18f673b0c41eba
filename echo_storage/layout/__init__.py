"""Where everything lives, and the volumes that reach it."""

from echo_storage.layout.checkup import Problem
from echo_storage.layout.layout import Layout, absolute
from echo_storage.layout.places import WORKSPACE_DATA, Places
from echo_storage.layout.usage import Usage
from echo_storage.layout.volumes import both_volumes, home_volume, host_volume, shared_volume, workspace_volume

__all__ = [
    "WORKSPACE_DATA",
    "Layout",
    "Places",
    "Problem",
    "Usage",
    "absolute",
    "both_volumes",
    "home_volume",
    "host_volume",
    "shared_volume",
    "workspace_volume",
]
