"""The words by which people mark totals, notes and missing values, and name their columns."""

import re
import unicodedata
from typing import Literal

from echo_storage.tables.sheet import Cell

Statistic = Literal["mean", "max", "min", "count"]

CHINESE_OR_JAPANESE = "\u3040-\u30ff\u3400-\u9fff"
_SPACE_IN_WORD = re.compile(f"(?<=[{CHINESE_OR_JAPANESE}]) (?=[{CHINESE_OR_JAPANESE}])")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u202a\u202c\u2060\ufeff"))

_MISSING = re.compile(r"[¥$€£]? ?[-‐–—−_/\\.?]*|n[./]?a\.?|<na>|nan|nat|null|\\n|none|nil|无|無|空|暂无|不适用")
_PLACEHOLDER = re.compile(r"tb[adc]|pending|unknown|missing|absent|free|见.*|待.{1,3}|[未缺不].{0,3}|请假|免费|保密")
_FAILED = re.compile(r"#[A-Z/0_]+[!?]|#N/A|#{3,}|Err:\d+|=.+", re.DOTALL)

_EASTERN_TOTALS = (
    *("合计", "小计", "总计", "共计", "累计", "总和", "总额", "总数", "汇总", "求和", "总金额", "总共", "一共"),
    *("合計", "小計", "總計", "総計", "共計", "累計", "總和", "總額", "集計", "합계", "소계", "총계"),
)
_WESTERN_TOTALS = (
    *("total", "totals", "subtotal", "subtotals", "sum", "overall", "totale", "totali", "totaal", "subtotaal"),
    *("totalt", "totaux", "summe", "gesamt", "insgesamt", "gesamtsumme", "zwischensumme", "gesamtergebnis", "summa"),
    *("ergebnis", "somme", "suma", "soma", "razem", "celkem", "toplam", "итого", "итог", "всего", "tổng"),
)
_CARRIED = ("过次页", "转次页", "承前页", "過次頁", "承前頁", "carried forward", "brought forward", "übertrag")
TOTAL_STEMS = (*_EASTERN_TOTALS, "计", "計", "共", *_WESTERN_TOTALS, *_CARRIED)
_EASTERN = "|".join(_EASTERN_TOTALS)
_WESTERN = "|".join(_WESTERN_TOTALS)
_ONLY_TOTAL = re.compile(
    rf"(?:(?:本页|本月|本年|本期|全年|全部|总|金额)?(?:{_EASTERN}|计|計)(?:金额|数)?"
    rf"|(?:balance |total )?(?:{'|'.join(_CARRIED)})"
    rf"|(?:(?:grand|sub|sous|page|net|общий)[- ]?)?(?:{_WESTERN})(?: g[eé]n[eé]ral| geral| amount)?)(?: ?\(.*\))?"
)
_WITH_TOTAL = re.compile(
    rf"^(?:{_EASTERN})|(?:{_EASTERN})(?: ?\(.*\))?$|^(?:{_WESTERN})\b|\b(?:{_WESTERN})$|subtotal|^共 ?\d"
)
_ENDS_IN_TOTAL = re.compile(rf"(?:{_EASTERN})(?: ?\(.*\))?$")
_SUBTOTAL = re.compile(rf"小计|小計|소계|本页|本月|sub|sous|zwischen|page|{'|'.join(_CARRIED)}")
_WHOLE = re.compile(
    r"[总總](?:.{0,3}[额額价價量数數]|收入|支出|费用|成本)?|全(?:部|体|国|省|市|年|公司)|all(?: \w+)?|σ|∑"
)
_REMARK = re.compile(r"备注|備註|備考|附言|notes?|remarks?|comments?|memo")
_CURRENCY = re.compile(r".{0,2}(?:币种|币别|货币|幣別|通貨)|currency(?:[ _]code)?|ccy|währung|devise")
_STATISTICS: dict[str, Statistic] = {
    **dict.fromkeys(("average", "avg", "mean", "平均", "平均值", "平均数", "平均分", "均值", "mittelwert"), "mean"),
    **dict.fromkeys(("maximum", "最大值", "最高分"), "max"),
    **dict.fromkeys(("minimum", "最小值", "最低分"), "min"),
    **dict.fromkeys(("count", "计数", "记录数"), "count"),
}
STATISTIC_STEMS = tuple(_STATISTICS)
PART_STEMS = ("其中", "of which", "thereof", "davon")
_SUMMARY = re.compile(r"汇总|统计|summary|totals? by|recap")

