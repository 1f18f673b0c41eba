"""What was written against a release keeps working, and what a release stored still opens."""

import hashlib
import io
import json
import tarfile

import pytest

import echo_storage as es
from tests.releases.freeze import HERE, surface
from tests.releases.result_types import result_types
from tests.releases.sample_home import NOON, second_user
from tests.state.test_search import letters
from tests.support import HAS_LINKS, HAS_MODES, plant, router, snapshot

FROZEN = {
    "0.1.0.json": "50a7cb80ce186b4bc408c0cdb2892b3bc25a05b4e64b51ef61bf38c558bafd12",
    "0.1.0.tar.gz": "c78a5440e5f73024b9ee718f01b57b026040948ee319a80552e44738487c530c",
    "0.1.0.types.json": "d2af818efced2e29edd5b4b30374d6a52e5b57e66d1f86b3663a20b4e1447874",
    "0.2.0.json": "5f695cdd7d45d50e1ae8220af4b713e86b2d27cb7e3d46f03fe63f382895f348",
    "0.2.0.tar.gz": "e399a0ee70f763225102a032500caa472033e2ddc2799b77f5ed2c05db50e534",
    "0.2.0.types.json": "256efe133e92200187cb4219639442b33b1cd199b875ed73a514694d9dedeb44",
}
RELEASES = sorted(name.removesuffix(".tar.gz") for name in FROZEN if name.endswith(".tar.gz"))


def breaks(old, new):
    for name, parameters in old.items():
        now = new.get(name)
        in_order = [each for each in parameters if not each.startswith("*")]
        added = {each for each in now or () if each not in parameters}
        if (
            now is None
            or now[: len(in_order)] != in_order
            or set(parameters) - set(now)
            or any("=" not in each for each in added)
        ):
            yield name


def test_this_release_is_kept():
    assert es.__version__ in RELEASES


def test_what_was_frozen_never_changes():
    assert {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in HERE.glob("[0-9]*")} == FROZEN


def changed_types(release):
    now = result_types()
    then = json.loads((HERE / f"{release}.types.json").read_text())
    return {name: (kind, now.get(name)) for name, kind in then.items() if now.get(name) != kind}


@pytest.mark.parametrize("release", RELEASES)
def test_no_result_has_changed_its_type(release):
    assert changed_types(release) == {}


def test_a_changed_result_or_field_is_noticed(monkeypatch):
    monkeypatch.setitem(es.SpaceRouter.read_text.__annotations__, "return", bytes)
    monkeypatch.setitem(es.FileInfo.__annotations__, "size", int | None)
    changed = changed_types("0.1.0")
    assert changed == {"SpaceRouter.read_text": ("str", "bytes"), "FileInfo.size": ("int", "None | int")}


@pytest.mark.parametrize("release", RELEASES)
def test_no_name_argument_tool_setting_or_command_is_broken(release):
    assert list(breaks(json.loads((HERE / f"{release}.json").read_text()), surface())) == []


@pytest.mark.parametrize(
    ("new", "broken"),
    [
        (["a", "b=1", "d=0", "*c=2"], False),
        (["b=1", "a", "*c=2"], True),
        (["a", "b=2", "*c=2"], True),
        (["a", "b=1"], True),
        (["a", "b=1", "*c=2", "*d"], True),
        (None, True),
    ],
)
def test_what_counts_as_a_break(new, broken):
    assert any(breaks({"f": ["a", "b=1", "*c=2"]}, {"f": new})) == broken


@pytest.fixture(params=RELEASES)
def layout(request, tmp_path):
    with tarfile.open(HERE / f"{request.param}.tar.gz") as archive:
        members = [member for member in archive if HAS_LINKS or not member.issym()]
        # The archive's hash is pinned. Under Wine, the stricter filters fail on long paths.
        archive.extractall(tmp_path, members, filter="fully_trusted")
    for path in tmp_path.glob("home/data/checkpoints/chk_*/manifest.json"):  # The project has moved.
        path.write_text(json.dumps(json.loads(path.read_text()) | {"workspace": str((tmp_path / "project").resolve())}))
    timeless = {"cache": {"web_ttl_hours": None}, "spaces": {"history_days": None, "draft_days": None}}
    return es.Layout(tmp_path / "home", tmp_path / "project", overrides=timeless)


since_0_2 = pytest.mark.parametrize("layout", RELEASES[1:], indirect=True)


def test_spaces_spill_and_artifacts_open(layout):
    files, refs, artifacts = (
        router(layout),
        json.loads((layout.home.parent / "refs.json").read_text()),
        es.ArtifactStore(layout),
    )
    tools = es.Toolbox("chat", files=files, artifacts=artifacts, state=refs["state"])
    assert [files.read_text(path) for path in files.glob("*")] == ["org", "## Page 1\npage\n", "new"]
    assert (tools.open_card(refs["card"]).read(), tools.open_card(refs["report"]).read()) == (b"old", b"final.md")
    assert tools.call("write_file", {"path": tools.created[0], "content": ""}).code == "conflict"
    assert files.revert("报告.md").size == 3
    assert es.SpillStore(layout).read(tools.session, refs["spill"]).text == "output"
    draft = artifacts.append(tools.session, artifacts.list(tools.session)[0].id, "!", 1)
    assert artifacts.open(tools.session, artifacts.finalize(tools.session, draft.id).id).read() == b"draft.md!"
    assert es.Sweeper(layout).run_once(dry_run=True).problems == ()


