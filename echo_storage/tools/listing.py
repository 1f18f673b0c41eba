"""The tool that lists a folder."""

from typing import Annotated

from echo_storage.spaces import FileInfo
from echo_storage.text.clipping import one_line
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import tool
from echo_storage.tools.paging import page_of_rows
from echo_storage.tools.parameters import ResultOffset
from echo_storage.tools.results import ToolResult
from echo_storage.units import human_size


@tool("List a folder. '/' lists the spaces.", needs="files", read_only=True)
def ls(
    context: Context, path: Annotated[str, "The folder. Default: '/'."] = "/", offset: ResultOffset = 0
) -> ToolResult:
    entries = context.files.ls(path)
    return page_of_rows(
        "ls",
        map(_row, entries[offset:]),
        context.budget,
        offsets=range(offset, len(entries)),
        empty=f"There are only {len(entries)} entries." if entries else f"{context.files.resolve(path)} is empty.",
    )


def _row(info: FileInfo) -> str:
    path = one_line(info.path)
    if info.is_dir:
        return f"{path}/"
    if info.kind == "link":
        return f"{path} (link)"
    if info.kind == "other":
        return f"{path} (special file)"
    return f"{path} ({human_size(info.size)})"
