"""What a row's formulas say about whether it sums up other rows."""

import re
from collections.abc import Mapping

_REFERENCE = re.compile(r"(?<![A-Za-z!])\$?([A-Z]{1,3})\$?(\d+)(?![\d(])")
_AGGREGATE = re.compile(r"\b(?:SUM|SUBTOTAL|AGGREGATE|AVERAGE|SUMIFS?|SUMPRODUCT)\(")
_SUM_OF_RANGE = re.compile(r"=?(?:ROUND\()?(?:SUM\(|SUBTOTAL\(\d+[,;] ?)\W*([A-Z]+)\$?(\d+):\W*\1\$?(\d+)\]?\)")

Formulas = Mapping[str, str]  # Of one row, by the letters of their columns. Empty where only their presence is known.


def is_calculated_from_others(formulas: Formulas, row_number: int, *, is_surely_total: bool) -> bool:
    """A row of data may have formulas too: of its own cells, or of the one above, as a running balance has."""
    for letter, formula in formulas.items():
        references = list(_REFERENCE.finditer(formula.upper()))
        others = [found for found in references if int(found[2]) != row_number]
        in_own_column = [found for found in others if found[1] == letter]
        if len(in_own_column) > 1 or (in_own_column and _AGGREGATE.search(formula.upper())):
            return True
        if is_surely_total and (others or not references):
            return True
    return False


def first_row_summed(formulas: Formulas, row_number: int) -> int | None:
    """Where a formula such as `SUM(B2:B9)` starts, if it adds up its own column above it."""
    for letter, formula in formulas.items():
        found = _SUM_OF_RANGE.match(formula.upper().removeprefix("OF:"))
        if found and found[1] == letter and int(found[2]) < int(found[3]) < row_number:
            return int(found[2])
    return None
