import io
import json
import re
import sys

import docx
import openpyxl
import pytest

from echo_storage import ArtifactStore, NotFoundError, NotTextError, Toolbox
from echo_storage.artifacts.stored import StoredArtifact
from echo_storage.tools import making
from tests.making.pictures import picture
from tests.support import before_next, days_on, disk_only, router


def write(tools, path, content, **more):
    return tools.call("write_file", {"path": path, "content": content, **more})


def finalized(tools, filename, text):
    report_id = re.search(r"draft (\w+)", tools.call("artifact_create", {"filename": filename}).text)[1]
    tools.call("artifact_append", {"artifact_id": report_id, "sequence": 0, "content": text})
    return report_id, tools.call("artifact_finalize", {"artifact_id": report_id})


def first_cell(files, path):
    return openpyxl.load_workbook(io.BytesIO(files.read_bytes(path))).active["A1"].value


def test_only_a_document_that_it_made_and_nobody_changed_is_rewritten(files, tools):
    assert not write(tools, "a.XLSX", "one").is_error
    tools.call("move_file", {"source": "a.XLSX", "destination": "/User/b.xlsx"})
    assert tools.state["version"] == 1
    later = Toolbox("chat-1", files=files, state=json.dumps(tools.state), require_read=True)
    assert re.fullmatch(r"Replaced /User/b.xlsx \(.*\)\.", write(later, "/User/b.xlsx", "two").text)
    assert "cannot be added to" in write(later, "/User/b.xlsx", "more", append=True).text
    assert write(Toolbox("chat-2", files=files), "/User/b.xlsx", "three").code == "not_text"

    files.write("/User/b.xlsx", files.read_bytes("/User/b.xlsx") + b"\0")
    later.call("download_file", {"path": "/User/b.xlsx"})
    assert "has been changed since you made it" in write(later, "/User/b.xlsx", "four").text
    assert first_cell(files, "/User/b.xlsx") == "two"


@disk_only
def test_a_change_while_the_document_is_being_made_is_not_lost(files, tools, monkeypatch):
    write(tools, "a.xlsx", "one")
    before_next(monkeypatch, making.making, "from_text", lambda: files.write("a.xlsx", b"theirs\0"))
    assert write(tools, "a.xlsx", "two").code == "conflict"
    assert files.read_bytes("a.xlsx") == b"theirs\0"


@disk_only
def test_pictures_come_from_the_spaces_and_nowhere_else(layout, files, tools, tmp_path):
    (tmp_path / "host.png").write_bytes(picture())
    router(layout, user="u2").write("/User/theirs.png", picture())
    for path in ("/User/报告/图 1.png", "/User/up.png", "/Workspace/own.png"):
        files.write(path, picture())
    good = ["图%201.png", "../up.png", "own.png", "sandbox:/User/up.png"]
    bad = [tmp_path / "host.png", f"file://{tmp_path}/host.png", "../" * 9 + f"{tmp_path}/host.png", "/User/theirs.png"]
    bad += ["https://example.invalid/a.png", "data:image/png;base64,AAAA", "/User"]
    result = write(tools, "/User/报告/r.docx", "\n\n".join(f"![图]({address})" for address in good + bad))
    document = docx.Document(result.cards[0].open())
    assert len(document.inline_shapes) == len(good)
    assert [each.text for each in document.paragraphs].count("[图]") == len(bad)
    assert result.text.count("is left out") == 5
    assert result.text.endswith("So are 2 more.")


@disk_only
def test_other_names_and_files_that_are_text_already_stay_text(files, tools):
    for name in ("a.pdf", "a.pptx", "a.xls", "a.doc"):
        assert "write Markdown to a new .docx, or CSV to a new .xlsx" in write(tools, name, "# 文").text
        assert files.read_bytes(name) == "# 文".encode()
    files.write("export.xlsx", "地区,金额\n".encode("utf-16"))
    assert "plain text" in write(tools, "export.xlsx", "a,b\n").text
    assert files.read_bytes("export.xlsx") == "a,b\n".encode("utf-16")
    files.write("empty.xlsx", b"")
    write(tools, "empty.xlsx", "made")
    assert first_cell(files, "empty.xlsx") == "made"


