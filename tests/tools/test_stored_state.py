"""With `persist_state`, the requests of one chat share what the model has made and read."""

import pytest

from echo_storage import BackendError, ConfigError, NewerFormatError, Sweeper, Toolbox
from echo_storage.layout.owners import toolbox_key, users_volume
from tests.support import days_on, disk_only, in_threads, router


def request(layout, user="u1", chat="chat-1", **options):
    return Toolbox(chat, files=router(layout, user), persist_state=True, **options)


def write(tools, name):
    return tools.call("write_file", {"path": f"/User/{name}", "content": "a\nb\nc\nd\n"})


def test_parallel_requests_merge_and_others_see_nothing(layout):
    requests = [request(layout) for _ in range(3)]
    assert not layout.home.exists()
    in_threads(lambda index: write(requests[index], index), 3)
    assert sorted(request(layout).created) == ["/User/0", "/User/1", "/User/2"]
    assert request(layout, user="u2").created == request(layout, chat="chat-2").created == []


@disk_only
def test_what_one_request_deleted_is_not_brought_back_by_another(layout):
    write(request(layout), "old")
    first, second = request(layout), request(layout)
    assert not first.call("delete_file", {"path": "/User/old"}).is_error
    write(second, "new")
    assert second.created == request(layout).created == ["/User/new"]


@disk_only
def test_the_parts_that_two_requests_read_add_up(layout):
    router(layout).write("/User/a", "a\nb\nc\nd\n")
    first, second = request(layout), request(layout)
    first.call("read_file", {"path": "/User/a", "limit": 1})
    second.call("read_file", {"path": "/User/a", "offset": 1, "limit": 1})
    assert request(layout).state["partly_read"] == {"/User/a": [[0, 0, 2, 0]]}
    assert write(request(layout, require_read=True), "a").is_error
    request(layout).call("read_file", {"path": "/User/a", "offset": 2})
    assert not write(request(layout, require_read=True), "a").is_error


@disk_only
def test_a_failed_save_leaves_the_call_standing_and_is_made_up_for(layout, monkeypatch):
    def fail(ours):
        raise BackendError("The disk failed.")

    tools = request(layout)
    with monkeypatch.context() as patch:
        patch.setattr(tools._stored_state, "_merge", fail)
        assert not write(tools, "a").is_error
    assert request(layout).created == []
    tools.call("list_files", {"path": "/User"})
    assert request(layout).created == ["/User/a"]


@disk_only
def test_a_damaged_state_starts_anew_and_a_newer_one_is_refused(layout):
    key = toolbox_key(request(layout).session)
    users_volume(layout).put(key, b"\xff{")
    write(request(layout), "a")
    assert request(layout).created == ["/User/a"]
    users_volume(layout).put(key, b'{"version": 2}')
    with pytest.raises(NewerFormatError):
        request(layout)


def test_the_state_of_a_chat_that_has_ended_is_swept(layout):
    write(request(layout), "a")
    assert not Sweeper(layout).run_once(days_on(29))["users"].deleted
    assert len(Sweeper(layout).run_once(days_on(31))["users"].deleted) == 1
    assert request(layout).created == []


def test_it_needs_a_store():
    with pytest.raises(ConfigError, match="persist_state"):
        Toolbox("chat-1", persist_state=True)
