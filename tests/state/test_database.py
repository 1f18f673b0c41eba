import multiprocessing
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, timedelta

import pytest

from echo_storage import (
    CheckpointStore,
    ConflictError,
    CorruptError,
    Cost,
    Database,
    InvalidArgumentError,
    NewerFormatError,
    NotFoundError,
)
from tests.support import HAS_MODES, in_threads, needs_fork

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


@pytest.fixture
def db(layout):
    with Database(layout) as database:
        yield database


def test_the_file_is_private_in_wal_mode_with_foreign_keys(layout, db):
    assert not layout.home.exists()
    with db.transaction() as connection:
        tables = {row[0] for row in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        with pytest.raises(sqlite3.IntegrityError):
            connection.execute("INSERT INTO messages VALUES (1, 'nobody', 'user', '', NULL, 0)")
    assert tables >= {"sessions", "messages", "tool_calls", "cron_jobs", "cost_records", "approvals", "migrations"}
    if HAS_MODES:
        assert [path.stat().st_mode & 0o777 for path in layout.data_dir.glob("echo_agent.db*")] == [0o600] * 3


def test_a_chat(db):
    db.save_session("s", user="u", title="销售")
    db.add_message("s", "user", "'); DROP TABLE messages; --", data={"files": []})
    db.add_messages("s", [("assistant", "好"), ("user", "谢谢")])
    db.add_message("other", "user", "x")
    db.add_tool_call("s", "ls", {"path": "/"}, "empty", is_error=True)
    db.add_cost("m", 1, session="s")
    assert [each.content for each in db.messages("s", last=2)] == ["好", "谢谢"]
    assert db.messages("s")[0].data == {"files": []} and db.messages("s")[0].created.tzinfo
    assert [(each.arguments, each.is_error) for each in db.tool_calls("s")] == [({"path": "/"}, True)]
    assert ([each.title for each in db.sessions(user="u")], len(db.sessions())) == (["销售"], 2)
    assert db.delete_session("s")
    assert (db.messages("s"), db.tool_calls("s"), len(db.messages("other")), len(db.costs())) == ([], [], 1, 1)


def test_a_session_of_none_is_never_stored(db):
    db.save_session(None, title="No chat")  # Programs written against 0.1 rely on this passing.
    db.add_cost("model", 1, session=None)
    for refused in (lambda: db.save_session(""), lambda: db.add_message(None, "user", "Hello")):
        with pytest.raises(InvalidArgumentError):
            refused()
    assert db.sessions() == []


def test_calls_join_a_transaction_and_a_failed_one_leaves_nothing(db):
    with pytest.raises(KeyError), db.transaction():
        db.add_message("s", "user", "lost")
        raise KeyError
    with db.transaction():
        db.add_message("s", "user", "kept")
        for bad in ([("user", "a"), ("user", "\ud800")], [("user", "a"), {"role": "user", "content": "b"}]):
            with pytest.raises(InvalidArgumentError):
                db.add_messages("s", bad)
    assert [each.content for each in db.messages("s")] == ["kept"]


def test_one_of_many_claims_a_job_that_is_due(db):
    db.save_job("report", "0 12 * * *", NOON + timedelta(microseconds=7), payload=[1])
    db.save_job("paused", "", None)
    assert db.jobs_due(NOON) == []
    [job] = db.jobs_due(NOON + timedelta(hours=1))
    assert sum(in_threads(lambda index: db.claim_job(job, NOON + timedelta(days=1)), 8)) == 1
    assert (job.payload, db.jobs_due(NOON + timedelta(hours=1))) == ([1], [])
    assert db.delete_job("paused") and [each.name for each in db.jobs()] == ["report"]


def test_costs_by_day_and_model(db):
    for model, hours in (("a", 0), ("a", 5), ("b", 0)):
        db.add_cost(model, 0.5, input_tokens=10, output_tokens=1, at=NOON + timedelta(hours=hours))
    assert db.costs() == [Cost(NOON.date(), "a", 2, 20, 2, 1.0), Cost(NOON.date(), "b", 1, 10, 1, 0.5)]
    [late] = db.costs(since=NOON + timedelta(hours=1), utc_offset=timedelta(hours=8))
    assert late.day == date(2026, 1, 2)


def test_an_approval_is_decided_once(db):
    first, second = db.request_approval("s", "rm"), db.request_approval("t", "push", data=1)
    assert db.decide(first, approved=False, by="admin").status == "denied"
    assert ([each.id for each in db.pending_approvals()], db.pending_approvals("s")) == ([second], [])
    with pytest.raises(ConflictError, match="denied"):
        db.decide(first, approved=True)
    with pytest.raises(NotFoundError):
        db.decide(99, approved=True)
    with pytest.raises(InvalidArgumentError):
        db.decide(second, approved="false")


def test_a_hosts_migrations_run_once_and_whole(layout):
    ours = {"1": "CREATE TABLE n(x); INSERT INTO n VALUES (';')", "2": lambda c: c.execute("INSERT INTO n VALUES (2)")}
    with pytest.raises(InvalidArgumentError):
        Database(layout, migrations=ours | {"3": "INSERT INTO n VALUES (3); nonsense"}).jobs()
    in_threads(lambda index: Database(layout, migrations=ours).jobs(), 8)
    with Database(layout).transaction() as connection:
        assert connection.execute("SELECT x FROM n").fetchall() == [(";",), (2,)]


@pytest.mark.parametrize(
    ("script", "error"),
    [
        ("CREATE TABLE sessions(x)", CorruptError),
        ("PRAGMA application_id=1164142703; PRAGMA user_version=2", NewerFormatError),
        (None, CorruptError),
    ],
)
def test_what_is_not_ours_or_is_newer_is_refused_untouched(layout, db, script, error):
    layout.ensure().database_file.write_text("" if script else "not a database at all")
    if script:
        with closing(sqlite3.connect(layout.database_file)) as other:
            other.executescript(script)
    before = layout.database_file.read_bytes()
    with pytest.raises(error):
        db.add_message("s", "user", "x")
    assert layout.database_file.read_bytes() == before


def test_an_open_database_sees_a_restore(layout, db):
    db.add_message("s", "user", "before")
    taken = CheckpointStore(layout).create()
    db.add_message("s", "user", "after")
    CheckpointStore(layout).restore(taken, database=True)
    assert len(db.messages("s")) == len(Database(layout).messages("s")) == 1


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_opens_its_own_connection(db):
    with db.transaction() as connection:
        connection.execute("CREATE TABLE t(x)")

    def child():
        with db.transaction() as own:
            assert own is not connection
            own.execute("INSERT INTO t VALUES (1)")
        db.close()

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(60)
    with db.transaction() as again:
        assert (process.exitcode, again.execute("SELECT count(*) FROM t").fetchone()[0]) == (0, 1)
