"""The tools that move, copy and delete."""

from typing import Annotated

from echo_storage.errors import ConflictError, NotAFolderError
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import tool
from echo_storage.tools.parameters import FilePath
from echo_storage.tools.results import ToolResult
from echo_storage.tools.wording import Mention, worded

_Source = Annotated[str, "Its full path."]
_Destination = Annotated[str, "The full new path, with the name."]

_WAY_BACK = Mention(" revert_file brings it back.", ("revert_file",))


@tool("Move or rename a file or folder. It never replaces another.", needs="files", destructive=True)
def move_file(context: Context, source: _Source, destination: _Destination) -> ToolResult:
    source = context.files.resolve(source)
    target = context.files.move(source, destination).path
    context.state.note_moved(source, target)
    return ToolResult(f"Moved {source} to {target}.")


@tool("Copy a file or folder. It never replaces another.", needs="files", opt_in=True, goes_with="write_file")
def copy_file(context: Context, source: _Source, destination: _Destination) -> ToolResult:
    source = context.files.resolve(source)
    copy = context.files.copy(source, destination)
    context.state.note_created(copy.path)
    cards = () if copy.is_dir else (context.files.download(copy),)
    return ToolResult(f"Copied {source} to {copy.path}.", cards=cards)


@tool("Delete a file or an empty folder.", needs="files", destructive=True)
def delete_file(context: Context, path: FilePath) -> ToolResult:
    path = context.files.resolve(path)
    try:
        context.files.delete(path)
    except ConflictError:
        if "delete_folder" in context.offered and context.files.stat(path).is_dir:
            raise ConflictError(f"{path} is not empty. To delete all of it, use delete_folder.") from None
        raise
    context.state.note_deleted(path)
    return ToolResult(f"Deleted {path}.")


@tool("Delete a folder and all in it.", needs="files", destructive=True, opt_in=True, goes_with="delete_file")
def delete_folder(context: Context, path: Annotated[str, "Its full path."]) -> ToolResult:
    path = context.files.resolve(path)
    if context.files.exists(path) and not context.files.stat(path).is_dir:
        raise NotAFolderError(f"{path} is not a folder. Use delete_file.")
    earlier = context.files.history(path)
    context.files.delete(path, recursive=True)
    context.state.note_deleted(path)
    newest_earlier = max((version.replaced.timestamp() for version in earlier), default=0)
    context.state.note_folder_deleted(path, after=newest_earlier)
    deleted = len(set(context.files.history(path)) - set(earlier))
    count = "1 file" if deleted == 1 else f"{deleted:,} files"
    return ToolResult(f"Deleted {path}/, with {count}." + worded(_WAY_BACK, context.offered))