@disk_only
def test_without_the_extra_text_is_stored_as_it_is(files, tools, monkeypatch):
    monkeypatch.setitem(sys.modules, "markdown_it", None)
    assert write(tools, "a.docx", "# 文").text.endswith("that kind of document. Prefer .csv or .md.")
    assert files.read_bytes("a.docx") == "# 文".encode()
    _, result = finalized(tools, "a.docx", "# 文")
    assert [(card.name, card.size) for card in result.cards] == [("a.docx", 5)]
    with pytest.raises(ImportError, match=r"Save it as \.csv"):
        making.check_table_name("a.xlsx")


@disk_only
def test_a_saved_table_replaces_no_document_of_a_person_s(files, tools):
    def save(path):
        return making.save_table(tools._context, path, ["=h"], iter([[1]]))

    for _ in range(2):
        save("t.xlsx")
    assert first_cell(files, "t.xlsx") == "=h"
    assert save("t.tsv").cards[0].open().read().decode() == "\ufeff'=h\r\n1\r\n"
    for theirs in ("theirs.xlsx", "theirs.csv"):
        files.copy("t.xlsx", theirs)
        with pytest.raises(NotTextError, match="would be destroyed"):
            save(theirs)
    with pytest.raises(ValueError, match=r"Use \.xlsx, \.csv"):
        save("t.pdf")


def test_a_report_s_last_card_opens_to_the_same_bytes_later(layout, files, tools):
    files.write("/User/图.png", picture())
    text = "# 年报\n\n![](/User/图.png)"
    report_id, result = finalized(tools, "年报.docx", text)
    source, document = result.cards
    data = document.open().read()
    assert (source.name, source.open().read().decode(), document.name) == ("年报.md", text, "年报.docx")
    assert len(docx.Document(io.BytesIO(data)).inline_shapes) == 1

    files.purge("/User/图.png")
    store = ArtifactStore(layout)
    later = Toolbox("chat-1", files=files, artifacts=store)
    with later.open_card(document.ref) as stream:
        assert (stream.card, stream.read()) == (document, data)
    assert later.call("artifact_finalize", {"artifact_id": report_id}).cards == result.cards
    assert [report.id for report in store.list(tools.session)] == [report_id]
    assert store.open(tools.session, report_id).read().decode() == text
    with pytest.raises(NotFoundError):
        Toolbox("chat-1", files=router(layout, user="u2"), artifacts=store).open_card(document.ref)

    store.delete(tools.session, report_id)
    with pytest.raises(NotFoundError):
        later.open_card(document.ref)


@disk_only
def test_a_finalize_that_was_cut_short_is_finished_and_all_is_swept(layout, monkeypatch):
    store = ArtifactStore(layout)
    tools = Toolbox("chat-1", artifacts=store)
    report = store.create(tools.session, "表.xlsx")
    store.append(tools.session, report.id, "a,b\n1,2")
    store.finalize(tools.session, report.id)
    before_next(monkeypatch, StoredArtifact, "_change_manifest", sys.exit)
    with pytest.raises(SystemExit):
        tools.call("artifact_finalize", {"artifact_id": report.id})
    assert len(store.list(tools.session)) == 1
    card = tools.call("artifact_finalize", {"artifact_id": report.id}).cards[-1]
    assert openpyxl.load_workbook(card.open()).active["B2"].value == 2
    assert not store.sweep(days_on(999)).problems
    assert not [path for path in layout.artifacts_dir.rglob("*") if path.name in ("content", "manifest.json")]


@disk_only
def test_a_report_that_cannot_be_made_is_delivered_as_text_and_can_be_mended(tools):
    report_id, result = finalized(tools, "表.xlsx", "地区,金额\n华东,1,200")
    assert "表.xlsx could not be made. Line 2 has 3 cells" in result.text
    assert [card.name for card in result.cards] == ["表.txt"]
    mended = tools.call("edit_file", {"path": f"artifact:{report_id}", "old_string": "1,200", "new_string": "1200"})
    assert openpyxl.load_workbook(mended.cards[-1].open()).active["B2"].value == 1200


def test_a_word_file_reads_back_as_what_was_written(tools, files):
    tools.call("write_file", {"path": "报告.docx", "content": "# 报告\n\n正文\n"})
    assert files.read_text("报告.docx").split() == ["#", "报告", "正文"]
