"""What only a bucket can get wrong: other hosts, lost replies, and servers that ignore conditions."""

import contextlib
import itertools
import os
import random
import subprocess
import sys
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echo_storage import (
    AccessDeniedError,
    ArtifactStore,
    BackendError,
    ConfigError,
    ConflictError,
    InvalidPathError,
    Layout,
    MissingExtraError,
    NotFoundError,
    SpillStore,
    StorageError,
    Sweeper,
    Toolbox,
    copy_to_bucket,
)
from echo_storage.layout import shared_volume
from echo_storage.volume.bucket import ObjectVolume, client, connect, objects
from tests import bucket
from tests.support import WINDOWS, days_on, in_threads, mounted, needs_resource_limits, plant, router


@pytest.fixture
def host(s3, tmp_path):
    """Builds layouts of one bucket. Each has its own home and its own client, as another machine would."""
    prefix = uuid.uuid4().hex

    def build(port=s3.port, home=None, prefix=prefix, options=(), **overrides):
        storage = bucket.storage(port, prefix, **{"user_agent": (name := uuid.uuid4().hex), **dict(options)})
        return Layout(home or tmp_path / name, None, overrides={"storage": storage, **overrides})

    return build


@pytest.fixture
def proxy(s3):
    with bucket.Proxy(s3.port) as running:
        yield running


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(client, "RETRY_SECONDS", 0.3)


def once(method, path_part, fault):
    """A fault for the first matching request only."""
    left = [fault]
    return lambda asked, path, headers: left.pop() if left and asked == method and path_part in path else None


def test_sixteen_writers_on_two_hosts_lose_nothing(host):
    hosts = [host(), host()]
    router(hosts[0]).write("a.txt", "".join(f"<{index}>\n" for index in range(16)))
    draft = ArtifactStore(hosts[0]).create("chat", "a.md").id

    def work(index):
        router(layout := hosts[index % 2]).edit("a.txt", f"<{index}>", f"[{index}]")
        ArtifactStore(layout).append("chat", draft, f"{index} ")
        return router(layout).upload("同名.txt", str(index)).path

    uploads, files = in_threads(work, 16), router(host())
    assert files.read_text("a.txt") == "".join(f"[{index}]\n" for index in range(16))
    assert len(files.history("a.txt")) == 16
    assert sorted(map(int, ArtifactStore(host()).open("chat", draft).read().split())) == list(range(16))
    assert [files.read_text(path) for path in uploads] == list(map(str, range(16)))
    assert not any(layout.home.exists() for layout in hosts)


def test_one_of_several_hosts_racing_to_create_wins(host):
    def create(index, layouts):
        with contextlib.suppress(ConflictError):
            return shared_volume(layouts[index], layouts[index].spill_dir).put("a", b"x", if_absent=True)

    assert sum(map(bool, in_threads(create, 3, [host() for _ in range(3)]))) == 1


FOREIGN = ["notes.txt", "session-0123456789ab/notes.txt", "a.1700000000000000000-xyz", "0" * 32 + "/" + "0" * 16 + "/x"]


def is_bookkeeping(key):
    return key.endswith(("/format.json", "/clock.json", "/user.json"))


@settings(max_examples=10)
@given(
    st.sets(st.tuples(st.sampled_from(["spill", "artifacts", "spaces"]), st.sampled_from(FOREIGN)), max_size=3),
    st.integers(0, 2),
)
def test_two_sweeps_at_once_take_all_that_is_due_and_nothing_foreign(host, foreign, count):
    hosts = [host(prefix=prefix) for prefix in [uuid.uuid4().hex] * 2]
    data = shared_volume(layout := hosts[0], layout.data_dir)
    for index in range(count):
        SpillStore(layout).save(f"chat{index}", "exec", "x")
        ArtifactStore(layout).append("chat", ArtifactStore(layout).create("chat", "a.md").id, "x")
        router(layout).write("a", "x")
    planted = {data.put("/".join(each), b"theirs").key for each in foreign}
    in_threads(lambda index: Sweeper(hosts[index]).run_once(days_on(40)), 2)
    left = {node.key for node in data.walk() if node.kind == "file"}
    assert planted <= left
    assert sorted(key.rpartition("/")[2] for key in left - planted if not is_bookkeeping(key)) == ["a"] * bool(count)


