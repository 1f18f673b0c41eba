"""Listing, measuring and exporting users."""

import io
import json
import time
import zipfile

import pytest

from echo_storage import (
    AgentSpace,
    ConfigError,
    Database,
    InvalidArgumentError,
    MemoryStore,
    SpaceRouter,
    SpillStore,
    Usage,
)
from echo_storage.layout.owners import session_key, session_owners, user_folder, users_volume
from echo_storage.state.user_folders import sweep_user_folders
from echo_storage.units import DAY
from echo_storage.users import Users
from tests.support import HAS_MODES, days_on, disk_only, router
from tests.users.doors import store_everywhere


def exported(users, user):
    stream = io.BytesIO()
    users.export(user, stream)
    with zipfile.ZipFile(stream) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_an_unknown_user_is_an_empty_result_and_creates_nothing(layout):
    users = Users(layout)
    router(layout).exists("/User/a")
    erasure = users.erase("nobody", drop_checkpoints=True)
    assert users.list() == []
    assert users.usage("nobody") == exported(users, "nobody") == erasure.erased == erasure.kept == {}
    assert not layout.home.exists()


def test_users_are_recorded_by_every_store_that_knows_them(layout):
    router(layout, "../张 三").write("/Workspace/shared", "a")
    MemoryStore(layout, user="U1").set("a", 1)
    SpillStore(layout).save(session_key("chat", "u1"), "shell", "a")
    SpillStore(layout).save(session_key('["forged", "chat"]', None), "shell", "a")
    with Database(layout) as database:
        database.save_session("chat", user="saved")
        database.add_message(session_key("chat", "keyed"), "user", "你好")
        database.add_message("nobody's", "user", "a")
    assert Users(layout).list() == ["../张 三", "U1", "keyed", "saved", "u1"]
    assert Users(layout).usage("keyed")["database"] == Usage(1, 6)
    assert Users(layout).usage("\ud800") == {}


def test_usage_tells_live_files_from_history(layout):
    router(layout).write("/User/a", "old")
    router(layout).write("/User/a", "newer")
    router(layout).write("/Workspace/shared", "not theirs alone")
    usage = Users(layout).usage("u1")
    assert (usage["files"], usage["history"], usage["spaces"]) == (Usage(1, 5), Usage(1, 3), Usage(2, 8))
    assert usage["spill"] == Usage(0, 0)


@disk_only
def test_an_export_has_all_of_one_user_and_nothing_of_another(on_disk, new_storage, tmp_path):
    layout = on_disk(storage={"fsync": False, **new_storage()})
    with Database(layout) as database:
        store_everywhere(layout, database, "u42", "斑马")
        database.save_session("other", user="u4", title="kingfisher")
    router(layout, "u4").write("/User/a", "kingfisher")
    found = exported(Users(layout), "u42")
    assert found["User/斑马/live.md"].decode() == "斑马 live"
    notes = {data.decode() for name, data in found.items() if name.startswith("Workspace")}
    assert notes == {"斑马 analyst", "斑马 writer"}
    expected = {
        "history": "斑马 old",
        "change_sets": "斑马 nested",
        "memories": "斑马 remembered",
        "chats": "斑马 said",
        "spill": "斑马 spilled",
        "artifacts": "斑马 reported",
        "toolboxes": "斑马.txt",
        "audit": "斑马.txt",
    }
    for name, words in expected.items():
        assert words in str(json.loads(found[f"{name}.json"])), name
    assert not any(b"kingfisher" in data for data in found.values())

    Users(layout).export("u42", tmp_path / "导出" / "u42.zip")
    with zipfile.ZipFile(tmp_path / "导出" / "u42.zip") as archive:
        assert archive.namelist() == list(found)
    if HAS_MODES:
        assert (tmp_path / "导出" / "u42.zip").stat().st_mode & 0o077 == 0


@disk_only
def test_spaces_name_what_has_no_record(layout):
    declared = [AgentSpace("Notes", per_user=True)]
    SpaceRouter(layout, "analyst", "u1", spaces=declared).write("a", "1")
    users_volume(layout).erase()
    [unnamed] = exported(Users(layout), "u1")
    assert unnamed.startswith("agent-")
    assert exported(Users(layout, {"analyst": declared}), "u1") == {"Notes/a": b"1"}


@disk_only
def test_a_damaged_record_stops_no_write_listing_or_erasure(layout):
    users_volume(layout).put(f"{user_folder('u1')}/user.json", b"{")
    assert Users(layout).list() == []
    router(layout, "u1").write("/User/a", "a")
    assert Users(layout).list() == ["u1"]
    users_volume(layout).put(f"{user_folder('u1')}/user.json", b"{")
    assert Users(layout).erase("u1").erased["spaces"] == Usage(1, 1)


def test_a_sessions_mark_lasts_as_long_as_its_data(layout):
    SpillStore(layout).save(session_key("chat", "u1"), "shell", "a")
    later = time.time() + 999 * DAY
    assert not sweep_user_folders(layout, later, dry_run=False).deleted
    SpillStore(layout).sweep(days_on(999))
    assert sweep_user_folders(layout, later, dry_run=False).deleted
    assert list(session_owners(layout)) == []
    assert Users(layout).list() == ["u1"]


def test_bad_arguments(on_disk):
    with pytest.raises(ConfigError):
        Users(on_disk(), [AgentSpace()])
    for target in (None, io.StringIO(), io.BufferedReader(io.BytesIO())):
        with pytest.raises(InvalidArgumentError):
            Users(on_disk()).export("u1", target)
