"""The parsers that need no home, as functions of any bytes. `seeds` gives sound inputs for each, to start from.

Where a parser takes several texts, `GAP` stands between them.
"""

import contextlib
import functools
import importlib
import io
import json
import struct
from email.message import EmailMessage

import echo_storage as es
from echo_storage import making
from echo_storage.spill.terminal import as_displayed
from echo_storage.state.jsonfile import Parsed
from echo_storage.state.memory_file import with_memory
from echo_storage.tables import protocol
from echo_storage.tables.cleaning import tables_of
from echo_storage.tables.database import connect, lock
from echo_storage.tables.dates import read_date, read_number_as_date
from echo_storage.tables.delimited import read_delimited
from echo_storage.tables.numbers import read_number, scale_named
from echo_storage.tables.statements import tables_read_by
from echo_storage.tables.storing import store_tables
from echo_storage.tables.workbooks import read_workbook
from echo_storage.text import archives as archive_reading
from echo_storage.text.chunking import CHUNK_BYTES, chunks
from echo_storage.text.documents import formats, html, number_formats
from echo_storage.text.documents.formats import Refusal
from echo_storage.text.documents.layout import write_text
from echo_storage.text.documents.worker import receipt_for
from echo_storage.text.markdown import markdown_outline
from echo_storage.text.merging import merge
from echo_storage.text.needs import AllOf, AnyOf, folded, needs_of
from echo_storage.text.patterns import compile_pattern
from echo_storage.text.revising import Revision, TextEdit
from echo_storage.text.terms import query_terms, searchable
from echo_storage.tools.json_text import read_json
from echo_storage.walking.gitindex import tracked_paths
from tests import documents
from tests.archives import tarred, zipped
from tests.support import MB
from tests.text.readers.making import compound, sample

GAP = b"\x1f"
ENCODINGS = ["utf-16", "gb18030", "cp1252"]
MAX_TEXT_BYTES = 64 * MB  # More than this, from a few kilobytes, is a blow-up.


def texts(data, count):
    return [part.decode(errors="ignore") for part in (data + GAP * count).split(GAP)[:count]]


@contextlib.contextmanager
def as_the_converter():
    """The converter calls a document damaged whatever its reader raises, unless the machine is to blame."""
    try:
        yield
    except BaseException as error:
        if isinstance(error, TimeoutError) or receipt_for(error).outcome not in ("refused", "too_large", "error"):
            raise


def document(reader, data):
    for extension in (".docx", ".pdf", ".bin"):  # This much runs in the caller's own process.
        formats.format_of(io.BytesIO(data), extension)
    output = io.BytesIO()
    with as_the_converter():
        read = importlib.import_module(f"echo_storage.text.documents.{reader}").read
        write_text(read(io.BytesIO(data)), output, has_headings=True)
    assert output.tell() < MAX_TEXT_BYTES


def web_page(data):
    with contextlib.suppress(Refusal):
        write_text(html.file_blocks(data), io.BytesIO(), has_headings=True)


def cell_formats(data):
    [number_format] = texts(data, 1)
    if telling := number_formats.telling(number_format):
        for value in (0.0, -1234.5, 0.075, 1e300, 1e-300):
            assert len(number_formats.shown(value, telling)) < 1000 + 2 * len(data)


def archives(data):
    with contextlib.suppress(es.StorageError):
        listing = archive_reading.list_archive(io.BytesIO(data), "a", ENCODINGS)
        for entry in listing.entries if listing else ():
            if entry.kind == "file" and entry.size < MB:
                assert sum(map(len, archive_reading.content_of(entry, "a"))) == entry.size


def cells(data):
    [text] = texts(data, 1)
    if number := read_number(text):
        for mark in ".,":
            if number.with_point if mark == "." else number.with_comma:
                number.value(mark, counted_in=scale_named(text))
    read_date(text)
    if text.isascii() and text.isdigit():
        read_number_as_date(text)


@functools.cache
def database(*, locked):
    connection = connect(512 * MB)
    if locked:
        lock(connection, [])
    return connection


def csv_tables(data):
    """Any text is a table, and DuckDB must take each value as the type that its column was given."""
    with contextlib.suppress(Refusal, es.StorageError):
        source = protocol.Source("a.csv", "delimited")
        store_tables(functools.partial(database, locked=False), io.BytesIO(data), source, io.BytesIO())


def cleaning(data):
    with contextlib.suppress(Refusal, es.StorageError):
        list(tables_of(read_delimited(io.StringIO(data.decode(errors="ignore"), newline=""))))


def workbook_tables(data):
    sheets = []
    with as_the_converter():
        sheets = list(read_workbook(io.BytesIO(data)))
    with contextlib.suppress(Refusal, es.StorageError):
        for sheet in sheets:
            list(tables_of(sheet))