@pytest.mark.parametrize("fault", ["drop", 409, 500, 503])
def test_an_edit_and_an_append_are_applied_once(host, proxy, fault):
    files, artifacts = router(layout := host(proxy.port)), ArtifactStore(layout)
    files.write("a.txt", "x")
    draft = artifacts.create("chat", "a.md").id
    proxy.fault = once("PUT", "/files/", fault)
    files.edit("a.txt", "x", "xx", replace_all=True)
    proxy.fault = once("PUT", ".chunk", fault)
    artifacts.append("chat", draft, "x")
    assert (files.read_text("a.txt"), artifacts.get("chat", draft).size, len(files.history("a.txt"))) == ("xx", 1, 1)


def test_a_lost_reply_is_told_from_a_lost_race_after_another_host_has_written(host, proxy):
    (files := router(host(proxy.port))).write("a.txt", "x y")
    proxy.fault = once("PUT", "/files/", lambda: router(host()).edit("a.txt", "y", "z"))
    files.edit("a.txt", "x", "xx", replace_all=True)
    assert files.read_text("a.txt") == "xx z"


def test_a_delete_or_move_never_takes_a_write_that_it_has_not_seen(host, proxy):
    files, other = router(host(proxy.port)), router(host())
    for name, change in (("a", lambda: files.delete("a")), ("b", lambda: files.move("b", "c"))):
        files.write(name, "old")
        writes = iter([name])
        proxy.fault = lambda method, path, headers, writes=writes: (
            headers.get("x-amz-meta-echo-deleted") and [other.write(each, "new") for each in writes] and None
        )
        change()
    assert (files.read_bytes(files.revert("a").path), files.read_text("c"), files.exists("b")) == (b"new", "new", False)


def test_a_delete_that_died_halfway_hides_the_file_and_frees_its_name(host, proxy, monkeypatch):
    (files := router(host(proxy.port))).write("d/a", "old")
    monkeypatch.setattr(objects, "_DELETE_SECONDS", 0)
    files.delete("d/a")
    assert (files.exists("d/a"), files.ls("d"), files.glob("*")) == (False, [], [])
    monkeypatch.setattr(objects, "LEASE_SECONDS", 1.5)
    assert proxy.count(lambda: files.write("d/a", "new", overwrite=False)) > 5
    assert files.read_text("d/a") == "new"


def test_under_random_faults_every_call_succeeds_once_or_fails_typed(host, proxy):
    files, artifacts = router(layout := host(proxy.port)), ArtifactStore(layout)
    files.write("a.txt", "$")
    draft, chance, done = artifacts.create("chat", "a.md").id, random.Random(1), []
    proxy.fault = lambda *request: chance.choice([*[None] * 7, "drop", 409, 503])
    for index in range(25):
        with contextlib.suppress(StorageError):
            files.edit("a.txt", "$", f"{index} $")
            artifacts.append("chat", draft, f"{index} ")
            done.append(str(index))
    for text in (router(host()).read_text("a.txt"), ArtifactStore(host()).open("chat", draft).read().decode()):
        assert len(set(text.split())) == len(text.split()) and set(done) <= set(text.split()) and len(done) > 20


@pytest.mark.skipif(WINDOWS and not bucket.is_installed(), reason="This system has no SeaweedFS of its own to kill.")
def test_a_killed_server_gives_typed_errors_and_loses_nothing(s3, tmp_path, host, impatient):
    with bucket.Server(tmp_path) as server:
        (files := router(host(server.port))).write("a.txt", "kept")
        server.kill()
        for call in (
            lambda: files.read_text("a.txt"),
            lambda: files.edit("a.txt", "kept", "x"),
            lambda: files.glob("*"),
        ):
            with pytest.raises(BackendError):
                call()
        server.start()
        assert files.read_text("a.txt") == "kept"


