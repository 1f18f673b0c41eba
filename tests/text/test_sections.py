"""Outlines, reading by section, and what a later page costs."""

import io
import json
import os
import time
import zipfile

import docx
import openpyxl
import pptx
import pytest

from echo_storage import Layout, NotFoundError, Section, SpaceRouter, Toolbox
from echo_storage.text import remembering
from echo_storage.text.documents import pdf, word
from echo_storage.text.markdown import markdown_outline
from tests import documents
from tests.support import mounted, plant, router

NOTEBOOK = json.dumps(
    {"nbformat": 4, "metadata": {}, "cells": [{"cell_type": "code", "source": ["# 合计\n", "sum(x)"], "outputs": []}]}
)


def workbook():
    book = openpyxl.Workbook()
    book.active.title = "Q2"
    for row in (["a"], ["## Sheet: Q3"], ["# of items"]):
        book.active.append(row)
    third = book.create_sheet("Q3")
    for number in range(9000):
        third.append([number, "第三季度" * 8])
    book.create_sheet("1").sheet_state = "hidden"
    book["1"]["A1"] = "last"
    return documents.saved(book.save)


def report():
    document = docx.Document()
    document.add_paragraph("preface")
    for title, level in [("总则", 1), ("范围", 2), ("附则", 1), ("范围", 2)]:
        document.add_heading(title, level)
        document.add_paragraph(f"under {title}")
    return documents.saved(document.save)


def deck():
    slides = pptx.Presentation()
    for title in ("Goals", "Risks"):
        slides.slides.add_slide(slides.slide_layouts[5]).shapes.title.text = title
    return documents.saved(slides.save)


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    """Shared, so that each document is converted once."""
    files = SpaceRouter(Layout(tmp_path_factory.mktemp("home"), None))
    files.write("a.xlsx", workbook())
    files.write("a.docx", report())
    files.write("a.pptx", deck())
    files.write("a.pdf", documents.pdf("one", "## Page 4", "three", "four"))
    files.write("a.ipynb", NOTEBOOK)
    files.write("a.md", "intro\n# A\n## B\nb\n# C\nc")
    files.write("a.txt", "# A\n")
    return files


def test_an_outline_gives_each_sections_lines(shelf):
    assert shelf.outline("a.xlsx") == [
        Section("Q2", "sheet", 1, 4),
        Section("Q3", "sheet", 5, 9005),
        Section("1", "sheet", 9006, 9007, hidden=True),
    ]
    assert [(each.title, each.first_line, each.last_line) for each in shelf.outline("a.docx")] == [
        ("总则", 2, 5),
        ("范围", 4, 5),
        ("附则", 6, 9),
        ("范围", 8, 9),
    ]
    assert [each.title for each in shelf.outline("a.pptx")] == ["Slide 1: Goals", "Slide 2: Risks"]
    assert [each.kind for each in shelf.outline("a.pdf")] == ["page"] * 4
    assert [each.kind for each in shelf.outline("a.ipynb")] == ["cell"]
    assert shelf.outline("a.txt") == []


@pytest.mark.parametrize(
    ("path", "section", "first_line", "text"),
    [
        ("a.xlsx", "1", 9006, "## Sheet: 1 (hidden)\nlast\n"),
        ("a.docx", "范围", 4, "## 范围\nunder 范围\n"),
        ("a.docx", " ## 范围", 4, "## 范围\nunder 范围\n"),
        ("a.pdf", "4", 7, "## Page 4\nfour\n"),
        ("a.pdf", "page ４", 7, "## Page 4\nfour\n"),
        ("a.pdf", "3-99", 5, "## Page 3\nthree\n## Page 4\nfour\n"),
        ("a.pptx", "risks", 3, "## Slide 2\nRisks\n"),
        ("a.pptx", "Slide 2", 3, "## Slide 2\nRisks\n"),
        ("a.md", "A", 2, "# A\n## B\nb\n"),
        ("a.md", "C", 5, "# C\nc"),
    ],
)
def test_a_section_is_read_with_the_files_line_numbers(shelf, path, section, first_line, text):
    page = shelf.read_page(path, section=section)
    assert (page.first_line, page.text, page.next_offset) == (first_line, text, None)


def test_the_pages_of_a_long_section_join_to_it_and_stop_with_it(shelf):
    lines = shelf.read_text("a.xlsx").splitlines(keepends=True)
    text = ""
    offset = 0
    while offset is not None:
        page = shelf.read_page("a.xlsx", section="Q3", offset=offset, max_bytes=100_000)
        text += page.text
        offset = page.next_offset
    assert (text, page.total_lines) == ("".join(lines[4:9005]), len(lines))
    assert shelf.read_page("a.xlsx", section="Q2", offset=4).text == ""


@pytest.mark.parametrize(
    ("path", "section", "says"),
    [
        ("a.xlsx", "2", "It has 'Q2', 'Q3', '1'"),
        ("a.pdf", "5", "pages are numbered from 1 to 4"),
        ("a.pdf", "0", "from 1 to 4"),
        ("a.pdf", "3-2", "from 1 to 4"),
        ("a.txt", "A", "no sections"),
    ],
)
def test_a_missing_section_says_what_there_is(shelf, path, section, says):
    with pytest.raises(NotFoundError, match=says):
        shelf.read_page(path, section=section)


def test_a_hit_names_its_section(shelf):
    found = shelf.grep("^(preface|under 范围|last|three|b|# A)$").matches
    assert [each.section for each in found] == [None, "范围", "范围", "A", "B", "Page 3", None, "1"]


