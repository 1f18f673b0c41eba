"""An empty Word document with our page, fonts and styles, and the numbering of its lists."""

from datetime import UTC, datetime
from typing import Any

import docx
from docx.document import Document
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Mm

from echo_storage.making.look import ACCENT, CHINESE_FONT, CODE_FONT, LATIN_FONT, MUTED, RULE, TINT, WHITE

# Word measures lengths in twentieths of a point, type in half points, and rules in eighths of a point.
INDENT = 420
MAX_LIST_LEVEL = 8

_A4 = (Mm(210), Mm(297))
_MARGIN = Mm(25)
_HEADING_SIZES = (36, 28, 24, 22, 21, 21)
_BULLETS = "•◦▪"


def element(xml: str) -> Any:
    """An element from our own markup, for what python-docx has no call for. No user's text goes through here."""
    [child] = parse_xml(f"<w:root {nsdecls('w')}>{xml}</w:root>")
    return child


def new_document(*, is_chinese: bool, is_landscape: bool) -> Document:
    document = docx.Document()
    styles = document.styles.element
    styles[:] = [element(xml) for xml in (_defaults(is_chinese), *_styles())]
    _set_page(document, is_landscape)
    _forget_template(document)
    return document


def text_area(document: Document) -> tuple[float, float]:
    """The width and height between the margins, in inches."""
    [section] = document.sections
    assert section.page_width and section.page_height
    return section.page_width.inches - 2 * _MARGIN.inches, section.page_height.inches - 2 * _MARGIN.inches


class Numbering:
    """Gives each list a numbering of its own, so that it starts where its text does."""

    def __init__(self, document: Document) -> None:
        self._root = document.part.numbering_part.element
        self._root[:] = [_list_kind(0, is_ordered=False), _list_kind(1, is_ordered=True)]
        self._count = 0

    def new_list(self, level: int, start: int | None) -> int:
        """The id of a list that counts from `start`, or has bullets if that is None."""
        self._count += 1
        if start is None:
            kind = '<w:abstractNumId w:val="0"/>'
        else:
            restart = f'<w:lvlOverride w:ilvl="{level}"><w:startOverride w:val="{start}"/></w:lvlOverride>'
            kind = f'<w:abstractNumId w:val="1"/>{restart}'
        self._root.append(element(f'<w:num w:numId="{self._count}">{kind}</w:num>'))
        return self._count


def _list_kind(number: int, *, is_ordered: bool) -> Any:
    levels = []
    for level in range(MAX_LIST_LEVEL + 1):
        form = "decimal" if is_ordered else "bullet"
        label = f"%{level + 1}." if is_ordered else _BULLETS[level % len(_BULLETS)]
        levels.append(
            f'<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="{form}"/><w:lvlText w:val="{label}"/>'
            f'<w:lvlJc w:val="left"/><w:pPr><w:ind w:left="{INDENT * (level + 1)}" w:hanging="{INDENT}"/></w:pPr>'
            "</w:lvl>"
        )
    return element(f'<w:abstractNum w:abstractNumId="{number}">{"".join(levels)}</w:abstractNum>')


def _defaults(is_chinese: bool) -> str:
    hint = "eastAsia" if is_chinese else "default"  # It decides the font of quotation marks, which both scripts use.
    return (
        "<w:docDefaults><w:rPrDefault><w:rPr>"
        f'<w:rFonts w:hint="{hint}" w:ascii="{LATIN_FONT}" w:hAnsi="{LATIN_FONT}" w:eastAsia="{CHINESE_FONT}"/>'
        '<w:sz w:val="21"/><w:lang w:val="en-US" w:eastAsia="zh-CN"/>'
        "</w:rPr></w:rPrDefault></w:docDefaults>"
    )


def _styles() -> list[str]:
    shade = f'<w:shd w:val="clear" w:color="auto" w:fill="{TINT}"/>'
    code = f'<w:rFonts w:ascii="{CODE_FONT}" w:hAnsi="{CODE_FONT}"/><w:sz w:val="19"/>'
    muted = f'<w:color w:val="{MUTED}"/>'
    small = f'{muted}<w:sz w:val="18"/>'
    in_table = '<w:sz w:val="19"/>'
    in_header = f'<w:b/><w:color w:val="{WHITE}"/>{in_table}'
    centred = '<w:jc w:val="center"/>'
    bar = f'<w:pBdr><w:left w:val="single" w:sz="18" w:space="8" w:color="{RULE}"/></w:pBdr>'
    return [
        '<w:style w:type="paragraph" w:default="1" w:styleId="Normal"><w:name w:val="Normal"/><w:qFormat/>'
        f"<w:pPr><w:widowControl/>{_spacing(0, 140, line=276)}</w:pPr></w:style>",
        *(_heading(level, size) for level, size in enumerate(_HEADING_SIZES, start=1)),
        _paragraph_style("List Bullet", _spacing(0, 70, line=276)),
        _paragraph_style("List Number", _spacing(0, 70, line=276)),
        _paragraph_style("Quote", f'{bar}<w:ind w:left="{INDENT}"/>', muted),
        _paragraph_style("Code", shade + _spacing(60, 160), code),
        _paragraph_style("Figure", _spacing(120, 60) + centred),
        _paragraph_style("Caption", _spacing(0, 200) + centred, small),
        _paragraph_style("Footer", _spacing(0, 0) + centred, small),
        _paragraph_style("Rule", f"<w:pBdr>{_border('bottom', RULE)}</w:pBdr>", '<w:sz w:val="8"/>'),
        _paragraph_style("Table Text", _spacing(50, 50), in_table),
        _paragraph_style("Table Heading", "<w:keepNext/>" + _spacing(60, 60), in_header),
        _paragraph_style("After Table", _spacing(0, 0), '<w:sz w:val="14"/>'),
        _character_style("Inline Code", code + shade),
        _character_style("Hyperlink", '<w:color w:val="0563C1"/><w:u w:val="single"/>'),
        _table_style(),
    ]