@pytest.mark.parametrize("status", [400, 403, 503, "drop"])
def test_the_model_sees_no_bucket_host_or_key(host, proxy, impatient, status):
    tools = Toolbox("chat", files=router(layout := host(proxy.port, prefix="hush")), artifacts=ArtifactStore(layout))
    proxy.fault = lambda *request: status
    for name, arguments in (
        ("ls", {"path": "/User"}),
        ("write_file", {"path": "a", "content": ""}),
        ("artifact_create", {"filename": "a"}),
    ):
        result = tools.call(name, arguments)
        assert result.is_error and not any(word in result.text for word in ("test-", "127.0", "hush"))


@pytest.mark.parametrize("header", ["If-Match", "If-None-Match"])
def test_a_server_that_ignores_a_condition_is_refused(host, proxy, header):
    proxy.ignored = header
    with pytest.raises(ConfigError, match="conditional"):
        router(host(proxy.port)).write("a", "x")
    assert router(host()).glob("*") == []


@pytest.mark.parametrize("busy", [409, 429, 500])
@pytest.mark.parametrize("header", ["If-Match", "If-None-Match"])
def test_a_busy_answer_is_no_proof_of_conditional_writes(host, proxy, header, busy):
    answers = itertools.cycle([None, busy])
    proxy.ignored = header
    proxy.fault = lambda method, path, headers: next(answers) if method == "PUT" else None
    with pytest.raises(ConfigError, match="conditional"):
        router(host(proxy.port)).write("a", "x")


def test_a_busy_server_that_honours_conditions_is_accepted(host, proxy):
    answers = itertools.cycle([None, 429])
    proxy.fault = lambda method, path, headers: next(answers) if method == "PUT" else None
    assert router(host(proxy.port)).write("a", "x").size == 1


@pytest.mark.parametrize(
    ("status", "code", "error", "cause"),
    [
        (301, "PermanentRedirect", BackendError, "another region"),
        (403, "AccessDenied", AccessDeniedError, "its keys"),
        (404, "NoSuchBucket", ConfigError, "does not exist"),
        (501, "NotImplemented", BackendError, "501"),
        (507, "XMinioStorageFull", BackendError, "full"),
    ],
)
def test_a_lasting_failure_names_its_cause_and_is_not_retried(host, proxy, status, code, error, cause):
    files = router(host(proxy.port))
    files.write("a", "x")
    proxy.fault = lambda *request: bucket.refusal(status, code)
    for call in (lambda: files.ls("/Workspace"), lambda: files.read_text("a"), lambda: files.write("b", "x")):
        proxy.requests.clear()
        with pytest.raises(error, match=cause):
            call()
        assert len(proxy.requests) <= 3


def test_keys_that_may_not_delete_are_told_so(host, proxy):
    denied = "<DeleteResult><Error><Key/><Code>AccessDenied</Code><Message>No</Message></Error></DeleteResult>"
    proxy.fault = lambda method, path, headers: bucket.Answer(200, denied) if method == "POST" else None
    with pytest.raises(AccessDeniedError, match="delete"):
        router(host(proxy.port)).write("a", "x")


def test_an_endpoint_that_does_not_speak_tls_is_no_outage(s3, host):
    with pytest.raises(BackendError, match="TLS"):
        router(host(options={"endpoint": f"https://127.0.0.1:{s3.port}"})).read_text("a")


def test_a_timeout_with_the_status_of_a_refusal_is_retried(host, proxy):
    files = router(host(proxy.port))
    proxy.fault = once("PUT", "/files/", bucket.refusal(400, "RequestTimeout"))
    assert files.write("a", "x").size == 1


def tree(port, prefix, name=bucket.BUCKET):
    options = bucket.storage(port, "")["options"]
    return ObjectVolume(connect(name, options), prefix, label="/V").child("", tree=True)


def kinds(nodes):
    return sorted((node.key, node.kind) for node in nodes)