def test_text_cannot_pass_for_a_section(shelf):
    assert shelf.read_page("a.xlsx", section="Q2").text == "## Sheet: Q2\na\n\\## Sheet: Q3\n# of items\n"
    assert shelf.read_page("a.pdf", section="2").text == "## Page 2\n\\## Page 4\n"
    assert documents.text_of(pdf, documents.pdf("# a comment")) == "## Page 1\n# a comment\n"
    document = docx.Document()
    document.add_heading("One\n# Two", 1)
    document.add_paragraph("a\n ## Three")
    text = documents.text_of(word, documents.saved(document.save), has_headings=True)
    assert text.splitlines() == ["# One", "\\# Two", "a", " \\## Three"]


def test_a_notebook_is_its_source_unless_it_is_rendered(shelf):
    assert shelf.read_text("a.ipynb") == NOTEBOOK and not shelf.read_page("a.ipynb").converted
    page = shelf.read_page("a.ipynb", rendered=True)
    assert page.converted and "\n# 合计\nsum(x)\n" in page.text
    assert page.text == shelf.read_text("a.ipynb", rendered=True)
    assert not shelf.grep("合计", "a.ipynb").matches
    assert [each.section for each in shelf.grep("合计", "a.ipynb", rendered=True).matches] == ["Cell 1"]


def test_what_cannot_be_rendered_is_still_text(on_disk):
    files = router(on_disk())
    files.write("a.ipynb", NOTEBOOK[:-9])
    assert files.read_text("a.ipynb", rendered=True) == NOTEBOOK[:-9]


def test_the_tool_names_no_tool_that_is_left_out(shelf):
    tools = Toolbox("chat", files=shelf, include=["outline_file"], exclude=["read_file"])
    [spec] = [each for each in tools.specs if each.name == "outline_file"]
    assert "read_file" not in spec.description + tools.call("outline_file", {"path": "a.txt"}).text


def test_the_tool_shows_a_long_outline_to_its_end(shelf):
    tools = Toolbox("chat", files=shelf, include=["outline_file"])

    def outline(path):
        return tools.call("outline_file", {"path": path}).text.split("\n")

    assert outline("a.xlsx")[1:] == ["sheet, lines 5-9005: Q3", "hidden sheet, lines 9006-9007: 1"]
    assert outline("a.md")[:2] == ["heading, lines 2-4: A", "  heading, lines 3-4: B"]
    assert "no sheets" in outline("a.txt")[0]
    shelf.write("long.markdown", "".join(f"# Part {part}\n" + "## Clause\n" * 500 for part in range(9)))
    *_, last, note = outline("long.markdown")
    shelf.delete("long.markdown")
    assert last.endswith("Part 8") and "of 4509 sections" in note


@pytest.mark.parametrize(
    ("text", "titles"),
    [
        ("# A #\r\n#hash\r\n## C#\r\n", ["A", "C#"]),
        ("````\n# a\n```\n# b\n````\n~~~sh\n# c\n~~~\n    # d\n# E", ["E"]),
        ("---\ntitle: x\n# a\n---\nB\n===\n\nC\n---\n\n- d\n---\n\n---\n", ["B", "C"]),
    ],
)
def test_markdowns_headings(text, titles):
    single_bytes = (bytes([byte]) for byte in text.encode())
    assert [each.title for each in markdown_outline(single_bytes)] == titles


def bytes_read():
    with open("/proc/self/io") as counters:
        return int(counters.readline().split()[1])


def settled(path):
    """Wait out the clock's tick, in which a change could keep the file's times."""
    while True:
        with open(path, "rb") as stream:
            if remembering.learned_of(stream) is remembering.learned_of(stream):
                return
        time.sleep(0.01)


@pytest.mark.skipif(not os.path.exists("/proc/self/io"), reason="It counts bytes as Linux does.")
@pytest.mark.parametrize("name", ["a.xlsx", "a.log"])
def test_a_later_page_reads_little_more_than_it_holds(shelf, on_disk, project, name):
    text = shelf.read_text("a.xlsx")
    padded = io.BytesIO(shelf.read_bytes("a.xlsx") if name == "a.xlsx" else b"\xef\xbb\xbf" + text.encode())
    if name == "a.xlsx":
        with zipfile.ZipFile(padded, "a") as archive:
            archive.writestr("padding", bytes(900_000))
    (project / name).write_bytes(padded.getvalue())
    settled(project / name)
    files = mounted(on_disk(), project)
    assert files.read_page(name, limit=1).text == "## Sheet: Q2\n"
    before = bytes_read()
    page = files.read_page(name, offset=8000, limit=2)
    allowed = max(200_000, 3 * io.DEFAULT_BUFFER_SIZE)  # From Python 3.14 on, a buffer has 128 KB.
    assert bytes_read() - before < allowed < len(text.encode()) / 2
    assert len(text.encode()) / 4 > 200_000
    assert page.text.splitlines() == text.splitlines()[8000:8002]


def test_a_change_that_keeps_a_files_size_and_time_is_seen(on_disk, project):
    path = plant(project, {"a.log": "a\n" * 200_000}) / "a.log"
    files = mounted(on_disk(), project)
    settled(path)
    old = files.read_page("a.log")
    times = path.stat()
    with path.open("r+b") as stream:
        stream.write(b"bb")
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    settled(path)
    new = files.read_page("a.log")
    assert (old.total_lines, new.total_lines) == (200_000, 199_999) and new.sha256 != old.sha256


@pytest.mark.parametrize(("encoding", "guessed"), [("utf-8", False), ("utf-16", False), ("gbk", True)])
def test_a_page_says_whether_its_encoding_is_a_guess(on_disk, encoding, guessed):
    files = router(on_disk())
    files.write("a.txt", "本季度的销售额比去年同期明显增长。\n".encode(encoding))
    assert files.read_page("a.txt").encoding_guessed == guessed
    assert not files.read_page("a.txt", encoding=encoding).encoding_guessed
