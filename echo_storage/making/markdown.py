"""Markdown as models write it, parsed by markdown-it into a tree of blocks and runs of styled text."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, reference
from markdown_it.rules_block.table import escapedSplit
from markdown_it.rules_inline import StateInline, emphasis, strikethrough
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from echo_storage.errors import InvalidArgumentError
from echo_storage.making import limits
from echo_storage.making.look import is_wide

Node = SyntaxTreeNode
_InlineRule = Callable[[StateInline, bool], bool]

_LINE_END = re.compile(r"\r\n?|\n")
_BREAK_TAG = re.compile(r"<br ?/?>", re.IGNORECASE)
_SPACED_PICTURE = re.compile(r"!\[([^\[\]\n]{0,300})\]\(([^\[\n]{1,500}?\.\w{3,4})\)")
_LINK_DEFINITION = re.compile(r"\[[^^\]][^\]]{0,300}\]:\s*<?(?:https?:|mailto:|\S+\.\w{3,4}\b)")
_CONTAINERS = ("bullet_list", "ordered_list", "blockquote")


class Span(NamedTuple):
    """A run of text in one style. For a picture, the text is its description."""

    text: str
    bold: bool = False
    italic: bool = False
    struck: bool = False
    code: bool = False
    link: str = ""
    picture: str | None = None


class Table(NamedTuple):
    rows: Sequence[Sequence[Sequence[Span]]]  # The header first. Each cell is its spans.
    alignments: Sequence[str]  # For each column: left, center, right, or empty.


def parse(text: str) -> Sequence[Node]:
    """The top-level blocks. What the parser would drop without a word is refused instead."""
    limits.MARKDOWN_CHARS.check(len(text))
    lines = _LINE_END.split(text)
    limits.MARKDOWN_LINES.check(len(lines))
    rows = [line for line in lines if line.startswith("|") and not _is_rule(line)]
    limits.MARKDOWN_CELLS.check(sum(row.count("|") - row.count("\\|") - 1 for row in rows))  # Most, at once.
    parser = _parser()
    with parser.reset_rules():  # Blocks alone are quick to parse, and they tell whether the text is within limits.
        parser.disable("inline")
        _check(parser.parse(text), lines)
    tokens = parser.parse(text)
    for token in tokens:  # Kept out of the tree, which would recurse as deep as emphasis is nested.
        token.meta["inline"] = token.children or []
        token.children = None
    return SyntaxTreeNode(tokens).children


def _is_rule(line: str) -> bool:
    """Whether this is the line below a table's header, which holds no cells."""
    return "-" in line and not line.strip("|-: \t")


def spans_of(block: Node) -> list[Span]:
    """The text of a paragraph, a heading or a table's cell. A line end stays one."""
    [inline] = block.children
    spans = []
    depth: Counter[str] = Counter()
    link = ""
    for token in inline.meta["inline"]:
        if token.type == "link_open":
            link = str(token.attrs["href"])
        elif token.type == "link_close":
            link = ""
        elif token.nesting:
            depth[token.tag] += token.nesting
        elif token.type == "image":
            spans.append(Span(token.content, picture=str(token.attrs["src"])))
        elif text := _text_of(token):
            is_code = token.type == "code_inline"
            spans.append(Span(text, depth["strong"] > 0, depth["em"] > 0, depth["s"] > 0, is_code, link))
    return spans


def plain(spans: Sequence[Span]) -> str:
    return "".join(span.text for span in spans)


def table_of(table: Node) -> Table:
    rows = [row for part in table.children for row in part.children]
    alignments = [str(cell.attrs.get("style", "")).removeprefix("text-align:") for cell in rows[0].children]
    return Table([[spans_of(cell) for cell in row.children] for row in rows], alignments)


def _text_of(token: Token) -> str:
    if token.type in ("softbreak", "hardbreak"):
        return "\n"
    if token.type == "code_inline":
        return token.content
    return _BREAK_TAG.sub("\n", token.content)


def _check(tokens: Sequence[Token], lines: Sequence[str]) -> None:
    cells = 0
    columns = 0
    depth = 0
    for token in tokens:
        if token.type.startswith(_CONTAINERS):
            depth += token.nesting
            limits.NESTING.check(depth)
        elif token.type == "table_open":
            columns = 0
        elif token.type == "th_open":
            columns += 1
        elif token.type == "tr_open" and token.map and columns:
            line_index, _ = token.map
            _check_row(lines[line_index], line_index + 1, columns)
            cells += columns
            limits.MARKDOWN_CELLS.check(cells)


def _check_row(line: str, number: int, columns: int) -> None:
    cells = escapedSplit(line.lstrip("> \t").removeprefix("|"))
    if any(cell.strip() for cell in cells[columns:]):
        raise InvalidArgumentError(
            f"Line {number} has more cells than the {columns} of its table's header. In a cell, write | as \\|."
        )


class _Parser(MarkdownIt):
    """Leaves every address as it was written. The makers decide what becomes of it."""

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url


def _parser() -> MarkdownIt:
    # Without HTML, so that `List<T>` stays text. A list and its item are a level each.
    parser = _Parser("js-default", {"maxNesting": 2 * limits.NESTING.most + 10})
    parser.block.ruler.at("reference", _link_definition)
    parser.inline.ruler.at("emphasis", _as_people_write(emphasis.tokenize))
    parser.inline.ruler.at("strikethrough", _as_people_write(strikethrough.tokenize))
    parser.inline.ruler.after("image", "spaced_picture", _spaced_picture)
    return parser


def _link_definition(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A footnote, or `[注]: 未经审计`, has the form of a link's definition, and would vanish as one."""
    if not _LINK_DEFINITION.match(state.src, state.bMarks[start] + state.tShift[start]):
        return False
    return reference(state, start, end, silent)


def _as_people_write(rule: _InlineRule) -> _InlineRule:
    """CommonMark wants a space after `**注意：**`, which Chinese lacks, and it drops the stars of `2*3*4`."""

    def tokenize(state: StateInline, silent: bool) -> bool:
        start = state.pos
        known = len(state.delimiters)
        if not rule(state, silent):
            return False
        before = state.src[start - 1 : start] or " "
        after = state.src[state.pos : state.pos + 1] or " "
        is_single = state.pos - start == 1
        for delimiter in state.delimiters[known:]:
            if is_single and before.isalnum() and after.isalnum() and (before.isdigit() or after.isdigit()):
                delimiter.open = False
            elif not is_single and state.src[start] != "_" and (is_wide(before) or is_wide(after)):
                delimiter.open = not after.isspace()
                delimiter.close = not before.isspace()
        return True

    return tokenize


def _spaced_picture(state: StateInline, silent: bool) -> bool:
    """A picture whose path has a space in it, as the names of uploads often do."""
    found = _SPACED_PICTURE.match(state.src, state.pos, state.posMax)
    if found is None:
        return False
    if not silent:
        description, path = found.groups()
        token = state.push("image", "img", 0)
        token.content = description
        token.attrs["src"] = path
    state.pos = found.end()
    return True