def _heading(level: int, size: int) -> str:
    underline = f"<w:pBdr>{_border('bottom', ACCENT, space=6)}</w:pBdr>" if level == 1 else ""
    spacing = _spacing(360, 240) if level == 1 else _spacing(280, 120)
    paragraph = f'<w:keepNext/><w:keepLines/>{underline}{spacing}<w:outlineLvl w:val="{level - 1}"/>'
    return _paragraph_style(f"Heading {level}", paragraph, f'<w:b/><w:color w:val="{ACCENT}"/><w:sz w:val="{size}"/>')


def _paragraph_style(name: str, paragraph: str, text: str = "") -> str:
    # Word knows these of its own styles by a name in lower case.
    stored_name = name.lower() if name.startswith(("Heading", "Caption", "Footer")) else name
    return (
        f'<w:style w:type="paragraph" w:styleId="{name.replace(" ", "")}"><w:name w:val="{stored_name}"/>'
        f'<w:basedOn w:val="Normal"/>{_next_style(name)}<w:qFormat/>'
        f"<w:pPr>{paragraph}</w:pPr><w:rPr>{text}</w:rPr></w:style>"
    )


def _next_style(name: str) -> str:
    return '<w:next w:val="Normal"/>' if name.startswith("Heading") else ""


def _character_style(name: str, text: str) -> str:
    return (
        f'<w:style w:type="character" w:styleId="{name.replace(" ", "")}"><w:name w:val="{name}"/>'
        f"<w:rPr>{text}</w:rPr></w:style>"
    )


def _table_style() -> str:
    borders = "".join(_border(side, RULE) for side in ("top", "left", "bottom", "right", "insideH", "insideV"))
    return (
        '<w:style w:type="table" w:styleId="ReportTable"><w:name w:val="Report Table"/>'
        f'<w:tblPr><w:tblStyleRowBandSize w:val="1"/><w:tblBorders>{borders}</w:tblBorders>'
        '<w:tblCellMar><w:left w:w="100" w:type="dxa"/><w:right w:w="100" w:type="dxa"/></w:tblCellMar></w:tblPr>'
        '<w:tblStylePr w:type="band2Horz">'
        f'<w:tcPr><w:shd w:val="clear" w:color="auto" w:fill="{TINT}"/></w:tcPr></w:tblStylePr></w:style>'
    )


def _spacing(before: int, after: int, line: int = 240) -> str:
    return f'<w:spacing w:before="{before}" w:after="{after}" w:line="{line}" w:lineRule="auto"/>'


def _border(side: str, colour: str, space: int = 0) -> str:
    return f'<w:{side} w:val="single" w:sz="4" w:space="{space}" w:color="{colour}"/>'


def _set_page(document: Document, is_landscape: bool) -> None:
    [section] = document.sections
    if is_landscape:
        section.orientation = WD_ORIENT.LANDSCAPE
        section.page_height, section.page_width = _A4
    else:
        section.page_width, section.page_height = _A4
    section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = _MARGIN
    [footer] = section.footer.paragraphs
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    # The program that lays out the pages fills in the number. One that we stored would be read back as text.
    footer._p.append(element('<w:fldSimple w:instr="PAGE"><w:r><w:t/></w:r></w:fldSimple>'))


def _forget_template(document: Document) -> None:
    """python-docx's template has an author, a date, a preview and Word 2010's compatibility mode of its own."""
    properties = document.core_properties
    properties.author = properties.comments = ""
    properties.created = properties.modified = datetime.now(UTC)
    for relationships in (document.part.package.rels, document.part.rels):
        for key, relationship in list(relationships.items()):
            if relationship.reltype == RELATIONSHIP_TYPE.THUMBNAIL or relationship.reltype.endswith("WithEffects"):
                del relationships[key]
    settings = document.settings.element
    settings.find(qn("w:themeFontLang")).set(qn("w:eastAsia"), "zh-CN")
    [mode] = settings.xpath("w:compat/w:compatSetting[@w:name='compatibilityMode']")
    mode.set(qn("w:val"), "15")
