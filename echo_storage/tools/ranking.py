"""The tool that finds the best passages for a question."""

from typing import Annotated

from echo_storage.spaces.passages.hits import SearchHit
from echo_storage.text.clipping import inert_json, one_line, shorten, size_of
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import tool
from echo_storage.tools.paging import search_notes
from echo_storage.tools.parameters import SearchPath
from echo_storage.tools.results import ToolResult
from echo_storage.tools.wording import Mention, worded

_SECTION_BYTES = 100
_TRY_GREP = Mention(" Try other words, or grep.", ("grep",), otherwise=" Try other words.")


@tool("Find the passages that best answer a question.", needs="files", read_only=True, opt_in=True)
def search_files(
    context: Context,
    query: Annotated[str, "Plain words, in the files' language."],
    path: SearchPath = "/",
    glob: Annotated[str | None, "Such as '*.pdf'."] = None,
) -> ToolResult:
    hits = context.files.search(query, path, glob=glob)
    notes = search_notes(hits.skipped, context.budget, timed_out=False)
    if not hits:
        return ToolResult("\n".join(["No passage matches." + worded(_TRY_GREP, context.offered), *notes]))
    room = context.budget - sum(size_of(note) + 1 for note in notes)
    best, *others = map(_entry, hits)
    text = shorten(best, room)
    for entry in others:
        longer = f"{text}\n\n{entry}"
        if size_of(longer) > room:
            break
        text = longer
    return ToolResult("\n".join([text, *notes]))


def _entry(hit: SearchHit) -> str:
    """The passage is indented, so that nothing in it can pass for another hit."""
    lines = str(hit.first_line) if hit.first_line == hit.last_line else f"{hit.first_line}-{hit.last_line}"
    heading = f"{one_line(hit.path)}:{lines}"
    if hit.section:
        heading += f" in {inert_json(shorten(hit.section, _SECTION_BYTES))}"
    return "\n  ".join([heading, *hit.text.splitlines()])