def test_a_key_that_ends_in_a_slash_is_a_folder(s3):
    prefix = uuid.uuid4().hex
    volume = tree(s3.port, prefix)
    for marker in ("", "docs/", "empty/"):
        s3.put_raw(f"{bucket.BUCKET}/{prefix}/{marker}")
    volume.put("docs/blank", b"")
    assert kinds(volume.walk()) == [("docs", "folder"), ("docs/blank", "file"), ("empty", "folder")]
    assert kinds(volume.list()) == [("docs", "folder"), ("empty", "folder")]
    assert kinds(volume.walk("docs")) == kinds(volume.list("docs")) == [("docs/blank", "file")]
    assert (volume.list("empty"), volume.stat("empty").kind, volume.measure()) == ([], "folder", (1, 0))
    volume.move("docs", "moved")
    volume.delete("empty")
    assert kinds(volume.walk()) == [("moved", "folder"), ("moved/blank", "file")]


def test_a_folder_is_deleted_also_where_its_marker_stays(s3, proxy):
    prefix = uuid.uuid4().hex
    volume = tree(proxy.port, prefix)
    volume.put("a", b"x")
    s3.put_raw(f"{bucket.BUCKET}/{prefix}/docs/")
    # As on Amazon S3, deleting the name without its slash does nothing.
    proxy.fault = once("POST", "delete", bucket.Answer(200, "<DeleteResult><Deleted><Key/></Deleted></DeleteResult>"))
    volume.delete("docs")
    assert volume.stat("docs") is None
    assert kinds(volume.walk()) == kinds(volume.list()) == [("a", "file")]
    volume.put("docs/b", b"x")
    assert kinds(volume.walk("docs")) == [("docs/b", "file")]


@pytest.mark.parametrize("name", ["docs//b", "docs/../b", "docs/tab\tbed"])
def test_a_key_that_is_no_path_gives_a_lasting_error_and_is_logged(s3, proxy, caplog, name):
    prefix = uuid.uuid4().hex
    volume = tree(proxy.port, prefix)
    volume.put("docs/a", b"x")
    row = f"<Key>{prefix}/{name}</Key><Size>1</Size><LastModified>2026-01-01T00:00:00Z</LastModified>"
    listing = bucket.Answer(200, f"<ListBucketResult><Contents>{row}</Contents></ListBucketResult>")
    proxy.fault = lambda method, path, headers: listing if "?list-type" in path else None
    with pytest.raises(BackendError, match="Another program") as caught:
        list(volume.walk())
    assert prefix not in str(caught.value) and f"{prefix}/docs/" in caplog.text
    assert (kinds(volume.list()), volume.read("docs/a")) == ([("docs", "folder")], b"x")


def test_a_bucket_with_versioning_says_that_it_keeps_old_versions(s3):
    s3.put_raw("versioned")
    enabled = b"<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>"
    s3.put_raw("versioned", "versioning=", enabled)
    assert tree(s3.port, "a", "versioned").keeps_old_versions()
    assert not tree(s3.port, uuid.uuid4().hex).keeps_old_versions()


def test_settings_that_cannot_work(host, monkeypatch):
    with pytest.raises(ConfigError, match="options"):
        router(host(options={"endpont": "x"})).read_text("a")
    with pytest.raises(InvalidPathError, match="too long"):
        router(host()).write("/".join(["x" * 240] * 4), "")
    monkeypatch.setitem(sys.modules, "obstore.exceptions", None)
    with pytest.raises(MissingExtraError, match=r"\[s3\]"):
        router(host())


def test_a_forked_child_gets_an_error_and_not_a_hang(host, monkeypatch):
    (files := router(host())).write("a", "x")
    monkeypatch.setattr(os, "getpid", lambda: 0)
    with pytest.raises(ConfigError, match="fork"):
        files.read_text("a")


def test_requests_per_operation(host, proxy):
    (files := router(layout := host(proxy.port))).write("报告.txt", "x")
    ref = SpillStore(layout).save("chat", "exec", "x" * 20_000).ref
    draft = ArtifactStore(layout).append("chat", ArtifactStore(layout).create("chat", "a.md").id, "x").id
    files.read_text("报告.txt")
    router(layout).read_text("报告.txt")
    assert proxy.count(lambda: router(layout).read_text("报告.txt")) == 1
    assert proxy.count(lambda: SpillStore(layout).read("chat", ref, 6000)) == 1
    assert proxy.count(lambda: ArtifactStore(layout).append("chat", draft, "x", 1)) == 4


