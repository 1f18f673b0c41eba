"""The tool that changes parts of a file."""

from collections.abc import Sequence
from typing import Annotated

import attrs

from echo_storage.errors import ConflictError, InvalidArgumentError, NotTextError
from echo_storage.text.clipping import size_of
from echo_storage.text.revising import Revision, TextEdit
from echo_storage.tools import insides, revising_reports
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import tool
from echo_storage.tools.parameters import Encoding, FilePath
from echo_storage.tools.results import ToolResult
from echo_storage.tools.saving import writable_path, written
from echo_storage.tools.values import UNLISTED
from echo_storage.tools.writing import CHANGED_BY_ANOTHER, check_no_nul, numbering_notes

_MAX_EDITS = 100
_LINES_SHOWN = 40
_MORE_LINES = "[More lines changed.]"


@attrs.frozen
class _Edit:
    old_string: Annotated[str, ""]
    new_string: Annotated[str, ""]
    replace_all: Annotated[bool, "", UNLISTED] = False


@tool("Replace exact text in a file. The rest stays as it is.", needs="files", destructive=True)
def edit_file(
    context: Context,
    path: FilePath,
    old_string: Annotated[str, "The exact text, without line numbers. It must occur once."],
    new_string: Annotated[str, "What replaces it."],
    replace_all: Annotated[bool, "Replace every occurrence."] = False,
    more_edits: Annotated[Sequence[_Edit], "Made in order after it: all, or none."] = (),
    encoding: Encoding = None,
) -> ToolResult:
    edits = [TextEdit(old_string, new_string, replace_all)]
    edits += [TextEdit(each.old_string, each.new_string, each.replace_all) for each in more_edits]
    _check(edits)
    if report := revising_reports.report_at(context, path, changes=True):
        result, revision = revising_reports.revise(context, report, edits)
    else:
        result, revision = _edit(context, path, edits, encoding)

    places = "replacement" if revision.count == 1 else "replacements"
    sentences = [result.text, f"{revision.count:,} {places}.", *revision.assumed]
    for edit in edits:
        if not numbering_notes(path, edit.old) and (warning := numbering_notes(path, edit.new)):
            sentences += warning
            break
    if revision.is_notebook:
        sentences.append("In its JSON:")
    return attrs.evolve(result, text=_with_changed_lines(" ".join(sentences), revision, context.budget))


def _check(edits: list[TextEdit]) -> None:
    if len(edits) > _MAX_EDITS:
        raise InvalidArgumentError(f"One call makes at most {_MAX_EDITS} edits. Make the rest in another.")
    for edit in edits:
        check_no_nul(edit.new)
    if all(edit.old and edit.old.replace("\r\n", "\n") == edit.new.replace("\r\n", "\n") for edit in edits):
        raise InvalidArgumentError("old_string and new_string are the same, apart from line ends, which a file keeps.")


def _edit(context: Context, path: str, edits: list[TextEdit], encoding: str | None) -> tuple[ToolResult, Revision]:
    path_in_full = writable_path(context, path)
    seen = context.state.seen(path_in_full)
    if seen and seen.sha256 == context.state.made_hash(path_in_full):
        raise NotTextError(f"{path_in_full} is a document that you made. To change it, write all of its text again.")

    def change(revision: Revision) -> None:
        revision.apply(edits, saw_source=seen is not None and not seen.rendered)

    try:
        info, revision = insides.revise(context.files, path, change, encoding, seen.sha256 if seen else None)
    except ConflictError:
        # The edit is still right. But the model has not seen the other change, so it may not overwrite it.
        info, revision = insides.revise(context.files, path, change, encoding, None)
        return written(context, "Edited", info, [CHANGED_BY_ANOTHER]), revision
    context.state.note_changed(info.path, info.sha256)
    return written(context, "Edited", info), revision


def _with_changed_lines(summary: str, revision: Revision, budget: int) -> str:
    rows = [summary]
    room = budget - size_of(summary) - len(_MORE_LINES) - 1
    for number, line in revision.changed_lines():
        row = f"{number}\t{line}"
        room -= size_of(row) + 1
        if room < 0 or len(rows) > _LINES_SHOWN:
            return "\n".join([*rows, _MORE_LINES])
        rows.append(row)
    if not revision.has_every_place:
        rows.append(_MORE_LINES)
    return "\n".join(rows)
