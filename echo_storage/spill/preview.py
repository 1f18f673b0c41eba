"""What the model sees in place of a long output."""

from echo_storage.text.clipping import first_bytes, last_bytes, size_of, well_formed

_TAIL_SHARE = 2 / 3  # Verdicts come at the end.


def fits(text: str, max_chars: int, max_bytes: int) -> bool:
    return len(text) <= max_chars and size_of(text) <= max_bytes


def preview(text: str, max_chars: int, max_bytes: int, *, ref: str | None, truncated: bool = False) -> str:
    """The head and tail of `text` around a notice, within both limits. Without `ref`, nothing was kept."""
    if ref is None:
        long, short = "The rest was not kept", "the rest was not kept"
    elif truncated:
        long, short = f'Only its start was kept, not the rest: call read_spill with ref="{ref}"', f"start: {ref}"
    else:
        long, short = f'To page or search all of it, call read_spill with ref="{ref}"', f"read_spill {ref}"
    notice = f"\n[... The middle of this output of {len(text):,} characters is left out. {long} ...]\n"
    if 2 * len(notice) > min(max_chars, max_bytes):
        notice = f"\n[... {short} ...]\n"
    chars, room = max(max_chars - len(notice), 0), max_bytes - len(notice)
    tail_chars = int(chars * _TAIL_SHARE)
    tail = last_bytes(well_formed(text[max(len(text) - tail_chars, 0) :]), int(room * _TAIL_SHARE))
    head = first_bytes(well_formed(text[: min(chars - tail_chars, len(text) - len(tail))]), room - size_of(tail))
    return head + notice + tail
