"""Reports for the file tools: finding one by the name that a model gives, and revising one that is finished."""

import contextlib
import posixpath
from collections.abc import Sequence

import attrs

from echo_storage.artifacts import Artifact
from echo_storage.artifacts.manifest import ID
from echo_storage.errors import AccessDeniedError, ConflictError, InvalidPathError, LimitError, StorageError, listed
from echo_storage.text.encodings import UTF8
from echo_storage.text.revising import Revision, TextEdit
from echo_storage.tools.context import Context
from echo_storage.tools.paths import REPORT_PREFIX
from echo_storage.tools.reports import artifact_finalize, name_of_text
from echo_storage.tools.results import ToolResult
from echo_storage.units import MB, human_size, limit


def report_at(context: Context, path: str, *, changes: bool = False) -> Artifact | None:
    """The report that a path stands for, as last revised. A file of that name always comes first."""
    if context.stores.artifacts is None:
        return None
    name = path.removeprefix(REPORT_PREFIX).strip()
    if not path.startswith(REPORT_PREFIX):
        if context.files.exists(path):
            return None
        folder, name = posixpath.split(context.files.resolve(path))
        if folder != posixpath.dirname(context.files.resolve(name)):
            return None
    if path.startswith(REPORT_PREFIX) and ID.fullmatch(name):
        return _latest(context, name)

    reports = [report for report in context.artifacts.list(context.session) if name in _names(report)]
    finished = [report for report in reports if report.state == "final"]
    ids = list(dict.fromkeys(context.state.latest_revision(report.id) for report in finished or reports))
    if len(ids) > 1 and changes:
        choices = listed([REPORT_PREFIX + each for each in ids])
        raise InvalidPathError(f"Several reports are called {name}. Give one of these, the newest last: {choices}")
    return _latest(context, ids[-1]) if ids else None


def revise(context: Context, report: Artifact, edits: Sequence[TextEdit]) -> tuple[ToolResult, Revision]:
    """Deliver the edited text as a new report. The old one stays, since the user has its card."""
    name = REPORT_PREFIX + report.id
    if artifact_finalize.name not in context.offered:
        raise AccessDeniedError(f"{name} is a report, and this chat cannot deliver one.")
    if report.state != "final":
        raise ConflictError(f"{name} is still a draft. Finalize it, and then edit it.")
    store = context.artifacts
    max_bytes = limit(context.files.layout.config.artifacts.max_artifact_mb, MB)

    def check_size(size: int) -> None:
        if size > max_bytes:
            raise LimitError(f"{name} would be over {human_size(max_bytes)}, the limit for a report.")

    with store.open(context.session, report.id) as stream:
        revision = Revision(stream.read(), UTF8, name, check_size)
    revision.apply(edits)
    text = revision.data.decode()
    chunk_chars = store.max_chunk_chars or len(text) + 1
    draft = store.create(context.session, report.filename, title=report.title)
    try:
        for start in range(0, len(text), chunk_chars):
            store.append(context.session, draft.id, text[start : start + chunk_chars])
        result = artifact_finalize.run(context, draft.id)
    except StorageError:
        with contextlib.suppress(StorageError):
            store.delete(context.session, draft.id)
        raise
    context.state.note_revised(report.id, draft.id)
    return attrs.evolve(result, text=f"Revised the report. {result.text}"), revision


def _names(report: Artifact) -> set[str]:
    return {report.id, report.filename, name_of_text(report.filename)}


def _latest(context: Context, report_id: str) -> Artifact:
    return context.artifacts.get(context.session, context.state.latest_revision(report_id))