def sql(data):
    import duckdb

    with contextlib.suppress(es.StorageError, duckdb.Error, RecursionError):  # The caller explains these.
        assert set(tables_read_by(database(locked=True), *texts(data, 1), ["t"])) <= {"t"}


def _no_picture(path):
    raise es.NotFoundError("There is none.")


def made(extension, reader, data):
    """What we make, we can read."""
    try:
        file = making.from_text(extension, *texts(data, 1), _no_picture).data
    except es.StorageError:
        return
    with contextlib.suppress(Refusal):
        list(importlib.import_module(f"echo_storage.text.documents.{reader}").read(io.BytesIO(file)))


def git_index(data):
    main, _, shared = data.partition(GAP * 4)
    tracked_paths(lambda name: (main if name == "index" else shared) + bytes(20), "sha1")  # Zeros pass as a checksum.


def json_text(data):
    with contextlib.suppress(es.StorageError):
        read_json(data)


def merging(data):
    base, ours, theirs = (data + GAP * 3).split(GAP)[:3]
    merged = merge(base, ours, theirs, ENCODINGS)
    assert merged is None or merged == merge(base, theirs, ours, ENCODINGS) or not data.isascii()
    assert merge(base, ours, base, ENCODINGS) in (ours, None)


def edits(name, data):
    text, old, new = texts(data, 3)
    with contextlib.suppress(es.StorageError):
        revision = Revision(text.encode(), "utf-8", name, lambda size: None)
        revision.apply([TextEdit(old, new, replace_all=len(data) % 4 == 0)])
        list(revision.changed_lines())
        if revision.is_notebook:
            json.loads(revision.data)


def passages(data):
    [text] = texts(data, 1)
    markdown_outline([text.encode()] if text else [])
    assert all(len(chunk.text.encode()) <= CHUNK_BYTES for chunk in chunks(text))
    searchable(text)
    query_terms(text)
    as_displayed(text)


def _holds(needs, line):
    if isinstance(needs, AllOf):
        return all(_holds(part, line) for part in needs.parts)
    return any(_holds(each, line) for each in needs.choices) if isinstance(needs, AnyOf) else needs in line


def patterns(data):
    """An index may never rule out a line that matches."""
    pattern, line = texts(data, 2)
    line = line.partition("\n")[0].encode()
    for ignore_case in (False, True):
        with contextlib.suppress(es.StorageError):
            matches = compile_pattern(pattern, ignore_case=ignore_case)(line, 0, len(line))
            assert _holds(needs_of(pattern, ignore_case=ignore_case), folded(line)) or not matches


def memories(data):
    try:
        record = json.loads(data.decode())
        items = dict(record["items"].items())
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return
    for key in ("a", "new") if record.get("version") == 1 and b"NaN" not in data else ():
        with contextlib.suppress(es.StorageError):
            assert json.loads(with_memory(Parsed(data, record), key, [1]).data)["items"] == items | {key: [1]}


READERS = ["word", "old_word", "slides", "old_slides", "opendocument", "epub", "outlook", "rtf", "mail", "notebooks"]
READERS += ["workbooks", "pdf"]
PARSERS = {reader: functools.partial(document, reader) for reader in READERS}
PARSERS |= {each.__name__: each for each in (web_page, cell_formats, archives, cells, csv_tables, cleaning, sql)}
PARSERS |= {each.__name__: each for each in (workbook_tables, git_index, json_text, merging, passages, patterns)}
PARSERS |= {
    "memories": memories,
    "making_word": functools.partial(made, ".docx", "word"),
    "making_workbooks": functools.partial(made, ".xlsx", "workbooks"),
    "edits": functools.partial(edits, "a.py"),
    "notebook_edits": functools.partial(edits, "a.ipynb"),
}

PAGE = '<style>.a{display:none}</style><h1>标题</h1><ol start="3" type="i"><li class="a">x</ol>'
PAGE += '<table><tr><td colspan="2" rowspan="2">1<td>2<tr><td>3</table>'
TABLE = '销售表\n日期,地区,金额(万元),率\n2024年1月3日,东,"1,200.5",7.5%\n2024/2/3 8:30,西,(30),1%\n'
TABLE += "合计,,1170.5,\n注：含税\n"
MARKDOWN = (
    "# 标题\n\n**a** [b](http://c) ![d](e.png)\n\n3. x\n   - y\n\n> q\n\n| a | b |\n|--:|---|\n| 1,200 | =A2*2 |\n"
)
CELL = {"cell_type": "code", "source": ["a = 1\n", "b = '中'"], "outputs": [{"output_type": "stream", "text": "1"}]}
NOTEBOOK = json.dumps({"nbformat": 4, "cells": [CELL], "metadata": {}}, indent=1)


