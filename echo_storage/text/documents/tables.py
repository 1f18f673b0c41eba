"""A table as text: one line a row, with tabs between the cells."""

from collections.abc import Sequence

_SPELLED = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": None})


def row(cells: Sequence[str]) -> str:
    line = "\t".join(cells)
    if "\n" in line or "\r" in line or line.count("\t") >= len(cells):
        line = "\t".join(map(inline, cells))
    return line.rstrip("\t")


def inline(text: str) -> str:
    return text.translate(_SPELLED)
