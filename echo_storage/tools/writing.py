"""The tool that writes a file, or adds to one."""

from typing import Annotated

from echo_storage.errors import ConflictError, InvalidArgumentError, NotTextError
from echo_storage.making import WORD, can_make
from echo_storage.text.documents.formats import HEAD_BYTES, RTF, is_document_name, source_format_of
from echo_storage.text.line_numbers import running_numbers
from echo_storage.text.media import extension
from echo_storage.text.notebook_editing import is_notebook
from echo_storage.tools import insides, making
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import tool
from echo_storage.tools.parameters import FilePath
from echo_storage.tools.results import ToolResult
from echo_storage.tools.saving import save, writable_path, written
from echo_storage.tools.wording import Mention

CHANGED_BY_ANOTHER = "Someone else has also changed it since you read it."
_MAKES_DOCUMENTS = " Markdown makes a real .docx; CSV or Markdown tables an .xlsx."
_TABLES = (".tsv", ".tab", ".csv", ".xlsx")


@tool(
    (
        "Create a text file, or replace all of one.",
        Mention(" To change a part, use edit_file.", ("edit_file",)),
        _MAKES_DOCUMENTS if can_make(WORD) else "",
    ),
    needs="files",
    destructive=True,
)
def write_file(
    context: Context,
    path: FilePath,
    content: Annotated[str, "The text."],
    append: Annotated[bool, "Add it to the file's end."] = False,
) -> ToolResult:
    check_no_nul(content)
    if made := making.write_document(context, path, content, append=append):
        return made
    notes = numbering_notes(path, content)
    exists = context.files.exists(path)
    if exists:
        _check_keeps_its_format(context, path, content, append=append)
    elif extension(path) == ".ipynb" and not is_notebook(content):
        notes.append("It is not a notebook's JSON, so it will not open as one.")
    if append and (exists or not is_document_name(extension(path))):
        return _append(context, path, content, notes, is_new=not exists)
    return save(context, path, content, notes=[*notes, *making.plain_text_warnings(path)])


def check_no_nul(text: str) -> None:
    if "\0" in text:
        raise InvalidArgumentError("A text file cannot hold a NUL character. Leave it out.")


def numbering_notes(path: str, text: str) -> list[str]:
    """A warning for text that seems to have been copied from a page with its line numbers."""
    numbers = running_numbers(text)
    if numbers is None or len(numbers) < 2 or extension(path) in _TABLES:
        return []
    return ["Warning: each line starts with a line number, which is now in the file. If it was copied, remove it."]


def _append(context: Context, path: str, content: str, notes: list[str], *, is_new: bool) -> ToolResult:
    path_in_full = writable_path(context, path)
    seen_hash = None if is_new else context.state.last_seen_hash(path_in_full)
    try:
        info = insides.append(context.files, path, content, seen_hash)
    except ConflictError:
        info = insides.append(context.files, path, content, None)
        return written(context, "Appended to", info, [CHANGED_BY_ANOTHER, *notes])
    if is_new and info.size == len(content.encode()):
        context.state.note_seen(info.path, info.sha256, created=True)
        return written(context, "Created", info, notes)
    if seen_hash:
        context.state.note_changed(info.path, info.sha256)
    return written(context, "Appended to", info, notes)


def _check_keeps_its_format(context: Context, path: str, content: str, *, append: bool) -> None:
    """A notebook, an e-mail or RTF is shown as a rendering, which must not take the place of its source."""
    path = context.files.resolve(path)
    seen = context.state.seen(path)
    saw_only_rendering = seen is not None and seen.rendered and not seen.is_whole
    if not saw_only_rendering and extension(path) not in (".ipynb", ".rtf"):
        return
    with context.files.open(path) as stream:
        head = stream.read(HEAD_BYTES)
    kind = source_format_of(head, extension(path))
    if kind is RTF:
        fits = not append and source_format_of(content[:HEAD_BYTES].encode(errors="replace"), "") is RTF
    elif extension(path) == ".ipynb":
        fits = (not append and is_notebook(content)) or not is_notebook(context.files.read_text(path))
    else:
        fits = kind is None or not saw_only_rendering
    if not fits:
        raise NotTextError(
            f"{path} is shown as a rendering, and this text would destroy it. "
            "Edit a part of it, or read it with raw and write that form, or write a new file."
        )
