"""Every tool, in the order in which a model sees them. To add one, declare it with `@tool` and list it here."""

from collections.abc import Iterable, Mapping

import attrs

from echo_storage.errors import ConfigError, quoted
from echo_storage.tools import (
    downloading,
    editing,
    executing,
    extracting,
    listing,
    moving,
    outlining,
    querying,
    ranking,
    reading,
    reports,
    searching,
    skills,
    spilled,
    versions,
    writing,
)
from echo_storage.tools.context import Stores
from echo_storage.tools.declaration import Tool

TOOLS = (
    listing.ls,
    searching.glob,
    searching.grep,
    ranking.search_files,
    reading.read_file,
    outlining.outline_file,
    writing.write_file,
    editing.edit_file,
    downloading.download_file,
    moving.move_file,
    moving.copy_file,
    moving.delete_file,
    moving.delete_folder,
    extracting.extract_archive,
    versions.diff_file,
    versions.revert_file,
    executing.execute,
    skills.read_skill,
    querying.query_table,
    spilled.read_spill,
    reports.artifact_create,
    reports.artifact_append,
    reports.artifact_finalize,
    reports.artifact_status,
)


@attrs.frozen
class Offer:
    """The tools of one toolbox, by name, and whether its host has left out any tool that changes files."""

    tools: Mapping[str, Tool]
    writing_excluded: bool


def choose_tools(stores: Stores, include: Iterable[str], exclude: Iterable[str]) -> Offer:
    """The tools whose store is given, that the host has asked for where it must, and that it has not left out."""
    included = _names("include", include, also_known="all")
    excluded = _names("exclude", exclude)
    tools = {}
    for tool in TOOLS:
        is_wanted = not tool.opt_in or tool.name in included or "all" in included
        if is_wanted and stores.has(tool.needs) and excluded.isdisjoint({tool.name, tool.goes_with}):
            tools[tool.name] = tool.without_writing_arguments() if "write_file" in excluded else tool
    writing = {tool.name for tool in TOOLS if tool.needs == "files" and not tool.read_only}
    return Offer(tools, writing_excluded=not excluded.isdisjoint(writing))


def _names(option: str, given: Iterable[str], also_known: str | None = None) -> set[str]:
    if not isinstance(given, Iterable):
        raise ConfigError(f"{option} must be a list of tools' names, not {quoted(given)}.")
    names = [given] if isinstance(given, str) else list(given)
    known = [tool.name for tool in TOOLS]
    if also_known:
        known.append(also_known)
    if unknown := [name for name in names if name not in known]:
        raise ConfigError(f"{option} names {quoted(unknown[0])}, which is not a tool. It takes: {', '.join(known)}.")
    return set(names)