def _mail():
    message = EmailMessage()
    message["From"], message["Subject"] = "李四 <li@example.com>", "报价"
    message.set_content("你好")
    message.add_alternative(PAGE, subtype="html")
    message.add_attachment(b"123", "application", "pdf", filename="图.pdf")
    return message.as_bytes()


def _git_index(version):
    path = b"\0d/a\0" if version == 4 else b"d/a".ljust(10, b"\0")
    return struct.pack(">4sII60xH", b"DIRC", version, 1, 3) + path


@functools.cache
def seeds():
    book = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container><rootfile full-path="b.opf"/></container>',
        "b.opf": '<package><manifest><item id="a" href="a"/></manifest><spine><itemref idref="a"/></spine></package>',
        "a": PAGE,
    }
    rows = [["地区", "金额"], ["东", 1.5], ["西", 2], ["合计", "=SUM(B2:B3)"]]
    workbooks = [documents.xlsx(rows), documents.xls(rows)]
    link = struct.pack(">4sI20sIIQQ", b"link", 44, b"1" * 20, 1, 2, 1 << 33, 1)
    members = {"资料/a.txt": b"one" * 9, "b": b""}
    sound = {
        "word": [sample("contract.docx")],
        "old_word": [sample("contract.doc")],
        "slides": [sample("options.pptx")],
        "old_slides": [sample("options.ppt")],
        "opendocument": [sample("contract.odt"), sample("options.odp")],
        "epub": [documents.zipped(book)],
        "outlook": [compound({"__properties_version1.0": bytes(32), "__substg1.0_10130102": PAGE.encode()})],
        "rtf": [sample("contract.rtf")],
        "mail": [_mail()],
        "notebooks": [NOTEBOOK],
        "workbooks": workbooks,
        "workbook_tables": workbooks,
        "pdf": [documents.pdf("One", "Two")],
        "web_page": [PAGE],
        "cell_formats": ['#,##0.00"元";[Red]-0.0%;"-";@', "[$¥-804]0!.0,万", "[>=100]000000;0.0E+00", "_(* ?/?_)"],
        "archives": [zipped(members), *(tarred(members, compression=each) for each in ("", "gz", "xz", "bz2"))],
        "cells": [
            "¥1,200.50万",
            "(1.234,5) €",
            "1.5e10",
            "二〇二四年一月三日",
            "2024-01-03T08:30:00+08:00",
            "3 Jan 24",
        ],
        "csv_tables": [TABLE],
        "cleaning": [TABLE],
        "sql": ["WITH a AS (SELECT 1 FROM t) SELECT sum(x) OVER () FROM a, range(3) r", "DESCRIBE t", "FROM 'a.csv'"],
        "git_index": [_git_index(2), _git_index(4), _git_index(2) + link + GAP * 4 + _git_index(4)],
        "json_text": [
            '```json\n{"a": [1, 2.5e3,], "b": "\\u4e2d"}\n```',
            "{'a': True, 'b': 'it\\'s'}",
            '"{\\"a\\": 1}"',
        ],
        "merging": [
            "a\nb\nc\nd\n\x1fA\nb\nc\nd\n\x1fa\nb\nc\nD\ne",
            "a\r\na\r\nb\r\n\x1fa\r\nb\r\n\x1fa\r\na\r\nb\r\nc",
        ],
        "passages": [f"---\na: 1\n---\n{MARKDOWN}```\n# 甲。乙\n```\nT\n==\n\x1b[31ma\rb\b" * 4],
        "patterns": [
            "(?i)\\b(年假|leave)s?\\b[a-z]{0,2}\\x41\\Qa|\\E\x1f年假 Aa|",
            "abcd+|(?:ef){2}\\pL\x1fefefg abcd",
        ],
        "memories": ['{\n "version": 1,\n "items": {\n  "a": {"b": 1},\n  "c": "d"\n }\n}\n'],
        "making_word": [MARKDOWN],
        "making_workbooks": [MARKDOWN, TABLE],
        "edits": [
            'def f():\r\n\tx = “a”  \r\n\treturn x\r\n\x1fx = "a"\nreturn x\x1fx = "b"\nreturn x',
            "    one，two\n\n    three\n\x1f1\tone,two\n2\t\n3\tthree\x1f1\tone,2\n2\tthree",
        ],
        "notebook_edits": [f"{NOTEBOOK}\x1f1\nb = '中'\x1f2\n\"c\"\n"],
    }
    return {
        name: [each.encode() if isinstance(each, str) else each for each in inputs] for name, inputs in sound.items()
    }
