import io
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import pytest

from echo_storage import InvalidArgumentError, LimitError, MissingExtraError, NotFoundError, NotTextError
from echo_storage.spaces import querying
from echo_storage.tables import database, selecting
from echo_storage.units import MB
from tests.support import router
from tests.tables.reading import run_here, workbook

SALES = '销售报表\n地区,金额\n华东,"¥1,200.10"\n华北,0.20\n华东,NA\n合计,"1,200.30"\n'
BY_REGION = "SELECT 地区, sum(金额) AS 合计 FROM t GROUP BY 1 ORDER BY 2"
TOTALS = [("华北", Decimal("0.20")), ("华东", Decimal("1200.10"))]
ENDLESS = "SELECT sum(hash(a.range + b.range)) FROM range(1000000) a, range(1000000) b"


@pytest.fixture
def kinds(monkeypatch):
    """The job runs in this process. Gives the kind of each input that it was sent."""
    sent = []

    def run(job, inputs, request, name):
        sent.extend(source.kind for source in request["sources"])
        return run_here(job, inputs, request, name)

    monkeypatch.setattr(querying, "run_job", run)
    return sent


@pytest.fixture
def local(on_disk, kinds):
    files = router(on_disk(storage={"fsync": False}))
    files.write("a.csv", SALES)
    return files


def test_a_workbook_is_totalled_in_the_converters_process(files):
    rows = [["销售报表"], ["地区", "金额"], ["华东", "¥1,200.10"], ["华北", 0.2], ["合计", "=SUM(B3:B4)"]]
    files.write("/User/a.xlsx", workbook(rows))
    result = files.query("/User/a.xlsx", BY_REGION)
    assert result.columns == ["地区", "合计"]
    assert result.rows == TOTALS
    assert not result.truncated
    assert files.query("/User/a.xlsx", BY_REGION) == result


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gb18030", "utf-16"])
def test_a_csv_file_may_have_any_encoding_and_any_name(local, encoding):
    local.write("export.xls", SALES.replace("¥", "￥").encode(encoding))
    assert local.query("export.xls", BY_REGION).rows == TOTALS


def test_without_sql_the_notes_describe_each_table(local):
    local.write("a.xlsx", workbook([["地区", "金额"], ["华东", 1.5], ["华北", 2]], 成本=[["日期"], [date(2024, 1, 2)]]))
    result = local.query("a.xlsx", limit=1)
    assert result.rows == [("华东", Decimal("1.5"))]
    assert result.truncated
    assert result.notes[:2] == [
        'Table t (sheet \'销售\', A1:B3) has 2 rows. Columns: "地区" VARCHAR, "金额" DECIMAL(38,1).',
        'Table "成本" (sheet \'成本\', A1:A2) has 1 row. Columns: "日期" DATE.',
    ]
    assert not local.query("a.xlsx", limit=2).truncated


def test_sheets_and_other_files_go_by_their_names(local):
    sheets = {"Q 1": [["a", "x"], ["p", 1]], "T2": [["a", "x"], ["p", 20]], "空": []}
    local.write("b.xlsx", workbook([["Read me first"], ["Exported by the shop"]], **sheets))
    sql = 'SELECT t.x, q.x, own.x, (SELECT count(*) FROM t2) FROM t, "q 1" q, t_T2 own'
    assert local.query("b.xlsx", sql, others=["a.csv"]).rows == [(1, 1, 20, 3)]
    assert local.query("b.xlsx", "SELECT x FROM t", sheet=" t2").rows == [(20,)]
    with pytest.raises(InvalidArgumentError, match=r"no sheet '空' with a table.*'销售', 'Q 1', 'T2'"):
        local.query("b.xlsx", sheet="空")


def test_a_hidden_sheet_is_not_the_first(local):
    def hide(sheet):
        sheet.parent.active = sheet.parent.create_sheet("封面")
        sheet.sheet_state = "hidden"

    local.write("b.xlsx", workbook([["a", "x"], ["p", 1]], change=hide, New=[["a", "x"], ["p", 2]]))
    result = local.query("b.xlsx", "SELECT x FROM t")
    assert result.rows == [(2,)]
    assert result.notes == ["t is only the sheet 'New'. The other sheets: '销售'."]


