"""The command that serves the tools."""

import os
from argparse import ArgumentTypeError, Namespace
from typing import NamedTuple

from echo_storage.artifacts import ArtifactStore
from echo_storage.commands.declaration import command, flag, option
from echo_storage.errors import InvalidArgumentError
from echo_storage.layout import Layout
from echo_storage.running import Sandbox
from echo_storage.spaces import AgentSpace, OrgSpace, PersonalSpace, SpaceRouter
from echo_storage.spaces.kinds import Declared
from echo_storage.spill import SpillStore
from echo_storage.state.audit import AuditLog
from echo_storage.tools import Toolbox


class _MountOption(NamedTuple):
    name: str
    folder: str


def _mount(text: str) -> _MountOption:
    name, _, folder = text.partition("=")
    if not folder:
        raise ArgumentTypeError("give NAME=DIR")
    return _MountOption(name, folder)


@command(
    option("--agent", metavar="NAME", required=True),
    option("--user", metavar="ID", help="adds the personal space /User"),
    option("--mount", metavar="NAME=DIR", type=_mount, action="append", default=[], help="a writable folder"),
    option("--org", metavar="NAME", action="append", default=[], help="a read-only org space"),
    option("--include", metavar="TOOL", action="append", default=[], help="optional tools, with commas, or all"),
    flag("--sandbox", help="add execute, which runs commands in a sandbox"),
    option("--record", metavar="NAME", help="note the changes in this change set, so that they can be undone"),
    option("--draft", metavar="NAME", help="keep the changes in this draft, until it is committed"),
)
def mcp(layout: Layout, options: Namespace) -> None:
    """Serve the file and report tools over MCP, on standard input and output."""
    import asyncio

    from echo_storage.integrations.mcp import serve

    tools = Toolbox(
        f"mcp-{os.urandom(8).hex()}",
        files=_router(layout, options),
        spill=SpillStore(layout) if options.sandbox or options.include else None,  # For long output and long diffs.
        artifacts=ArtifactStore(layout),
        runner=Sandbox() if options.sandbox else None,
        audit=AuditLog(layout),
        include=[name for names in options.include for name in names.replace(",", " ").split()],
    )
    asyncio.run(serve(tools))


def _router(layout: Layout, options: Namespace) -> SpaceRouter:
    if options.record is not None and options.draft is not None:
        raise InvalidArgumentError("Give either --record or --draft, not both.")
    files = SpaceRouter(layout, options.agent, options.user, spaces=_spaces(options))
    if options.record is not None:
        return files.record(options.record)
    if options.draft is not None:
        return files.draft(options.draft)
    return files


def _spaces(options: Namespace) -> list[Declared]:
    """A mount that is called Workspace takes the place of the agent's own space."""
    mounts = list(options.mount)
    workspace = next((mount for mount in mounts if mount.name.casefold() == "workspace"), None)
    spaces: list[Declared] = []
    if workspace:
        mounts.remove(workspace)
        spaces.append(AgentSpace(workspace.name, directory=workspace.folder))
    else:
        spaces.append(AgentSpace())
    if options.user is not None:
        spaces.append(PersonalSpace())
    spaces += [OrgSpace(mount.name, directory=mount.folder, writable=True) for mount in mounts]
    spaces += [OrgSpace(name) for name in options.org]
    return spaces
