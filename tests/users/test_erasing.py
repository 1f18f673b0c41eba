"""After an erasure no byte of the user's is left, and nobody else has lost one."""

import inspect
import json
import os
import threading
import uuid

import pytest

import echo_storage
from echo_storage import (
    AuditLog,
    BusyError,
    CheckpointStore,
    Database,
    InvalidArgumentError,
    Layout,
    MemoryStore,
    NewerFormatError,
    SpillStore,
    Toolbox,
    copy_to_bucket,
)
from echo_storage.layout.owners import user_folder, users_volume
from echo_storage.spaces import applying
from echo_storage.state.database import connections
from echo_storage.users import Users, erasing
from echo_storage.users.holdings import COMPONENTS
from echo_storage.volume.commit import temporary_name
from tests import bucket
from tests.support import killed, router
from tests.users.doors import everything, files_of, places_with, store_everywhere

WORD = "zebrafinch"
OTHER_WORD = "kingfisher"


@pytest.fixture
def quick(on_disk):
    return on_disk(storage={"fsync": False})


def test_no_byte_is_left_while_the_service_runs(on_disk, new_storage):
    layout = on_disk(storage={"fsync": False, **new_storage()}, observability={"audit_max_mb": 0.0005})
    users = Users(layout)
    is_on_disk = layout.config.storage.url is None
    stop = threading.Event()
    served = []

    def serve(database):
        tools = Toolbox("chat-1", files=router(layout, "u3"), audit=AuditLog(layout))
        while not stop.wait(0.05):
            served.append(tools.call("write_file", {"path": "/User/a", "content": str(len(served))}).is_error)
            database.add_message("busy", "user", "still here")

    with Database(layout) as database:
        store_everywhere(layout, database, "u4", OTHER_WORD)
        # Last, so that none of its free pages is used again.
        store_everywhere(layout, database, "u42", WORD, documents=is_on_disk)
        CheckpointStore(layout).create()
        before = everything(layout)
        others_usage = users.usage("u4")
        plan = users.erase("u42", drop_checkpoints=True, dry_run=True)
        assert places_with(everything(layout), WORD) == places_with(before, WORD)
        holders = " ".join(places_with(before, WORD))
        places = ("/files/", "/history/", "/sets/", "spill/", "artifacts/", "users/", "logs/", "-wal", ".pack")
        assert [place for place in places if place not in holders] == []
        assert ("/text/" in holders) == is_on_disk

        service = threading.Thread(target=serve, args=[database])
        service.start()
        try:
            erasure = users.erase("u42", drop_checkpoints=True)
        finally:
            stop.set()
            service.join()

        after = everything(layout)
        assert places_with(after, WORD) == places_with(after, user_folder("u42")) == []
        assert erasure.erased.keys() == plan.erased.keys() >= {"spaces", "database", "audit", "checkpoints"}
        assert {"shared spaces", "backups"} <= erasure.kept.keys()
        assert not any(served)
        assert len(database.messages("busy")) == len(list(AuditLog(layout).read(user="u3"))) == len(served)

        assert users.usage("u4") == others_usage
        theirs = [name for name in places_with(before, OTHER_WORD) if "/files/" in name or "/sets" in name]
        assert [after[name] for name in theirs] == [before[name] for name in theirs]
        assert files_of(layout, "u4").draft(f"draft {OTHER_WORD}").read_text(f"/Team/{OTHER_WORD}.md")
        assert OTHER_WORD in next(AuditLog(layout).read(user="u4"))["arguments"]["path"]
    assert next(AuditLog(layout).read(user="u42"))["tool"] == "write_file"
    assert "u42" not in users.list() and "u4" in users.list()
    assert users.usage("u42") == users.erase("u42").erased == {}


def test_every_store_takes_part_or_is_known_to_have_no_owner(quick):
    """A new store belongs in `users/holdings.py` and in `store_everywhere`, unless it cannot tell whose its data is."""
    handled_apart = {"logs", "checkpoints"}
    assert quick.usage().keys() <= {*COMPONENTS, *erasing.WITHOUT_OWNER, *handled_apart}

    stores = set()
    for name in echo_storage.__all__:
        exported = getattr(echo_storage, name)
        if inspect.isclass(exported) and "layout" in inspect.signature(exported.__init__).parameters:
            stores.add(name)
    searched = {"SpaceRouter", "SpillStore", "ArtifactStore", "MemoryStore", "Database", "AuditLog", "CheckpointStore"}
    without_owner = {"Cache", "CredentialStore", "KnowledgeBase", "Logs", "SessionStore", "SkillStore", "TaskList"}
    assert stores - searched - without_owner <= {"Sweeper", "Users", "Service"}


def erase_in(home):
    Users(Layout(home, None, overrides={"storage": {"fsync": False}})).erase("u42")


def test_a_killed_erasure_is_finished_by_the_next(quick):
    with Database(quick) as database:
        store_everywhere(quick, database, "u42", WORD)
    assert killed("rmdir", 20, erase_in, quick.home)
    assert "u42" in Users(quick).list()
    erase_in(quick.home)
    assert places_with(everything(quick), WORD) == []


