"""What the model sees in place of a long output."""

from typing import NamedTuple

from echo_storage.spill.terminal import as_displayed, has_controls
from echo_storage.text.clipping import ELLIPSIS, first_bytes, last_bytes, size_of, well_formed

READER = "read_spill"
_TAIL_SHARE = 2 / 3  # Verdicts come at the end.
_CLEANED_CHARS = 500_000  # Of each end of an output. Cleaning takes far longer than saving.


class _Advice(NamedTuple):
    """How to get the rest: in full, and for a budget that is too small for that."""

    full: str
    brief: str


def fits(text: str, max_chars: int, max_bytes: int) -> bool:
    return len(text) <= max_chars and size_of(text) <= max_bytes


def preview(
    text: str, max_chars: int, max_bytes: int, *, ref: str | None, truncated: bool = False, reader: str | None = READER
) -> str:
    """The head and tail of `text` around a notice, within both limits.

    Without `ref`, nothing was kept. `reader` is the tool that the notice tells the model to call, if it has one.
    """
    advice = _advice(ref, truncated, reader)
    left_out = f"The middle of this output of {len(text):,} characters is left out"
    ends = text if len(text) <= 2 * _CLEANED_CHARS else f"{text[:_CLEANED_CHARS]}\n{ELLIPSIS}\n{text[-_CLEANED_CHARS:]}"
    if has_controls(ends):
        is_whole = ends is text
        text = as_displayed(ends)
        if is_whole:
            notice = f"[... Colours and redrawn lines are left out. {advice.full} ...]\n"
            if fits(notice + text, max_chars, max_bytes):
                return notice + well_formed(text)
    notice = f"\n[... {left_out}. {advice.full} ...]\n"
    if 2 * len(notice) > min(max_chars, max_bytes):
        notice = f"\n[... {advice.brief} ...]\n"
    free_chars = max(max_chars - len(notice), 0)
    free_bytes = max_bytes - size_of(notice)

    tail_chars = int(free_chars * _TAIL_SHARE)
    tail_start = max(len(text) - tail_chars, 0)
    tail = last_bytes(well_formed(text[tail_start:]), int(free_bytes * _TAIL_SHARE))

    head_chars = min(free_chars - tail_chars, len(text) - len(tail))
    head = first_bytes(well_formed(text[:head_chars]), free_bytes - size_of(tail))
    return head + notice + tail


def _advice(ref: str | None, truncated: bool, reader: str | None) -> _Advice:
    if ref is None:
        return _Advice("The rest was not kept", "the rest was not kept")
    if truncated:
        where = f'call {reader} with ref="{ref}"' if reader else f'it has ref="{ref}"'
        return _Advice(f"Only its start was kept, not the rest: {where}", f"start: {ref}")
    if reader:
        return _Advice(f'To page or search all of it, call {reader} with ref="{ref}"', f"{reader} {ref}")
    return _Advice(f'All of it is kept as ref="{ref}"', f"kept as {ref}")
