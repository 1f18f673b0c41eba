"""Storing a whole file for the model, with care for what it replaces."""

from collections.abc import Iterable, Sequence

from echo_storage.errors import StorageError, conflict
from echo_storage.spaces import FileInfo
from echo_storage.tools import insides
from echo_storage.tools.context import Context
from echo_storage.tools.results import ToolResult
from echo_storage.tools.state import Seen
from echo_storage.tools.wording import Mention, worded
from echo_storage.units import human_size

_WAY_BACK = Mention(
    "If that was a mistake, call revert_file to get it back.",
    ("revert_file",),
    otherwise="If that was a mistake, tell the user: the old version can be brought back from the file's history.",
)


def save(
    context: Context, path: str, content: str | bytes | Iterable[bytes], *, notes: Sequence[str] = ()
) -> ToolResult:
    """Create or replace a file. It is a conflict if the file has changed since the model saw it."""
    path_in_full = writable_path(context, path)
    is_new = not context.files.exists(path)
    seen = None if is_new else context.state.seen(path_in_full)
    is_known = seen is not None and (seen.is_whole or seen.sha256 == context.state.made_hash(path_in_full))
    if not is_new and not is_known:
        notes = [*_check_unread(context, path_in_full, seen), *notes]
    info = context.files.write(path, content, overwrite=not is_new, if_sha256=seen.sha256 if seen else None)
    context.state.note_seen(info.path, info.sha256, created=is_new)
    return written(context, "Created" if is_new else "Replaced", info, notes)


def writable_path(context: Context, path: str) -> str:
    """The full path of a file that may be given new content."""
    insides.check_not_read_only(context.files, path)
    return context.files.resolve(path)


def written(context: Context, verb: str, info: FileInfo, notes: Sequence[str] = ()) -> ToolResult:
    """The result of a write, with a card for exactly what it wrote."""
    text = " ".join([f"{verb} {info.path} ({human_size(info.size)}).", *notes])
    return ToolResult(text, cards=(context.files.download(info),))


def _check_unread(context: Context, path: str, seen: Seen | None) -> list[str]:
    """Refuse to overwrite what the model does not know, or give the warning for having done so."""
    old = context.files.stat(path)
    if old.kind != "file" or not old.size:
        return []
    extent = human_size(old.size)
    try:
        lines = context.files.read_page(path, limit=1).total_lines
        extent = f"{lines:,} {'line' if lines == 1 else 'lines'} ({extent})"
    except StorageError:
        pass  # It is no text, so its size is all that can be said.
    if seen and seen.lines_read:
        known = f"of which you had read {seen.lines_read:,}"
    else:
        known = "which you had not read whole" if seen else "which you had not read"
    if context.require_read:
        raise conflict([path], f"has {extent}, {known}. Read all of it first, or change only a part.")
    return [f"It replaced {extent}, {known}.", worded(_WAY_BACK, context.offered)]