def test_a_failure_says_so_and_a_reader_of_old_pages_is_not_passed_over(quick, monkeypatch):
    monkeypatch.setattr(connections, "LOCK_SECONDS", 0.05)
    with Database(quick) as database, database._connection() as reader:
        database.save_session("chat", user="u42", title=WORD)
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM sessions").fetchall()
        with pytest.raises(BusyError, match=r"not finished.*again"):
            Users(quick).erase("u42")
        reader.execute("COMMIT")
        Users(quick).erase("u42")
        assert places_with(everything(quick), WORD) == []


def test_checkpoints_are_named_until_they_are_dropped(quick):
    store = CheckpointStore(quick)
    without_database = store.create()
    with Database(quick) as database:
        database.save_session("chat", user="u42", title=WORD)
    store.create(pin=True)
    assert "1 of the checkpoints" in Users(quick).erase("u42").kept["checkpoints"]
    assert places_with(everything(quick), WORD)
    assert "checkpoints" not in Users(quick).erase("u42", drop_checkpoints=True).kept
    assert places_with(everything(quick), WORD) == []
    assert [each.id for each in store.list()] == [without_database.id] and store.verify() == []


def test_what_an_earlier_release_stored_is_found_without_a_record(quick):
    tools = Toolbox("chat-1", files=router(quick, "张三"), spill=SpillStore(quick), audit=AuditLog(quick))
    tools.call("write_file", {"path": "/User/a", "content": WORD})
    tools.offload("shell", WORD * 9000)
    users_volume(quick).erase()
    record = json.loads(quick.tool_audit_file.read_text("utf-8"))
    del record["session_key"]  # Version 0.1 wrote only `session`.
    (quick.logs_dir / "tool_audit.jsonl.1").write_text(json.dumps(record) + "\n")
    quick.tool_audit_file.write_text(f'{{"user": "张三", "arguments": "{WORD}\nnot JSON\n', "utf-8")
    (quick.logs_dir / "tool_audit.jsonl.2.gz").write_bytes(b"")
    assert "tool_audit.jsonl.2.gz" in Users(quick).erase("张三").kept["compressed logs"]
    assert places_with(everything(quick), WORD) == []
    assert quick.tool_audit_file.read_text("utf-8") == "not JSON\n"


def test_a_move_to_the_bucket_leaves_nothing_behind(quick, on_disk, s3):
    router(quick, "u42").write(f"/User/{WORD}", WORD)
    MemoryStore(quick, user="u42").set("a", WORD)
    moved = on_disk(storage=bucket.storage(s3.port, uuid.uuid4().hex))
    copy_to_bucket(moved)
    assert "other hosts" in Users(moved).erase("u42").kept
    assert places_with(everything(moved), WORD) == []


def test_a_commit_that_was_killed_is_rolled_back_first(quick):
    draft = files_of(quick, "u42").draft("proposal")
    for name in "abc":
        draft.write(f"/Team/{name}", WORD)
    assert killed("getlogin", 0, commit_in, quick.home, quick.workspace)
    assert files_of(quick, "u4").glob("/Team/*")
    Users(quick).erase("u42")
    assert not files_of(quick, "u4").glob("/Team/*")


def commit_in(home, workspace):
    """It asks for the login, at which it is killed, after the first file."""
    put = applying._put
    applying._put = lambda step, guard: put(step, guard) and os.getlogin()
    files_of(Layout(home, workspace, overrides={"storage": {"fsync": False}}), "u42").draft("proposal").commit()


def test_a_user_who_comes_back_is_listed_again(quick):
    files = router(quick, "u42")
    files.write("/User/a", "first")
    Users(quick).erase("u42")
    files.write("/User/a", "second")
    assert Users(quick).list() == ["u42"]


def test_a_later_releases_data_is_refused_untouched(quick):
    router(quick, "u42").write("/User/a", WORD)
    (quick.spaces_dir / "format.json").write_text(json.dumps({"version": 2}))
    with pytest.raises(NewerFormatError):
        Users(quick).erase("u42")
    assert places_with(everything(quick), WORD)


@pytest.mark.parametrize("user", ["", None, 42])
def test_what_is_no_id_erases_nothing(quick, user):
    with pytest.raises(InvalidArgumentError):
        Users(quick).erase(user)


def test_the_copy_of_a_log_that_a_killed_erasure_left_goes_too(on_disk):
    layout = on_disk()
    AuditLog(layout).append(tool="exec", user="u42", arguments={"command": "their words"})
    copy = layout.logs_dir / temporary_name()
    copy.write_bytes((layout.logs_dir / "tool_audit.jsonl").read_bytes())
    unrelated = layout.logs_dir / temporary_name()
    unrelated.write_text("a trace that is being written")

    echo_storage.Users(layout).erase("u42", dry_run=True)
    assert copy.exists()
    echo_storage.Users(layout).erase("u42")
    assert not copy.exists() and unrelated.exists()
