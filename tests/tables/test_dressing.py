"""A random clean table, dressed as people keep theirs, has the totals of the clean one."""

import csv
import io
from collections import Counter
from decimal import Decimal
from itertools import groupby
from typing import NamedTuple

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tables.reading import table, workbook


class Sale(NamedTuple):
    region: str
    product: str
    units: int
    amount: Decimal | None


class Language(NamedTuple):
    header: list[str]
    groups: list[str]
    titles: list[list[str]]
    subtotals: list[str]
    totals: list[str]
    notes: list[str]


LANGUAGES = [
    Language(
        ["地区", "产品", "数量", "金额"],
        ["明细", "", "数值", ""],
        [["2024年销售报表"], ["单位：元"], ["制表人：张三", "", "日期：2024-01-31"]],
        ["小计", "{} 汇总", "{}小计"],
        ["合计", "总　计"],
        ["注：含税", "以上数据未经审计，仅供参考"],
    ),
    Language(
        ["Region", "Product", "Units", "Amount"],
        ["Details", "", "Values", ""],
        [["Sales report"], ["2024"], ["Exported:", "2024-01-31"]],
        ["Subtotal", "{} Total"],
        ["Total", "Grand total:"],
        ["Source: the ledger", "These figures have not been audited yet"],
    ),
]
FORMATS = [
    lambda amount: amount,
    lambda amount: f"{amount:,.2f}",
    lambda amount: f"¥{amount:,.2f}",
    lambda amount: f"(${-amount:,.2f})" if amount < 0 else f"${amount:,.2f}",
    lambda amount: f"{amount:,.2f} €".translate(str.maketrans(",.", ".,")),
    lambda amount: f"{amount:,.2f}".replace(",", "\u00a0").replace(".", ","),
    lambda amount: f"{amount:,.2f}".replace(",", "'"),
    lambda amount: f"{amount:.2f}元".translate(str.maketrans("0123456789", "０１２３４５６７８９")),
]
AMOUNTS = st.integers(-500_000, 500_000_000).map(lambda cents: Decimal(cents) / 100)
SALES = st.lists(
    st.builds(
        Sale,
        st.sampled_from(["华东", "华北", "West", "NA"]),
        st.sampled_from(["甲", "乙", "Bolt, small", "A-7"]),
        st.integers(0, 3000),
        st.one_of(AMOUNTS, AMOUNTS, AMOUNTS, st.none()),
    ),
    min_size=1,
    max_size=14,
).filter(lambda sales: any(sale.amount is not None for sale in sales))


def dress(draw, sales, language, in_workbook):
    """The rows of the sheet, and its merged ranges."""
    write = draw(st.sampled_from(FORMATS))

    def maybe():
        return draw(st.booleans())

    def total(label, summed):
        return [label, "", sum(sale.units for sale in summed), write(sum(sale.amount or Decimal() for sale in summed))]

    rows = draw(st.lists(st.sampled_from([*language.titles, []]), max_size=4))
    merged = []
    header = [language.groups, language.header] if maybe() else [language.header]
    if len(header) == 2:
        merged += [f"A{len(rows) + 1}:B{len(rows) + 1}", f"C{len(rows) + 1}:D{len(rows) + 1}"]
    rows += header
    subtotal = draw(st.sampled_from([None, *language.subtotals]))
    for index, (region, group) in enumerate(groupby(sales, lambda sale: sale.region)):
        group = list(group)
        if index and maybe():
            rows += [[]] if maybe() else []
            rows += header if maybe() else []
        if in_workbook and len(group) > 1 and maybe():
            merged.append(f"A{len(rows) + 1}:A{len(rows) + len(group)}")
        for sale in group:
            amount = draw(st.sampled_from(["", "NA", "-"])) if sale.amount is None else write(sale.amount)
            rows.append([region, sale.product, sale.units, amount])
        if subtotal and (len(group) > 1 or maybe()):
            rows.append(total(subtotal.format(region), group))
    if maybe():
        rows += [[]] if maybe() else []
        rows.append(total(draw(st.sampled_from(language.totals)), sales))
    rows += draw(st.lists(st.sampled_from([[], *([note] for note in language.notes)]), max_size=3))
    return rows, merged


def by_region(sales):
    totals = Counter()
    for region, _, units, amount in sales:
        totals.update({(region, "rows"): 1, (region, "units"): units, (region, "amount"): amount or 0})
    return totals


@settings(max_examples=max(150, settings().max_examples), deadline=None)
@given(SALES, st.sampled_from(LANGUAGES), st.sampled_from([",", ";", "\t", "workbook"]), st.data())
def test_a_dressed_table_has_the_totals_of_the_clean_one(sales, language, saved_as, data):
    sales = sorted(sales, key=lambda sale: sale.region)
    rows, merged = dress(data.draw, sales, language, saved_as == "workbook")
    if saved_as == "workbook":
        read = table(workbook(rows, merged))
    else:
        csv.writer(text := io.StringIO(), delimiter=saved_as).writerows(rows)
        read = table(text.getvalue())
    assert by_region(zip(*(read[name] for name in language.header), strict=True)) == by_region(sales), rows
