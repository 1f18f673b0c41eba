"""Every tool, in the order in which a model sees them. To add one, declare it with `@tool` and list it here."""

from collections.abc import Iterable

from echo_storage.errors import ConfigError, quoted
from echo_storage.tools import listing, reading, reports, searching, spilled, writing
from echo_storage.tools.context import Stores
from echo_storage.tools.declaration import Tool

TOOLS = (
    listing.ls,
    searching.glob,
    searching.grep,
    reading.read_file,
    writing.write_file,
    writing.edit_file,
    reading.download_file,
    writing.move_file,
    writing.delete_file,
    spilled.read_spill,
    reports.artifact_create,
    reports.artifact_append,
    reports.artifact_finalize,
    reports.artifact_status,
)


def offered_tools(stores: Stores, exclude: Iterable[str]) -> dict[str, Tool]:
    """By name, the tools whose store is given and that the host has not left out."""
    excluded = [exclude] if isinstance(exclude, str) else list(exclude)
    known = [tool.name for tool in TOOLS]
    if unknown := [name for name in excluded if name not in known]:
        raise ConfigError(f"exclude names {quoted(unknown[0])}, which is not a tool.")
    return {tool.name: tool for tool in TOOLS if stores.has(tool.needs) and tool.name not in excluded}
