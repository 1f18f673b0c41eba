"""The tools that change files."""

from typing import Annotated

from echo_storage.errors import ConflictError, InvalidArgumentError
from echo_storage.spaces import FileInfo
from echo_storage.text.documents.formats import is_document_name
from echo_storage.text.media import extension
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import tool
from echo_storage.tools.parameters import Encoding, FilePath
from echo_storage.tools.results import ToolResult
from echo_storage.tools.wording import Mention
from echo_storage.units import human_size


@tool(
    ("Create a text file, or replace all of one.", Mention(" To change a part, use edit_file.", ("edit_file",))),
    needs="files",
    destructive=True,
)
def write_file(context: Context, path: FilePath, content: Annotated[str, "The whole text of the file."]) -> ToolResult:
    if "\0" in content:
        raise InvalidArgumentError("A text file cannot hold a NUL character. Leave it out.")
    is_new = not context.files.exists(path)
    seen_hash = None if is_new else context.state.last_seen_hash(context.files.resolve(path))
    info = context.files.write(path, content, overwrite=not is_new, if_sha256=seen_hash)
    context.state.note_seen(info.path, info.sha256, created=is_new)
    warning = ""
    if is_document_name(extension(info.path)):
        warning = "It is plain text, which will not open as that kind of document. Prefer .csv or .md."
    return written(context, "Created" if is_new else "Replaced", info, warning)


@tool("Replace exact text in a file. The rest of the file stays as it is.", needs="files", destructive=True)
def edit_file(
    context: Context,
    path: FilePath,
    old_string: Annotated[str, "The exact text to replace, without line numbers. It must occur once."],
    new_string: Annotated[str, "The text to put in its place."],
    replace_all: Annotated[bool, "Replace every occurrence."] = False,
    encoding: Encoding = None,
) -> ToolResult:
    def edit(if_sha256: str | None) -> FileInfo:
        return context.files.edit(
            path, old_string, new_string, replace_all=replace_all, encoding=encoding, if_sha256=if_sha256
        )

    if old_string and old_string.replace("\r\n", "\n") == new_string.replace("\r\n", "\n"):
        raise InvalidArgumentError("old_string and new_string are the same, apart from line ends, which a file keeps.")
    seen_hash = context.state.last_seen_hash(context.files.resolve(path))
    try:
        info = edit(if_sha256=seen_hash)
    except ConflictError:
        # The edit is still right. But the model has not seen the other change, so it may not overwrite it.
        info = edit(if_sha256=None)
        return written(context, "Edited", info, "Someone else has also changed it since you read it.")
    if seen_hash:
        context.state.note_seen(info.path, info.sha256)
    return written(context, "Edited", info)


@tool("Move or rename a file or folder. It never replaces another.", needs="files", destructive=True)
def move_file(
    context: Context,
    source: Annotated[str, "The full path to move."],
    destination: Annotated[str, "The full new path, including the name."],
) -> ToolResult:
    source = context.files.resolve(source)
    target = context.files.move(source, destination).path
    context.state.note_moved(source, target)
    return ToolResult(f"Moved {source} to {target}.")


@tool("Delete a file or an empty folder.", needs="files", destructive=True)
def delete_file(context: Context, path: FilePath) -> ToolResult:
    path = context.files.resolve(path)
    context.files.delete(path)
    context.state.note_deleted(path)
    return ToolResult(f"Deleted {path}.")


def written(context: Context, verb: str, info: FileInfo, warning: str = "") -> ToolResult:
    """The result of a write, with a card for exactly what it wrote."""
    text = f"{verb} {info.path} ({human_size(info.size)})."
    if warning:
        text += f" {warning}"
    return ToolResult(text, cards=(context.files.download(info),))
