"""The tools that show a file to the model, or hand it to the user."""

from typing import Annotated

from echo_storage.errors import InvalidArgumentError, NotTextError
from echo_storage.spaces import TextPage
from echo_storage.text.clipping import one_line, shorten, size_of
from echo_storage.text.documents.formats import is_document_name
from echo_storage.text.encodings import UTF8
from echo_storage.text.media import extension
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import tool
from echo_storage.tools.paging import with_next_page
from echo_storage.tools.parameters import Encoding, FilePath
from echo_storage.tools.results import ToolResult
from echo_storage.units import human_size

_FRAME_BYTES = 160  # A page's header and footer, without the path.
_SPARE_NAME_BYTES = 16  # Shown on one line, a path can be a little longer than it is.


@tool(
    "Read a text, Excel, Word, PowerPoint or PDF file as numbered lines, a page at a time. "
    "The numbers are not part of the file.",
    needs="files",
    read_only=True,
)
def read_file(
    context: Context,
    path: FilePath,
    offset: Annotated[int, "How many lines to skip."] = 0,
    limit: Annotated[int | None, "At most this many lines."] = None,
    column: Annotated[int, "Where to go on inside a very long line, as the last page said."] = 0,
    encoding: Encoding = None,
) -> ToolResult:
    name_bytes = min(size_of(context.files.resolve(path)) + _SPARE_NAME_BYTES, context.budget // 5)
    room = context.budget - _FRAME_BYTES - name_bytes
    try:
        page = context.files.read_page(
            path, offset=offset, limit=limit or None, column=column, max_bytes=room, encoding=encoding
        )
    except NotTextError as error:
        return _not_text(context, path, error)
    if offset and offset >= page.total_lines:
        raise InvalidArgumentError(f"{page.path} has only {page.total_lines} lines. Use a smaller offset.")

    name = shorten(one_line(page.path), name_bytes)
    has_changed = context.state.last_seen_hash(page.path) not in (None, page.sha256)
    if has_changed and (offset or column):
        # Having seen only a later part of a changed file, the model may not yet overwrite it.
        name += " (changed since read)"
    else:
        context.state.note_seen(page.path, page.sha256)
    return _numbered(page, name, offset, column)


@tool("Give the user a file to download.", needs="files", read_only=True)
def download_file(context: Context, path: FilePath) -> ToolResult:
    card = context.files.download(path)
    return ToolResult(f"The user can now download {card.path} ({human_size(card.size)}).", cards=(card,))


def _not_text(context: Context, path: str, error: NotTextError) -> ToolResult:
    """A document should have been readable. Of any other file, a description is all that there is to give."""
    card = context.files.download(path)
    if is_document_name(extension(card.name)):
        return ToolResult(str(error), is_error=True, code=error.code, media=card)
    return ToolResult(str(error), media=card)


def _numbered(page: TextPage, name: str, offset: int, column: int) -> ToolResult:
    if not page.total_lines:
        return ToolResult(f"{name} is empty.")
    lines = page.text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    header = f"{name}, lines {offset + 1}-{offset + len(lines)} of {page.total_lines}"
    if column:
        header += ", continued"
    if page.encoding != UTF8:
        header += f" ({page.encoding})"
    rows = [f"{number}\t{line}" for number, line in enumerate(lines, offset + 1)]
    text = "\n".join([header, *rows])
    if page.next_offset is None:
        return ToolResult(text)
    arguments = {"offset": page.next_offset}
    if column or page.next_column:
        arguments["column"] = page.next_column
    return with_next_page("read_file", text, arguments)