STREAMS = """
import ast, resource, sys, echo_storage as es
files = es.SpaceRouter(es.Layout("home", None, overrides={"storage": ast.literal_eval(sys.argv[1])}))
files.write("small", "x")
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (1024 if sys.platform == "linux" else 2**20)
before = peak()
files.write("big", ((b"x" * 63 + b"\\n") * 16384 for _ in range(150)))
assert files.read_page("big", offset=2_000_000).text
print(peak() - before)
"""


@needs_resource_limits
def test_a_large_file_streams(s3):
    assert int(subprocess.check_output([sys.executable, "-c", STREAMS, repr(bucket.storage(s3.port, "large"))])) < 64


def test_a_mounts_history_stays_on_this_disk_and_is_swept(host, project):
    mounted(layout := host(), plant(project, {"a": "old"})).write("a", "new")
    assert layout.usage()["spaces"].files == 0
    assert len(Sweeper(layout).run_once(days_on(8))["history"].deleted) == 1


def test_a_home_is_copied_and_a_second_run_copies_only_what_changed(host, on_disk, capsys):
    files, artifacts = router(local := on_disk()), ArtifactStore(local)
    for name, text in itertools.product(("edited", "purged", "报告 #1", "both"), "12"):
        files.write(name, text)
    files.mkdir("empty")
    ref, draft = SpillStore(local).save("chat", "exec", "out").ref, artifacts.create("chat", "a.md").id
    artifacts.append("chat", draft, "text")
    first, there = copy_to_bucket(host(home=local.home), progress=True), router(remote := host())
    assert (first.copied, first.kept) == (13, {}) and "Copying" in capsys.readouterr().err
    assert (there.read_text("报告 #1"), len(there.history("报告 #1")), there.ls("empty")) == ("2", 1, [])
    assert SpillStore(remote).read("chat", ref).text == "out"

    there.purge("purged")
    there.write("both", "theirs")
    for name in ("edited", "both"):
        files.write(name, "3")
    artifacts.finalize("chat", draft)
    second = copy_to_bucket(host(home=local.home))
    assert (there.read_text("edited"), there.read_text("both"), there.exists("purged")) == ("3", "theirs", False)
    assert [key.rpartition("/")[2] for key in second.kept] == ["both"]
    assert ArtifactStore(remote).get("chat", draft).state == "final"
    assert copy_to_bucket(host(home=local.home)).copied == 0
    with pytest.raises(ConfigError):
        copy_to_bucket(local)


def test_of_two_moves_of_one_file_one_fails_and_leaves_no_copy(host, proxy):
    (files := router(host(proxy.port))).write("job", "x")
    proxy.fault = once("PUT", "/files/mine", lambda: router(host()).move("job", "theirs"))
    with pytest.raises(NotFoundError):
        files.move("job", "mine")
    assert files.glob("*") == ["/Workspace/theirs"]


def test_a_delete_that_got_no_answer_is_not_sent_again(host, proxy):
    (files := router(host(proxy.port))).write("a", "x")
    proxy.fault = once("POST", "delete", 504)
    proxy.count(lambda: files.delete("a"))
    assert ([method for method, _ in proxy.requests].count("POST"), files.exists("a")) == (1, False)


def test_a_second_copy_keeps_out_of_an_artifact_that_went_on_in_the_bucket(host, on_disk):
    draft = (artifacts := ArtifactStore(local := on_disk())).create("chat", "a.md").id
    copy_to_bucket(host(home=local.home))
    ArtifactStore(host()).append("chat", draft, "theirs")
    artifacts.finalize("chat", draft)
    assert len(copy_to_bucket(host(home=local.home)).kept) == 2
    assert ArtifactStore(host()).open("chat", draft).read() == b"theirs"
