"""A column's amounts, for checking a total against."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import accumulate, compress
from typing import Literal

from echo_storage.tables import vocabulary
from echo_storage.tables.column import RawColumn
from echo_storage.tables.sheet import text_of

_MAX_ROUNDINGS = 20  # They mostly cancel out.
_NOISE = Decimal("1e-13")  # Relative, in the sums that a spreadsheet saves.

Verdict = Literal["agrees", "roughly", "disagrees"]


class Measure:
    """A column of numbers, with running sums over the rows that are data."""

    def __init__(self, raw: RawColumn, amounts: Sequence[Decimal | None], is_data: Sequence[bool]) -> None:
        self.raw = raw
        self.amounts = amounts
        self._is_data = is_data
        counted = (amount if amount and data else Decimal() for amount, data in zip(amounts, is_data, strict=True))
        self._running = [Decimal(), *accumulate(counted)]

    def sum(self, rows: range) -> Decimal:
        return self._running[rows.stop] - self._running[rows.start]

    def data(self, rows: range) -> list[Decimal]:
        chosen = slice(rows.start, rows.stop)
        return [amount for amount in compress(self.amounts[chosen], self._is_data[chosen]) if amount is not None]

    def compare(self, row: int, rows: range, extra: Sequence[int]) -> Verdict:
        """How the amount in `row` compares with the sum of `rows` and of the `extra` ones."""
        stated = self.amounts[row]
        assert stated is not None
        computed = self.sum(rows) + sum(self.amounts[other] or 0 for other in extra)
        difference = abs(stated - computed)
        if difference <= abs(stated) * _NOISE:
            return "agrees"
        # A sheet saved as text has each amount rounded as it was shown, and so is the total.
        places = -int(stated.as_tuple().exponent)
        half_place = Decimal("0.5").scaleb(-max(places, 2))
        if difference > _MAX_ROUNDINGS * half_place:
            return "disagrees"
        roundings = sum(amount != amount.to_integral_value() for amount in self.data(rows))
        return "roughly" if roundings > 2 and difference < roundings * half_place else "disagrees"

    def has_ratio(self, row: int) -> bool:
        return vocabulary.names_ratio(self.raw.name) or text_of(self.raw.cells[row]).endswith("%")

    def is_no_sum(self, row: int, rows: range) -> bool:
        """Whether a total row has a rate or an average here."""
        stated = self.amounts[row]
        if self.has_ratio(row):
            return True
        data = self.data(rows)
        return stated is not None and len(data) > 1 and min(data) <= stated <= max(data)

    def is_statistic(self, row: int, rows: range, statistic: vocabulary.Statistic) -> bool:
        data = self.data(rows)
        stated = self.amounts[row]
        if len(data) < 2 or stated is None:
            return False
        if statistic == "mean":
            last_place = Decimal(1).scaleb(int(stated.as_tuple().exponent))
            return abs(sum(data, Decimal()) / len(data) - stated) <= max(last_place / 2, abs(stated) * _NOISE)
        return stated == {"max": max(data), "min": min(data), "count": len(data)}[statistic]
