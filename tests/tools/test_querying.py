import io
import json

import openpyxl
import pytest

from echo_storage import Toolbox
from echo_storage.spaces import querying as spaces_querying
from echo_storage.tools import querying
from tests.support import router
from tests.tables.reading import run_here


@pytest.fixture
def files(on_disk, monkeypatch):
    monkeypatch.setattr(spaces_querying, "run_job", run_here)
    files = router(on_disk(storage={"fsync": False}))
    files.write("a.csv", "报表\n地区,金额\n华东,1.50\n=1+1,NA\n合计,9\n")
    return files


def call(files, toolbox=None, **arguments):
    toolbox = toolbox or Toolbox("chat-1", files=files, include="all")
    return toolbox.call("query_table", {"path": "a.csv", **arguments})


def spec_of(toolbox):
    return next((spec for spec in toolbox.specs if spec.name == "query_table"), None)


def test_sql_may_come_in_a_code_fence(files):
    assert call(files, sql="```sql\nFROM t\n```").text == call(files, sql="FROM t").text


def test_a_warning_is_first_and_other_notes_follow_the_rows(files):
    warning, *lines = call(files, sql="FROM t").text.splitlines()
    assert warning.startswith("Warning: Row 5 ('合计')")
    assert lines[:5] == ["地区\t金额", "华东\t1.50", "=1+1\tNULL", "合计\t9.00", "[3 rows]"]
    assert "Left out as titles: row 1 ('报表')." in lines[5:]


def test_without_sql_it_shows_the_columns(files):
    assert 'has 3 rows. Columns: "地区" VARCHAR, "金额" DECIMAL(38,2).' in call(files).text


def test_rows_that_do_not_fit_are_announced_and_the_warning_stays(files):
    small = Toolbox("chat-1", files=files, include="all", max_result_bytes=2000)
    text = call(files, small, sql="SELECT repeat('长', 30) || chr(10) FROM t, range(50)").text
    assert len(text.encode()) <= 2000
    assert text.startswith("Warning:")
    assert f"[Only the first {text.count('长' * 30)} rows. There are more." in text


def test_other_files_can_be_joined(files):
    files.write("b.csv", "地区,经理\n华东,王\n")
    assert "王\t1.50" in call(files, sql="SELECT 经理, 金额 FROM t JOIN t2 USING (地区)", others=["b.csv"]).text


def test_save_as_has_every_row_as_real_values(files):
    result = call(files, sql="SELECT 地区, 金额 FROM t, range(400) ORDER BY 金额", save_as="/User/结果.xlsx")
    assert result.text.startswith("Warning:")
    assert "It has 1,200 rows." in result.text
    assert [card.path for card in result.cards] == ["/User/结果.xlsx"]
    rows = list(openpyxl.load_workbook(io.BytesIO(files.read_bytes("/User/结果.xlsx"))).active.rows)
    assert len(rows) == 1201
    assert [cell.value for cell in rows[1]] == ["华东", 1.5]
    assert (rows[-1][0].value, rows[-1][0].data_type) == ("=1+1", "s")


def test_a_saved_csv_is_disarmed(files):
    call(files, save_as="out.csv")
    assert "'=1+1" in files.read_text("out.csv")


def test_save_as_saves_nothing_rather_than_a_part(files, monkeypatch):
    monkeypatch.setattr(querying, "MAX_SAVED_ROWS", 2)
    assert call(files, save_as="out.csv").code == "limit"
    assert not files.exists("out.csv")


def test_save_as_does_not_replace_what_it_reads(files):
    assert "would be lost" in call(files, save_as="/Workspace/a.csv").text
    assert files.read_text("a.csv").startswith("报表")


def test_it_is_asked_for_and_saves_only_beside_write_file(files):
    assert spec_of(Toolbox("chat-1", files=files)) is None
    spec = spec_of(Toolbox("chat-1", files=files, include=["query_table"]))
    assert not spec.read_only
    assert len(json.dumps({"name": spec.name, "description": spec.description, "parameters": spec.parameters})) < 800

    reader = Toolbox("chat-1", files=files, include="all", exclude=["write_file"])
    assert spec_of(reader).read_only
    assert call(files, reader, save_as="out.csv").is_error
    assert not files.exists("out.csv")
