"""Matches as rows of a result, with the lines around them."""

import itertools
from collections.abc import Callable, Iterator, Sequence

from echo_storage.text.clipping import size_of
from echo_storage.text.search import Match


def match_rows(
    matches: Sequence[Match],
    matching_line: Callable[[Match], str],
    line_beside: Callable[[Match, int, str], str],
    budget: int,
    too_long: str,
) -> Iterator[str]:
    """One row for each match, with the lines around it that the rows beside it do not show, as far as they fit."""
    last_shown = 0  # The last line of this file that an earlier row shows.
    for match, following in itertools.zip_longest(matches, matches[1:]):
        same_file_follows = following is not None and following.path == match.path
        before = [
            line_beside(match, number, text)
            for number, text in enumerate(match.before, match.line - len(match.before))
            if number > last_shown
        ]
        after = [
            line_beside(match, number, text)
            for number, text in enumerate(match.after, match.line + 1)
            if not same_file_follows or number < following.line
        ]
        matching = matching_line(match)
        row = "\n".join([*before, matching, *after])
        if row == matching or size_of(row) <= budget // 2:
            yield row
            last_shown = match.line + len(after)
        else:
            yield f"{matching}\n{too_long}"
            last_shown = match.line
        if not same_file_follows:
            last_shown = 0
