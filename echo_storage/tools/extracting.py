"""The tool that unpacks an archive."""

import posixpath
from typing import Annotated

from echo_storage.text.clipping import size_of
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import tool
from echo_storage.tools.results import ToolResult
from echo_storage.tools.wording import Mention, worded

_MAX_LISTED = 50
_FOOTER_BYTES = 60
_HOW_TO_LIST = Mention(" Use ls to see them.", ("ls",))


@tool("Unpack a zip or tar archive.", needs="files", opt_in=True, goes_with="write_file")
def extract_archive(
    context: Context,
    path: Annotated[str, "The archive's full path."],
    to: Annotated[str | None, "A folder. By default, a new one beside it."] = None,
) -> ToolResult:
    written = context.files.extract(path, to).written
    if not written:
        return ToolResult("The archive holds no files.")
    folder = posixpath.commonpath([posixpath.dirname(each) for each in written])
    lines = [f"Extracted {len(written):,} {'file' if len(written) == 1 else 'files'} into {folder}:"]
    room = context.budget - _FOOTER_BYTES - size_of(lines[0])
    for index, each in enumerate(written):
        room -= size_of(each) + 1
        if room < 0 or index == _MAX_LISTED:
            lines.append(f"[And {len(written) - index:,} more.{worded(_HOW_TO_LIST, context.offered)}]")
            break
        lines.append(each)
    return ToolResult("\n".join(lines))
