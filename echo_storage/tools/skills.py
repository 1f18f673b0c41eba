"""The tool that reads an installed skill, and the skills' lines in the prompt."""

import logging
import re
from typing import Annotated

from echo_storage.errors import InvalidPathError, NotFoundError, StorageError, listed, quoted
from echo_storage.spaces.paths import split_path
from echo_storage.state.skill_formats import MANIFEST, MAX_DESCRIPTION_CHARS, SKILL_FILE
from echo_storage.state.skills import SkillStore, installed_folder
from echo_storage.text.clipping import inert_json, one_line, size_of
from echo_storage.text.paging import Position
from echo_storage.text.source import plain_text
from echo_storage.tools import line_pages
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import tool
from echo_storage.tools.paging import with_next_page
from echo_storage.tools.results import ToolResult
from echo_storage.volume import Volume

log = logging.getLogger("echo_storage")

# A later page is asked for as `SKILL.md:201`, and a place inside a very long line as `SKILL.md:201:24000`.
_PLACE = re.compile(r"(?P<key>.+?):(?P<line>[1-9][0-9]{0,8})(?::(?P<column>[0-9]{1,9}))?")
_LISTING_BYTES = 2000


@tool("Read a skill's instructions, or one of its files.", needs="skills", read_only=True)
def read_skill(
    context: Context,
    name: Annotated[str, "Its name."],
    path: Annotated[str, "A file inside it."] = "",
) -> ToolResult:
    installed = context.skills.names()
    if name not in installed:
        raise NotFoundError(f"There is no skill {quoted(name)}. The skills are: {listed(installed) or 'none'}.")
    folder = installed_folder(context.skills, name)
    instructions = SKILL_FILE if folder.has_file(SKILL_FILE) else MANIFEST
    key, start = _place(folder, name, path)
    key = key or instructions
    entry = folder.stat(key)
    if entry is None:
        listing = _file_names(folder, "", context.budget // 2)
        raise NotFoundError(f"The skill {name} has no {quoted(key)}. It has: {listing}")
    if entry.kind == "folder":
        return ToolResult(f"{folder.show(key)}/ has: {_file_names(folder, key, context.budget // 2) or 'no files'}")

    notes = []
    if key == instructions and start == (0, 0):
        others = _file_names(folder, "", min(context.budget // 8, _LISTING_BYTES), but=key)
        if others:
            notes.append(f"[Its other files, to give as path: {others}]")
    taken = size_of(key) + sum(size_of(note) + 1 for note in notes)
    room = line_pages.room_for_lines(folder.show(key), context.budget - taken)
    with folder.open(key) as stream:
        text = plain_text(stream, folder.show(key), context.skills._layout.config.text.encodings)
        page = line_pages.cut(text.name, text.blocks(), start, None, room)
    shown = line_pages.numbered(page, context.budget, notes=notes)
    if page.next is None:
        return ToolResult(shown)
    place = f"{key}:{page.next.offset + 1}"
    if page.next.column:
        place += f":{page.next.column}"
    return with_next_page("read_skill", shown, {"path": place})


def skill_lines(skills: SkillStore) -> list[str]:
    """A line for each installed skill. A damaged one is logged and left out, so that the chat still starts."""
    lines = []
    for name in skills.names():
        try:
            description = skills.get(name).manifest.get("description")
        except StorageError as error:
            log.warning("The skill %s is left out of the prompt: %s", name, error)
            continue
        if isinstance(description, str):
            lines.append(f"- {name}: {inert_json(description.strip()[:MAX_DESCRIPTION_CHARS])}")
        else:
            lines.append(f"- {name}")
    return lines


def _place(folder: Volume, name: str, path: str) -> tuple[str, Position]:
    """The key that a path inside a skill stands for, and where to start in it."""
    names = split_path(path)
    if names[:1] == [name] and folder.stat(name) is None:  # As a page's header shows it.
        names = names[1:]
    key = "/".join(names)
    place = _PLACE.fullmatch(key)
    if place is None or _exists(folder, key):
        return key, Position(0, 0)
    return place["key"], Position(int(place["line"]) - 1, int(place["column"] or 0))


def _exists(folder: Volume, key: str) -> bool:
    try:
        return folder.stat(key) is not None
    except InvalidPathError:  # No name on Windows has a colon.
        return False


def _file_names(folder: Volume, below: str, room: int, *, but: str = "") -> str:
    keys = [node.key for node in folder.walk(below) if node.kind == "file" and node.key != but]
    named: list[str] = []
    for key in keys:
        room -= size_of(one_line(key)) + 2
        if room < 0:
            return ", ".join([*named, f"{len(keys) - len(named):,} more"])
        named.append(one_line(key))
    return ", ".join(named)