_NOTE = re.compile(
    r"(?:(?:[备附]?注|注[意释]|[備附]?註|说明|(?:数据|资料)?来源|单位|(?:制表|填表|填报|审核|复核|审批|编制|负责|经办|打印|导出)"
    r"(?:人|单位|部门|日期|时间)?|notes?|remarks?|sources?|units?|quelle|hinweis) ?\d* ?:"
    r"|(?:prepared|printed|exported|generated|approved|checked)(?: by| on| at|:)"
    r"|[#*※]+ |※|```|第 ?\d+ ?页|page \d|续表|\(?continued|以下空白).*",
    re.DOTALL,
)
_MEASURE = re.compile(
    r"[额額价價费費量]|收入|支出|成本|利润|工资|奖金|预算|[人件次个]数|amount|price|cost|sales|revenue|salary|budget"
    r"|profit|qty|quantity|total|value|balance|\bfees?\b|\bper\b|betrag|umsatz|montant"
)
_KEY = re.compile(
    r"\D*(?:[号號码碼]|年份|年度|月份|季度|邮编|电话|手机|身份证|工号|批次)|[年月周#]"
    r"|(?:\D*[ _.-])?(?:id|no\.?|nr\.?|code|sku|zip|postcode|phone|year|month|quarter|week|size|room|rank)"
    r"|(?:order|invoice|account|phone|serial|part)[ _]?(?:number|#|id|no)|\D*[^a-z]id"
)
_DATE = re.compile(r"日期|日付|生日|^时间$|(?<![a-z])(?:date|datum|fecha|dob)(?![a-z])|^day$")
_DURATION = re.compile(r"时长|工时|用时|耗时|duration|hours|elapsed|dauer")
_RATIO = re.compile(r"[率比均%]|单价|余额|结存|rate|ratio|share|margin|percent|price|average|avg|mean|balance|\bper\b")


def tidy(text: str) -> str:
    """Text on one line, without the spaces that spread out a Chinese word."""
    return _SPACE_IN_WORD.sub("", " ".join(text.translate(_INVISIBLE).split()))


def plain(text: str) -> str:
    """Text as it is compared: tidy, in lower case and without full-width forms."""
    return tidy(unicodedata.normalize("NFKC", text)).lower()


def is_missing(text: str) -> bool:
    """Whether a cell says that there is no value, as `NA` and `-` do."""
    return len(text) < 12 and _MISSING.fullmatch(plain(text)) is not None


def is_failed(text: str) -> bool:
    """Whether a cell is a spreadsheet's error, or a formula that was never calculated."""
    return _FAILED.fullmatch(text) is not None


def is_word(cell: Cell) -> bool:
    """Whether a cell has text that could name a column, and does not merely stand in for a value."""
    return isinstance(cell, str) and not (is_missing(cell) or is_failed(cell) or _PLACEHOLDER.fullmatch(plain(cell)))


def is_only_total(text: str) -> bool:
    """Such as `合 计：` or `Grand Total`, which can mean nothing else."""
    return _ONLY_TOTAL.fullmatch(_label(text)) is not None


def mentions_total(text: str) -> bool:
    """Such as `华东小计` or `East Total`, but also a company named `Total Energies`."""
    return is_only_total(text) or _WITH_TOTAL.search(_label(text)) is not None


def ends_in_eastern_total(text: str) -> bool:
    """Such as `华东合计`, and unlike `汇总表打印`."""
    return _ENDS_IN_TOTAL.search(_label(text)) is not None


def means_whole(text: str) -> bool:
    """Such as `全国` or `All regions`, which is as often the name of data."""
    return _WHOLE.fullmatch(_label(text)) is not None


def is_subtotal(text: str) -> bool:
    return _SUBTOTAL.search(plain(text)) is not None


def is_grand_total(text: str) -> bool:
    return is_only_total(text) and not is_subtotal(text)


def statistic_named(text: str) -> Statistic | None:
    return _STATISTICS.get(_label(text))


def is_part_of_another(text: str) -> bool:
    return _label(text).startswith(PART_STEMS)


def announces_summary(text: str) -> bool:
    return _SUMMARY.search(plain(text)) is not None


def is_note(text: str) -> bool:
    """Whether a cell starts as footnotes, signatures and page numbers do."""
    return _NOTE.fullmatch(plain(text)) is not None


def names_measure(name: str) -> bool:
    """Whether a column's name says that it is for adding up."""
    return _MEASURE.search(plain(name)) is not None and not plain(name).endswith(("号", "码", " id", "_id", "code"))


def names_key(name: str) -> bool:
    """Whether a column's name says that its numbers are labels, such as years or order numbers."""
    return _KEY.fullmatch(plain(name)) is not None and not names_measure(name)


def names_remark(name: str) -> bool:
    return _REMARK.fullmatch(plain(name)) is not None


def names_currency(name: str) -> bool:
    return _CURRENCY.fullmatch(plain(name)) is not None


def names_date(name: str) -> bool:
    return _DATE.search(plain(name)) is not None and not names_measure(name)


def names_duration(name: str) -> bool:
    return _DURATION.search(plain(name)) is not None


def names_ratio(name: str) -> bool:
    """Whether a total row is unlikely to have this column's sum."""
    return _RATIO.search(plain(name)) is not None


def _label(text: str) -> str:
    return plain(text).strip(" :.*-=_【】[]")
