"""The command that serves the tools."""

import os
from argparse import Namespace

from echo_storage.artifacts import ArtifactStore
from echo_storage.layout import Layout
from echo_storage.spaces import AgentSpace, OrgSpace, PersonalSpace, SpaceRouter
from echo_storage.spaces.kinds import Declared
from echo_storage.state.audit import AuditLog
from echo_storage.tools import Toolbox


def mcp(layout: Layout, options: Namespace) -> None:
    """Serve the file and report tools over MCP, on standard input and output."""
    import asyncio

    from echo_storage.integrations.mcp import serve

    mounts = [OrgSpace(name, directory=folder, writable=True) for name, folder in options.mount]
    spaces: list[Declared] = [AgentSpace(), *[PersonalSpace()] * (options.user is not None)]
    if taken := next((each for each in mounts if each.name.casefold() == "workspace"), None):
        spaces[0] = AgentSpace(taken.name, directory=taken.directory)
        mounts.remove(taken)
    files = SpaceRouter(layout, options.agent, options.user, spaces=[*spaces, *mounts, *map(OrgSpace, options.org)])
    session = f"mcp-{os.urandom(8).hex()}"
    asyncio.run(serve(Toolbox(session, files=files, artifacts=ArtifactStore(layout), audit=AuditLog(layout))))