def test_warnings_come_first_and_name_a_second_table(local):
    local.write("b.csv", "Report\na,x\np,1\nq,2\nTotal,9\n\nb,y\nr,5\n")
    result = local.query("b.csv", "SELECT sum(x) FROM t")
    assert result.rows == [(12,)]
    assert result.notes[0].startswith("Warning: The file has 2 tables, which are not added together.")
    assert '"t_2" (A7:B8)' in result.notes[0]
    assert result.notes[1].startswith("Warning: Row 5 ('Total')")
    assert local.query("b.csv", "SELECT y FROM t_2").rows == [(5,)]


def test_a_parquet_file_keeps_its_types(local, tmp_path):
    duckdb.execute(f"COPY (SELECT '007' AS id, 1.50 AS x, [1, 2] AS l) TO '{tmp_path}/a.parquet'")
    whole = (tmp_path / "a.parquet").read_bytes()
    local.write("a.parquet", whole)
    assert local.query("a.parquet").rows == [("007", Decimal("1.50"), [1, 2])]
    for damaged in (whole[:-9], whole[:20] + whole[-8:]):
        local.write("a.parquet", damaged)
        with pytest.raises(NotTextError, match=r"/Workspace/a\.parquet is damaged"):
            local.query("a.parquet")


def test_values_come_back_in_their_own_types(local):
    local.write("b.csv", 'd,start,hours,ok,"say ""it"""\n2024/1/2,8:30,26:00,TRUE,"a,""b""\r\nc"\n')
    sql = "SELECT *, d + start, {'a': 1.5}, TIMESTAMPTZ '2024-01-01 08:00+08', 'x'::BLOB, NULL FROM t;"
    [row] = local.query("b.csv", sql).rows
    assert row[:5] == (date(2024, 1, 2), time(8, 30), timedelta(hours=26), True, 'a,"b"\r\nc')
    moments = [datetime.fromisoformat(text) for text in ("2024-01-02 08:30", "2024-01-01")]
    assert row[5:] == (moments[0], {"a": Decimal("1.5")}, moments[1], b"x", None)


@pytest.mark.parametrize("sql", ["SELECT 销售额 FROM t", "SELECT * FROM sales"])
def test_a_wrong_name_gets_the_real_ones(local, sql):
    with pytest.raises(InvalidArgumentError, match=r'"地区" VARCHAR, "金额" DECIMAL'):
        local.query("a.csv", sql)


def test_the_sum_of_an_ambiguous_column_is_an_error_that_names_the_cell(local):
    local.write("b.csv", "a;x\np;1,200\nq;800\n")
    with pytest.raises(InvalidArgumentError, match="B2 '1,200' is ambiguous"):
        local.query("b.csv", "SELECT sum(x) FROM t")


def test_sql_reaches_no_file_or_setting_of_the_host(local, tmp_path):
    (secret := tmp_path / "secret.csv").write_text("a\nswordfish\n")
    for sql in [
        f"SELECT * FROM '{secret}'",
        f"SELECT * FROM read_text('{secret}')",
        f"SELECT (SELECT count(*) FROM t, glob('{tmp_path}/*'))",
        f"COPY t TO '{tmp_path}/out.csv'",
        f"ATTACH '{tmp_path}/out.db'",
        "SELECT 1; SELECT 2",
        "SET enable_external_access = true",
        "LOAD json",
        "PRAGMA database_list",
        "SHOW TABLES",
        "SELECT current_setting('secret_directory')",
        "SELECT ('secret_directory').current_setting()",
        "FROM duckdb_settings()",
        "FROM query('FROM duckdb_settings()')",
        "WITH pg_settings AS (FROM pg_settings) FROM pg_settings",
        "FROM information_schema.views",
        "WITH x AS (DELETE FROM t RETURNING *) FROM x",
    ]:
        with pytest.raises(InvalidArgumentError) as raised:
            local.query("a.csv", sql)
        assert "swordfish" not in str(raised.value)
        assert "/dev/fd" not in str(raised.value)
    assert not list(tmp_path.glob("out.*"))


def test_the_database_is_locked_whatever_sql_is_let_through(tmp_path):
    (secret := tmp_path / "secret.csv").write_text("a\n1\n")
    with database.connect(64 * MB) as locked:
        database.lock(locked, [])
        for sql in (f"FROM '{secret}'", f"COPY (SELECT 1) TO '{tmp_path}/out.csv'", f"LOAD '{tmp_path}/x'"):
            with pytest.raises(duckdb.PermissionException):
                locked.execute(sql)
        with pytest.raises(duckdb.InvalidInputException, match="locked"):
            locked.execute("SET memory_limit = '1TB'")
        # With these off, DuckDB opens no address and fetches no extension.
        settings = ("enable_external_access", "autoload_known_extensions", "autoinstall_known_extensions")
        assert [locked.execute(f"SELECT current_setting('{name}')").fetchone() for name in settings] == [(False,)] * 3


