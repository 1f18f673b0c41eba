"""The tools that build a long report in chunks."""

from typing import Annotated

from echo_storage.artifacts import Artifact
from echo_storage.spaces import FileCard
from echo_storage.spaces.cards import ARTIFACT, CardStream, Pin, gone, open_pinned
from echo_storage.text.clipping import inert_json
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import tool
from echo_storage.tools.results import ToolResult
from echo_storage.units import human_size

_Id = Annotated[str, "The id that artifact_create gave."]
_TAIL_BYTES = 200
_NOTE_BYTES = 60


@tool("Start a report that is too long for one call. Then append its parts, and finalize it.")
def artifact_create(
    box: Context,
    filename: Annotated[str, "The name that the user will see, such as 'report.md'."],
    title: Annotated[str, "A short title."] = "",
) -> ToolResult:
    draft, most = box.artifacts.create(box.session, filename, title=title), box.artifacts.max_chunk_chars
    size = f", at most {most} characters at a time" if most else ""
    return ToolResult(f"Created the draft {draft.id}. Append to it from sequence 0{size}.")


@tool("Add the next part of a report. Repeating a call is safe.")
def artifact_append(
    box: Context,
    artifact_id: _Id,
    sequence: Annotated[int, "0 for the first part, then 1, 2 and so on."],
    content: Annotated[str, "The text, joined to the part before exactly as it is."],
) -> ToolResult:
    return ToolResult(_describe(box.artifacts.append(box.session, artifact_id, content, sequence)))


@tool("Finish a report and give it to the user.")
def artifact_finalize(box: Context, artifact_id: _Id) -> ToolResult:
    report = box.artifacts.finalize(box.session, artifact_id)
    return ToolResult(
        f"The user can now download {report.filename} ({human_size(report.size)}).", cards=(_card(box, report),)
    )


@tool("See where a report stands, to go on after an interruption.", read_only=True)
def artifact_status(
    box: Context, artifact_id: Annotated[str | None, "Leave it out to list this chat's reports."] = None
) -> ToolResult:
    if artifact_id is None:
        return _listing(box)
    report = box.artifacts.get(box.session, artifact_id)
    if report.state == "final" or not report.size:
        return ToolResult(_describe(report))
    with box.artifacts.open(box.session, artifact_id) as stream:
        stream.seek(max(report.size - min(_TAIL_BYTES, box.budget // 16), 0))
        return ToolResult(
            f"{_describe(report)}\nIt ends with: {inert_json(stream.read(_TAIL_BYTES).decode(errors='ignore'))}"
        )


def open_card(box: Context, ref: str) -> CardStream:
    report = box.artifacts.get(box.session, Pin.parse(ref).target)
    if report.state != "final" or (card := _card(box, report)).ref != ref:
        raise gone()
    return open_pinned(card, [lambda: box.artifacts.open(box.session, report.id)])


def _card(box: Context, report: Artifact) -> FileCard:
    pin = Pin(ARTIFACT, report.size, report.sha256 or "", report.id)
    return FileCard(report.filename, f"artifact:{report.id}", pin, lambda ref: open_card(box, ref))


def _listing(box: Context) -> ToolResult:
    """Drafts first and the newest first, since those are what a model resumes."""
    reports = sorted(
        box.artifacts.list(box.session), key=lambda each: (each.state == "draft", each.created), reverse=True
    )
    rows, room = list[str](), box.budget - _NOTE_BYTES
    for row in map(_describe, reports):
        if (room := room - len(row.encode()) - 1) < 0 and rows:
            return ToolResult(
                "\n".join([*rows, f"[And {len(reports) - len(rows)} older ones: ask for one by its id.]"])
            )
        rows.append(row)
    return ToolResult("\n".join(rows) or "This chat has no artifacts.")


def _describe(report: Artifact) -> str:
    following = f", next sequence {report.next_sequence}" * (report.state == "draft")
    return f"{report.id}: {report.state}, {human_size(report.size)}{following}, {report.filename}"
