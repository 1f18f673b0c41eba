"""The wording that all notes share."""

from collections.abc import Iterable, Sequence

WARNING = "Warning: "  # Starts a note that may mean that a total is not what was wanted.
_MOST_NAMED = 8
_MOST_QUOTED = 60


def warning(text: str) -> str:
    return WARNING + text


def warnings_first(notes: Iterable[str]) -> list[str]:
    return sorted(dict.fromkeys(notes), key=lambda note: not note.startswith(WARNING))


def about(table: str, note: str) -> str:
    """A note that says which table it is about."""
    if note.startswith(WARNING):
        return warning(f"Table {table}: {note.removeprefix(WARNING)}")
    return f"Table {table}: {note}"


def some(items: Sequence[str], count: int | None = None) -> str:
    """The first few of `count` items."""
    shown = items[:_MOST_NAMED]
    more = (len(items) if count is None else count) - len(shown)
    return f"{', '.join(shown)} and {more:,} more" if more else ", ".join(shown)


def rows_named(numbers: Iterable[int]) -> str:
    """Such as `row 3` or `rows 3-5, 9`, for numbers in order."""
    runs: list[range] = []
    for number in numbers:
        if runs and runs[-1].stop == number:
            runs[-1] = range(runs[-1].start, number + 1)
        else:
            runs.append(range(number, number + 1))
    word = "row" if sum(map(len, runs)) == 1 else "rows"
    return f"{word} " + some([f"{run.start}-{run.stop - 1}" if len(run) > 1 else str(run.start) for run in runs])


def quote(text: str) -> str:
    """A cell's text, short and on one line."""
    return repr(text if len(text) <= _MOST_QUOTED else text[:_MOST_QUOTED] + "…")


def identifier(name: str) -> str:
    """A name as SQL needs it."""
    return '"' + name.replace('"', '""') + '"'
