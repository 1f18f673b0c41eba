"""The tools that change files or hand them to the user."""

from typing import Annotated

from echo_storage.errors import ConflictError, InvalidArgumentError
from echo_storage.spaces import FileInfo
from echo_storage.text.documents.formats import is_document_name
from echo_storage.text.media import extension
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import tool
from echo_storage.tools.reading import Encoding, FilePath
from echo_storage.tools.results import ToolResult
from echo_storage.units import human_size


@tool("Create a text file, or replace all of one. To change a part, use edit_file.", destructive=True)
def write_file(box: Context, path: FilePath, content: Annotated[str, "The whole text of the file."]) -> ToolResult:
    if "\0" in content:
        raise InvalidArgumentError("A text file cannot hold a NUL character. Leave it out.")
    new = not box.files.exists(path)
    seen = None if new else box.memory.seen(box.files.resolve(path))
    info = box.files.write(path, content, overwrite=not new, if_sha256=seen)
    box.memory.saw(info.path, info.sha256, created=new)
    note = " It is plain text, which will not open as that kind of document. Prefer .csv or .md."
    return _with_card(box, "Created" if new else "Replaced", info, note * is_document_name(extension(info.path)))


@tool("Replace exact text in a file. The rest of the file stays as it is.", destructive=True)
def edit_file(
    box: Context,
    path: FilePath,
    old_string: Annotated[str, "The exact text to replace, without line numbers. It must occur once."],
    new_string: Annotated[str, "The text to put in its place."],
    replace_all: Annotated[bool, "Replace every occurrence."] = False,
    encoding: Encoding = None,
) -> ToolResult:
    def edit(if_sha256: str | None) -> FileInfo:
        return box.files.edit(
            path, old_string, new_string, replace_all=replace_all, encoding=encoding, if_sha256=if_sha256
        )

    if old_string and old_string.replace("\r\n", "\n") == new_string.replace("\r\n", "\n"):
        raise InvalidArgumentError("old_string and new_string are the same, apart from line ends, which a file keeps.")
    seen = box.memory.seen(box.files.resolve(path))
    try:
        info = edit(seen)
    except ConflictError:
        # The edit is still right. But the model has not seen the other change, so it may not overwrite it.
        return _with_card(box, "Edited", edit(None), " Someone else has also changed it since you read it.")
    if seen:
        box.memory.saw(info.path, info.sha256)
    return _with_card(box, "Edited", info)


@tool("Give the user a file to download.", read_only=True)
def download_file(box: Context, path: FilePath) -> ToolResult:
    card = box.files.download(path)
    return ToolResult(f"The user can now download {card.path} ({human_size(card.size)}).", cards=(card,))


@tool("Move or rename a file or folder. It never replaces another.", destructive=True)
def move_file(
    box: Context,
    source: Annotated[str, "The full path to move."],
    destination: Annotated[str, "The full new path, including the name."],
) -> ToolResult:
    source = box.files.resolve(source)
    moved = box.files.move(source, destination).path
    box.memory.moved(source, moved)
    return ToolResult(f"Moved {source} to {moved}.")


@tool("Delete a file or an empty folder.", destructive=True)
def delete_file(box: Context, path: FilePath) -> ToolResult:
    box.files.delete(path := box.files.resolve(path))
    box.memory.moved(path, None)
    return ToolResult(f"Deleted {path}.")


def _with_card(box: Context, verb: str, info: FileInfo, note: str = "") -> ToolResult:
    return ToolResult(f"{verb} {info.path} ({human_size(info.size)}).{note}", cards=(box.files.download(info),))
