"""What a ranked search finds."""

from collections.abc import Mapping

import attrs

from echo_storage.display import Lines, Shown, Table
from echo_storage.text.search import left_out


@attrs.frozen
class SearchHit:
    """A passage that a ranked search found.

    Attributes:
        path: The file, such as `/OrgDocs/handbook.docx`.
        section: The title of the sheet, page, slide or nearest heading that the passage is under, or None.
        first_line: The line that it starts on, counted from 1 as `read_page` counts.
        last_line: The line that it ends on.
        text: The passage as `read_page` shows it, of up to 750 bytes. It may be a part of a long line.
        score: How well it matches, above 0 and at most 1. Scores compare only within one search.
    """

    path: str
    section: str | None
    first_line: int
    last_line: int
    text: str
    score: float


class Hits(list[SearchHit], Shown):
    """The passages that a search found, the best first.

    Attributes:
        skipped: By path, why something could not be searched.
    """

    skipped: Mapping[str, str]

    def _table(self) -> Table:
        rows = ((each.path, each.section or "", each.first_line, Lines(each.text)) for each in self)
        return Table(("Path", "Section", "Line", "Text"), rows, left_out(False, self.skipped))