def test_the_small_stores_open(layout):
    assert es.CredentialStore(layout).get("service") == "not a real secret"
    assert es.MemoryStore(layout, embed=letters).search("语言")[0].value == "global"
    assert es.MemoryStore(layout, "workspace").get("语言") == "workspace"
    assert [each.text for each in es.KnowledgeBase(layout, embed=letters).search("a")] == ["aaa", "bbb"]
    assert (
        es.Cache(layout).get("key")
        == es.Logs(layout).read_trace("Turn 1")
        == es.SessionStore(layout).get("会话")
        == [1]
    )
    assert (es.TaskList(layout).list()[0].title, es.SkillStore(layout).get("a").manifest) == ("写报告", {"name": "a"})
    assert [each["tool"] for each in es.AuditLog(layout).read()] == ["write_file", "artifact_finalize"]
    with es.Database(layout) as db:
        assert (db.messages("chat")[0].content, db.tool_calls("chat")[0].tool, db.jobs()[0].next_run) == (
            "你好",
            "ls",
            NOON,
        )
        assert (db.costs()[0].cost, db.pending_approvals()[0].action) == (1, "delete")


def test_checkpoints_open(layout):
    store, before = es.CheckpointStore(layout), snapshot(layout.workspace)
    undo, first = store.list()
    plant(layout.workspace, {"d/large": ""})
    (layout.workspace / "link").unlink(missing_ok=not HAS_LINKS)
    es.Database(layout).delete_session("chat")
    assert (store.verify(), store.restore(first, memory=True, database=True).state) == ([], {"step": 1})
    assert snapshot(layout.workspace) == before and es.Database(layout).messages("chat")
    other_modes = [] if HAS_MODES else ["d", "d/large"]  # The checkpoint was taken on Linux.
    assert store.restore(undo).written == [*other_modes, "计划.md"]


@since_0_2
def test_change_sets_open(layout):
    files = second_user(layout)
    sets = {each.name: each for each in files.change_sets()}
    assert {name: each.state for name, each in sets.items()} == {
        name: name for name in ("recording", "draft", "committed", "discarded", "undone")
    }
    assert sets["draft"].draft("nested").commit().written == ["/User/nested.md"]
    assert sets["draft"].commit().written == ["/User/draft.md", "/User/nested.md"]
    assert sets["committed"].undo().removed == ["/User/committed.md"]
    assert sets["undone"].redo().written == ["/User/undone.md"]
    assert sets["recording"].undo().written == ["/User/政策.md"]
    assert files.read_text("/User/政策.md") == "年假\n\n十天\n"


@since_0_2
def test_a_users_state_documents_and_indexes_open(layout):
    files, refs = second_user(layout), json.loads((layout.home.parent / "refs.json").read_text())
    tools = es.Toolbox("chat", files=files, artifacts=es.ArtifactStore(layout), persist_state=True)
    with tools.open_card(refs["document"]) as document:
        assert (document.card.name, document.read(2)) == ("报告.docx", b"PK")
    assert not tools.call("write_file", {"path": "/User/made.docx", "content": "# 第二稿"}).is_error
    assert "第二稿" in files.read_text("/User/made.docx")
    assert files.query("/User/uploads/销售.csv").rows == [("华东", 1200)]
    assert files.search("年假")[0].path == files.grep("十五天").matches[0].path == "/User/政策.md"
    assert es.MemoryStore(layout, user="u2").get("语言") == "中文"
    assert es.SkillStore(layout).get("b").manifest["description"] == "A skill."
    assert [each["rotated"] for each in es.AuditLog(layout, "memory").read() if "rotated" in each] == [0, 1]
    assert es.Users(layout).list() == ["u1", "u2"]
    assert es.Users(layout).usage("u2")["spill"].files == 1
    assert [each.pinned for each in es.CheckpointStore(layout).list()] == [False, True]


@since_0_2
def test_a_backup_opens(layout):
    saved = es.Layout(layout.home.parent / "backup", None)
    assert second_user(saved).read_text("/User/committed.md") == "committed"


@since_0_2
@pytest.mark.parametrize(
    ("pattern", "use"),
    [
        ("data/users/*/user.json", lambda at: es.Users(at).export("u2", io.BytesIO())),
        ("data/users/*/memory.json", lambda at: es.MemoryStore(at, user="u2").set("a", 1)),
        ("data/users/*/toolboxes/*.json", lambda at: es.Toolbox("chat", files=second_user(at), persist_state=True)),
    ],
)
def test_a_newer_format_of_a_user_is_refused_untouched(layout, pattern, use):
    test_a_newer_format_is_refused_untouched(layout, pattern, use)


@pytest.mark.parametrize(
    ("pattern", "use"),
    [
        ("data/spaces/format.json", lambda at: router(at).write("a", "")),
        ("data/spaces/*/*/quota/used.json", lambda at: router(at).write("a", "")),
        ("data/artifacts/*/*/manifest.json", lambda at: es.ArtifactStore(at).list('["u1", "chat"]')),
        ("data/checkpoints/format.json", lambda at: es.CheckpointStore(at).create()),
        ("data/checkpoints/store/ledger.json", lambda at: es.CheckpointStore(at).create()),
        ("data/sweeper/schedule.json", lambda at: es.Sweeper(at).run_once()),
        ("credentials.key", lambda at: es.CredentialStore(at).rotate()),
        ("data/knowledge/chunks/global/*.json", lambda at: es.KnowledgeBase(at).refresh()),
        ("data/logs/trace_*.json", lambda at: es.Logs(at).write_trace("Turn 1", 0)),
    ],
)
def test_a_newer_format_is_refused_untouched(layout, pattern, use):
    newer = {path: json.dumps(json.loads(path.read_text()) | {"version": 99}) for path in layout.home.glob(pattern)}
    plant(layout.home, newer)
    with pytest.raises(es.NewerFormatError):
        use(layout)
    assert {path: path.read_text() for path in newer} == newer
