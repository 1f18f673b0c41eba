"""Where everything lives, and the volumes that reach it."""

from echo_storage.layout.checkup import Problem
from echo_storage.layout.echo_agent import echo_agent_limits
from echo_storage.layout.layout import Layout, absolute
from echo_storage.layout.places import WORKSPACE_DATA, Places
from echo_storage.layout.usage import Usage, Usages
from echo_storage.layout.volumes import both_volumes, home_volume, host_volume, shared_volume, workspace_volume

__all__ = [
    "WORKSPACE_DATA",
    "Layout",
    "Places",
    "Problem",
    "Usage",
    "Usages",
    "absolute",
    "both_volumes",
    "echo_agent_limits",
    "home_volume",
    "host_volume",
    "shared_volume",
    "workspace_volume",
]
