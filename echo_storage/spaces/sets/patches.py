"""A set's changes, as people read them."""

import contextlib
import io
from collections.abc import Iterator, Mapping

from echo_storage.errors import LimitError, MissingExtraError, NotFoundError, NotTextError
from echo_storage.spaces.sets.contents import Contents
from echo_storage.spaces.sets.spans import Span
from echo_storage.spaces.sets.spellings import Wanted
from echo_storage.spaces.space import Space
from echo_storage.spaces.states import State, is_file, is_folder
from echo_storage.spaces.viewing import text_of
from echo_storage.text.diffing import MAX_PATCH_BYTES, Change, Content, compare, describe_file, status_of, summary_note
from echo_storage.text.documents import format_of
from echo_storage.text.media import extension


def describe(changed: Wanted, spaces: Mapping[str, Space], contents: Contents) -> Iterator[Change]:
    """Files only. Where another writer came between the set's steps, each run of steps has its own patch."""
    for slot, spans in changed.items():
        spans = [span for span in spans if span.changes_a_file]
        if not spans:
            continue
        space = spaces[slot.address]
        exists = _is_entry(spans[-1].after)
        status = status_of(existed=_is_entry(spans[0].before) or not exists, exists=exists)
        patch = "".join(_patch(space, slot.key, span, contents) for span in spans)
        yield Change(space.files.show(slot.key), status, patch)


def _is_entry(state: State | None) -> bool:
    return state is not None and not is_folder(state)


def _patch(space: Space, key: str, span: Span, contents: Contents) -> str:
    summary = summary_note(_summary(span.before), _summary(span.after))
    if any(_is_entry(state) and not is_file(state) for state in span):
        return summary
    before, after = span
    if before and after and before.sha256 == after.sha256:
        return f"Mode {before.mode:o} became {after.mode:o}.\n"
    try:
        old, new = (_content(space, key, state, contents) for state in span)
    except NotFoundError:
        return summary + "The content is no longer kept.\n"
    except (NotTextError, LimitError, MissingExtraError):
        return summary
    if any(side and side.size > MAX_PATCH_BYTES for side in (old, new)):
        return summary
    return compare(space.files.show(key).removeprefix("/"), old, new, space.config.text.encodings).patch


def _content(space: Space, key: str, state: State | None, contents: Contents) -> Content | None:
    """A text file's bytes, or a document's text. Of either, only as much as shows that it is too long."""
    if state is None or not is_file(state):
        return None
    with contextlib.ExitStack() as stack:
        stream = stack.enter_context(contents.open(space, key, state))
        if format_of(stream, extension(key)):
            text = stack.enter_context(text_of(space, stream, key, None, state.sha256, live=False))
            stream = io.BytesIO()
            for block in text.blocks():
                stream.write(block)
                if stream.tell() > MAX_PATCH_BYTES:
                    break
        stream.seek(0)
        data = stream.read(MAX_PATCH_BYTES + 1)
    return Content(len(data), lambda: data)


def _summary(state: State | None) -> str:
    if state is None or is_file(state):
        return describe_file(state.size if state else None)
    return {"folder": "a folder", "link": "a link"}.get(state.kind, "a special file")
