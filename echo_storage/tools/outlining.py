"""The tool that lists a document's sheets, pages, slides or headings."""

from collections.abc import Sequence

from echo_storage.text.clipping import one_line, shorten, size_of
from echo_storage.text.sections import Section
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import tool
from echo_storage.tools.parameters import FilePath
from echo_storage.tools.results import ToolResult
from echo_storage.tools.wording import Mention, worded

_TITLE_BYTES = 150
_FOOTER_BYTES = 160
_HOW_TO_READ = Mention(" Use read_file.", ("read_file",))
_HOW_TO_FIND = Mention(" To find the others, grep the file for ^#", ("grep",))


@tool(
    (
        "List a document's sheets, pages, slides or headings, with their lines.",
        Mention(" read_file takes a title as `section`.", ("read_file",)),
    ),
    needs="files",
    read_only=True,
    opt_in=True,
)
def outline_file(context: Context, path: FilePath) -> ToolResult:
    sections = context.files.outline(path)
    if not sections:
        return ToolResult(f"It has no sheets, pages, slides or headings.{worded(_HOW_TO_READ, context.offered)}")
    room = context.budget - _FOOTER_BYTES
    depths = _depths(sections)
    rows = [_row(section, depth) for section, depth in zip(sections, depths, strict=True)]
    shown = _fitting(rows, depths, room)
    if len(shown) < len(rows):
        shown.append(f"[{len(shown)} of {len(rows)} sections are shown.{worded(_HOW_TO_FIND, context.offered)}]")
    return ToolResult("\n".join(shown))


def _depths(sections: Sequence[Section]) -> list[int]:
    """How many sections each one lies in."""
    depths = []
    around: list[Section] = []
    for section in sections:
        while around and around[-1].last_line < section.first_line:
            around.pop()
        depths.append(len(around))
        around.append(section)
    return depths


def _row(section: Section, depth: int) -> str:
    title = shorten(one_line(section.title), _TITLE_BYTES)
    kind = f"hidden {section.kind}" if section.hidden else section.kind
    return f"{'  ' * depth}{kind}, lines {section.first_line}-{section.last_line}: {title}"


def _fitting(rows: Sequence[str], depths: Sequence[int], room: int) -> list[str]:
    """The rows that fit. The deepest go first, so that a long document is still shown to its end."""
    kept = []
    for index in sorted(range(len(rows)), key=depths.__getitem__):
        room -= size_of(rows[index]) + 1
        if room < 0:
            break
        kept.append(index)
    return [rows[index] for index in sorted(kept)]