def test_a_query_past_its_time_or_memory_is_stopped(on_disk, monkeypatch):
    files = router(on_disk())
    files.write("a.csv", SALES)
    monkeypatch.setattr(querying, "MAX_MEMORY", 32 * MB)
    with pytest.raises(LimitError, match="memory limit of 32"):
        files.query("a.csv", "SELECT list(range) FROM range(1000000000)")
    monkeypatch.setattr(querying, "MAX_SECONDS", 0.2)
    with pytest.raises(LimitError, match=r"time limit of 0\.2 s"):
        files.query("a.csv", ENDLESS)


def test_a_result_is_bounded(local, monkeypatch):
    assert len(local.query("a.csv", "FROM range(1000000000000)").rows) == 1000
    monkeypatch.setattr(selecting, "MAX_RESULT_BYTES", MB)
    with pytest.raises(LimitError, match="result is over"):
        local.query("a.csv", "SELECT repeat('x', 2000) FROM range(1000)")


def test_tables_are_cached_for_their_owner_until_the_file_changes_or_is_purged(configured, kinds):
    layout = configured()
    ann = router(layout, "ann")
    bo = router(layout, "bo")
    for files in (ann, bo):
        files.write("/User/a.csv", SALES)
    with pytest.raises(InvalidArgumentError):
        ann.query("/User/a.csv", "SELECT wrong FROM t")
    assert ann.query("/User/a.csv", BY_REGION) == bo.query("/User/a.csv", BY_REGION)
    assert kinds == ["delimited", "bundle", "delimited"]

    ann.write("/User/a.csv", "a,x\np,1\n")
    assert ann.query("/User/a.csv").rows == [("p", 1)]
    ann.purge("/User/a.csv")
    ann.write("/User/a.csv", SALES)
    ann.query("/User/a.csv")
    assert kinds[3:] == ["delimited", "delimited"]


def test_a_damaged_cache_is_passed_over(local, tmp_path):
    local.query("a.csv")
    [cached] = tmp_path.rglob("*.tables")
    cached.write_bytes(cached.read_bytes()[:-10])
    assert local.query("a.csv", BY_REGION).rows == TOTALS


def test_a_file_that_is_purged_during_its_query_leaves_no_tables(local, tmp_path, monkeypatch):
    def run(*arguments):
        local.purge("a.csv")
        return run_here(*arguments)

    monkeypatch.setattr(querying, "run_job", run)
    local.query("a.csv")
    assert not list(tmp_path.rglob("*.tables"))


@pytest.mark.parametrize(
    ("name", "content", "error", "cause"),
    [
        ("b.csv", b"", InvalidArgumentError, "has no table"),
        ("b.csv", b"a,x\np,1,200\n", NotTextError, "/Workspace/b.csv has more cells in row 2"),
        ("b.png", b"\x89PNG\r\n\x1a\n\0\0\0", NotTextError, "is not a table"),
        ("b.pdf", b"%PDF-1.4\n\0", NotTextError, "is not a table"),
    ],
)
def test_a_file_without_a_table_says_why(local, name, content, error, cause):
    local.write(name, io.BytesIO(content))
    with pytest.raises(error, match=cause):
        local.query("a.csv", others=[name])


def test_wrong_arguments_are_refused(local):
    for wrong in ({"sql": 1}, {"sql": "SELECT '\0'"}, {"sheet": 0}, {"limit": -1}, {"others": 3}):
        with pytest.raises(InvalidArgumentError):
            local.query("a.csv", **wrong)
    with pytest.raises(NotFoundError):
        local.query("a.csv", others="missing.csv")


def test_without_duckdb_the_error_names_the_extra(on_disk, monkeypatch):
    files = router(on_disk())
    files.write("a.csv", SALES)
    monkeypatch.setitem(sys.modules, "duckdb", None)
    with pytest.raises(MissingExtraError, match=r"\[tables\]"):
        files.query("a.csv")


def test_a_notebook_shows_a_result_as_a_table_of_text(local):
    page = local.query("a.csv", "SELECT '<b>' AS \"<i>\", 金额, TIMESTAMP '2024-01-01' FROM t", limit=1)._repr_html_()
    for shown in ("<table", "&lt;b&gt;", "&lt;i&gt;", ">1200.10<", ">2024-01-01 00:00:00<", "more rows", "合计"):
        assert shown in page
