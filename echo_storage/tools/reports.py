"""The tools that build a long report in chunks."""

import posixpath
from typing import Annotated

from echo_storage.artifacts import Artifact
from echo_storage.artifacts.manifest import is_document, twin_id
from echo_storage.making import WORD, WORKBOOK, can_make
from echo_storage.spaces import FileCard
from echo_storage.spaces.cards import ARTIFACT, CardStream, Pin, gone, open_pinned
from echo_storage.text.clipping import inert_json, size_of
from echo_storage.tools import making
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import tool
from echo_storage.tools.paths import REPORT_PREFIX
from echo_storage.tools.results import ToolResult
from echo_storage.tools.wording import Mention, Wording
from echo_storage.units import human_size

_TAIL_BYTES = 200
_FOOTER_BYTES = 60
_SOURCE_EXTENSIONS = {WORD: ".md", WORKBOOK: ".txt"}

_ID_DESCRIPTION = Mention("The id that artifact_create gave.", ("artifact_create",), otherwise="The report's id.")
_ArtifactId = Annotated[str, _ID_DESCRIPTION]

_PROMPT: dict[str, Wording] = {
    "en": (
        Mention(
            "Build a long report with artifact_create, artifact_append for each part in order, then artifact_finalize.",
            ("artifact_append", "artifact_finalize"),
            otherwise="Start a long report with artifact_create.",
        ),
        Mention(" After an interruption, artifact_status says where to go on.", ("artifact_status",)),
    ),
    "zh": (
        Mention(
            "撰写长报告时，先调用 artifact_create，再按顺序用 artifact_append 追加各部分，最后调用 artifact_finalize。",
            ("artifact_append", "artifact_finalize"),
            otherwise="撰写长报告时，先调用 artifact_create。",
        ),
        Mention("中断后可用 artifact_status 查看从哪里继续。", ("artifact_status",)),
    ),
}


@tool(
    "Start a report that is too long for one call. Then append its parts, and finalize it.",
    needs="artifacts",
    prompt=_PROMPT,
)
def artifact_create(
    context: Context,
    filename: Annotated[str, "The name that the user will see, such as 'report.md'."],
    title: Annotated[str, "A short title."] = "",
) -> ToolResult:
    draft = context.artifacts.create(context.session, filename, title=title)
    text = f"Created the draft {draft.id}. Append to it from sequence 0"
    if max_chars := context.artifacts.max_chunk_chars:
        text += f", at most {max_chars} characters at a time"
    return ToolResult(text + ".")


@tool("Add the next part of a report. Repeating a call is safe.", needs="artifacts")
def artifact_append(
    context: Context,
    artifact_id: _ArtifactId,
    sequence: Annotated[int, "0 for the first part, then 1, 2 and so on."],
    content: Annotated[str, "The text, joined to the part before exactly as it is."],
) -> ToolResult:
    report = context.artifacts.append(context.session, artifact_id, content, sequence)
    return ToolResult(_describe(report))


@tool("Finish a report and give it to the user.", needs="artifacts")
def artifact_finalize(context: Context, artifact_id: _ArtifactId) -> ToolResult:
    report = context.artifacts.finalize(context.session, artifact_id)
    document, warnings = making.report_document(context, report)
    cards = (_card(context, report), _card(context, document)) if document else (_card(context, report),)
    text = " ".join([f"The user can now download {cards[-1].name} ({human_size(cards[-1].size)}).", *warnings])
    if not context.offered.isdisjoint({"read_file", "edit_file"}):
        text += f" To read or edit it, its path is {REPORT_PREFIX}{report.id}."
    return ToolResult(text, cards=cards)


@tool("See where a report stands, to go on after an interruption.", needs="artifacts", read_only=True)
def artifact_status(
    context: Context, artifact_id: Annotated[str | None, "Leave it out to list this chat's reports."] = None
) -> ToolResult:
    if artifact_id is None:
        return ToolResult(_listing(context))
    report = context.artifacts.get(context.session, artifact_id)
    if report.state == "final" or not report.size:
        return ToolResult(_describe(report))
    return ToolResult(f"{_describe(report)}\nIt ends with: {inert_json(_tail(context, report))}")


def open_card(context: Context, ref: str) -> CardStream:
    report = context.artifacts.get(context.session, Pin.parse(ref).target)
    if report.state != "final":
        raise gone()
    card = _card(context, report)
    if card.ref != ref:
        raise gone()
    return open_pinned(card, [lambda: context.artifacts.open(context.session, report.id)])


def _card(context: Context, report: Artifact) -> FileCard:
    pin = Pin(ARTIFACT, report.size, report.sha256 or "", report.id)
    if is_document(report):
        name = report.filename
        path = REPORT_PREFIX + twin_id(report.id)
    else:
        name = name_of_text(report.filename)
        path = REPORT_PREFIX + report.id
    return FileCard(name, path, pin, lambda ref: open_card(context, ref))


def name_of_text(filename: str) -> str:
    """The source of `report.docx` would not open in Word, so it goes by a name of its own."""
    stem, extension = posixpath.splitext(filename)
    return stem + _SOURCE_EXTENSIONS[extension.lower()] if can_make(extension.lower()) else filename


def _tail(context: Context, report: Artifact) -> str:
    tail_bytes = min(_TAIL_BYTES, context.budget // 16)  # It grows when it is escaped.
    with context.artifacts.open(context.session, report.id) as stream:
        stream.seek(max(report.size - tail_bytes, 0))
        return stream.read(_TAIL_BYTES).decode(errors="ignore")


def _listing(context: Context) -> str:
    """Drafts first and the newest first, since those are what a model resumes."""
    reports = context.artifacts.list(context.session)
    if not reports:
        return "This chat has no artifacts."
    room = context.budget - _FOOTER_BYTES
    rows: list[str] = []
    for report in sorted(reports, key=lambda report: (report.state == "draft", report.created), reverse=True):
        row = _describe(report)
        room -= size_of(row) + 1
        if rows and room < 0:
            rows.append(f"[And {len(reports) - len(rows)} older ones: ask for one by its id.]")
            break
        rows.append(row)
    return "\n".join(rows)


def _describe(report: Artifact) -> str:
    facts = [report.state, human_size(report.size)]
    if report.state == "draft":
        facts.append(f"next sequence {report.next_sequence}")
    return f"{report.id}: {', '.join(facts)}, {report.filename}"
