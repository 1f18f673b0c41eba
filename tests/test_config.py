import time

import pytest

from echo_storage import ConfigError, Layout
from tests.support import needs_links, plant


@pytest.fixture
def load(tmp_path, project):
    def build(home="", workspace="", **overrides):
        plant(tmp_path, {"home/config.yaml": home, "project/.echo-agent/config.yaml": workspace})
        return Layout(tmp_path / "home", project, overrides=overrides).config

    return build


def test_layers_merge_field_by_field_in_either_spelling(load):
    config = load(
        "spill: {retentionDays: 9, max_total_mb: 600, maxInlineChars: 700}\n"
        "tools: {exec: {security: full, safeBins: [ls]}}",
        "spill: {retention_days: 10.5}\ntools: {exec: {security: deny}, env: {API_URL: x}}",
        spill={"maxTotalMB": None},
    )
    assert (config.spill.retention_days, config.spill.max_total_mb, config.spill.max_inline_chars) == (10.5, None, 700)
    assert config.get("spill.maxFileMb") == config.spill.max_file_mb == 128
    assert config.get("tools.exec") == {"security": "deny", "safeBins": ["ls"]}
    assert (config.get("tools.exec.safe_bins"), config.get("tools.env")) == (["ls"], {"API_URL": "x"})
    assert config.get("tools.exec.security.deeper", "absent") == "absent"


@pytest.mark.parametrize(
    ("text", "key"),
    [
        *(
            (f"spill: {{retention_days: {value}}}", "spill.retention_days")
            for value in (0, -1, "true", "7d", ".nan", ".inf", "[1]")
        ),
        ("spill: {maxInlineChars: 100.5}", "spill.maxInlineChars"),
        ("storage: {fsync: maybe}", "storage.fsync"),
        ("storage: {url: 'ftp://x'}", "storage.url"),
        ("storage: {options: 3}", "storage.options"),
        ("storage: {database_path: ''}", "storage.database_path"),
        ("text: {encodings: [klingon]}", "text.encodings"),
        ("checkpoint: {exclude: build/}", "checkpoint.exclude"),
        ("spill: {retention_days: 1, retentionDays: 2}", "retention_days twice"),
        ("spill: 3", "spill must hold"),
        *(
            (f"artifacts: {{root_dir: '{value}'}}", "artifacts.root_dir")
            for value in ("/tmp/x", "../x", ".", "data", "Data/Spill/x", "C:x", "~")
        ),
    ],
)
def test_a_bad_value_names_its_file_and_key(load, text, key):
    with pytest.raises(ConfigError, match=rf"home[/\\]config\.yaml: .*{key}"):
        load(text)


def test_a_near_miss_warns_and_the_host_s_keys_do_not(load, caplog):
    load("spil: {}\nspill: {retention_day: 3, colour: red}\nmodels: {}\nskills: {}")
    assert [message.rpartition(". ")[2] for message in caplog.messages] == [
        "Did you mean spill?",
        "Did you mean spill.retention_days?",
    ]


def test_a_cloned_workspace_cannot_reach_other_projects_data(load, caplog):
    config = load(
        "cache: {max_total_mb: null}",
        """
        storage: {database_path: /tmp/x.db, url: "s3://theirs"}
        artifacts: {rootDir: elsewhere, retention_days: 60, max_chunk_chars: 10}
        spill: {retentionDays: 0.001, max_total_mb: null}
        spaces: {history_max_mb: 1}
        checkpoint: {max_total_size_mb: 1, max_snapshots_per_workspace: 3}
        cache: {max_total_mb: 9999}
        observability: {max_trace_files: 1}
        """,
    )
    assert (config.storage.database_path, config.get("storage.url")) == ("data/echo_agent.db", None)
    assert (config.artifacts.root_dir, config.artifacts.retention_days, config.artifacts.max_chunk_chars) == (
        "data/artifacts",
        60,
        10,
    )
    assert (config.spill.retention_days, config.spill.max_total_mb, config.spaces.history_max_mb) == (7, None, 512)
    assert (config.checkpoint.max_total_size_mb, config.checkpoint.max_snapshots_per_workspace) == (500, 3)
    assert (config.cache.max_total_mb, config.observability.max_trace_files) == (None, 500)
    assert len(caplog.messages) == 7


@needs_links
def test_the_global_file_may_be_a_link_but_a_workspace_s_may_not(tmp_path, project, caplog):
    plant(tmp_path, {"mine.yaml": "a: 1", "theirs.yaml": "b: 2", "home/x": "", "project/.echo-agent/x": ""})
    (tmp_path / "home/config.yaml").symlink_to(tmp_path / "mine.yaml")
    (project / ".echo-agent/config.yaml").symlink_to(tmp_path / "theirs.yaml")
    config = Layout(tmp_path / "home", project).config
    assert (config.get("a"), config.get("b")) == (1, None)
    assert "is a link" in caplog.text


CLEAN = "# 保留三天\nspill:\n  retention_days: 3\nname: 分析师\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("3", '"3"'),
        CLEAN.replace("3", "３"),
        "---\n" + CLEAN + "cache:\nstorage:\n  options:\n\n",
        "base: &b {retention_days: 3}\nspill: {<<: *b}\nname: 分析师",
    ],
)
def test_a_file_as_people_save_it_loads_like_a_clean_one(load, saved):
    config = load(saved)
    assert (config.spill.retention_days, config.get("name"), config.cache.max_total_mb) == (3, "分析师", 200)


@pytest.mark.parametrize("saved", ["", "# nothing yet\n", b"\xef\xbb\xbf", "---\n"])
def test_a_file_without_settings_gives_the_defaults(load, saved):
    assert load(saved, saved).spill.retention_days == 7


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (CLEAN.encode("gbk"), "not saved as UTF-8"),
        ("spill:\n\tretention_days: 3", r"\\t.*line 2"),
        ("spill:\n  retention_days：3", "ASCII colon"),
        ("spill: {retention_days: 3}\nspill: {max_total_mb: 1}", r"'spill' is repeated \(line 2"),
        ("a: !!python/object/apply:os.getcwd []", "constructor"),
        ("a: 2024-13-45", "month"),
        ("a: \x01", "control character"),
        ("a: &a [*a]", "aliases"),
        ("a: " + "[" * 100_000, "nests deeper"),
        ("#" * 2_000_000, "larger than 1 MB"),
        ("l0: &l0 [x, x]\n" + "".join(f"l{n + 1}: &l{n + 1} [{f'*l{n}, ' * 9}]\n" for n in range(30)), "aliases"),
        (
            "l0: &l0 {a: 1}\n" + "".join(f"l{n + 1}: &l{n + 1} {{<<: [{f'*l{n}, ' * 9}]}}\n" for n in range(30)),
            "aliases",
        ),
        ("spill:\n\u3000\u3000retention_days: 30", "full-width"),
        ("spill：\n  retention_days: 3", "line 2.*ASCII colon"),
        ("spill:\n  retention_days：3\n  max_total_mb: 4", "line 3.*ASCII colon"),
        ("spill:\n  max_total_mb: 4\n  retention_days：3\n", "line 4.*ASCII colon"),
        ("spill:\n  retention_days:\xa03\n  max_total_mb: 4", "line 3.*plain space"),
    ],
    ids=range(17),
)
def test_a_file_that_cannot_be_read_names_the_cause(load, saved, cause):
    started = time.process_time()
    with pytest.raises(ConfigError, match=rf"config\.yaml.*{cause}"):
        load(saved)
    assert time.process_time() - started < 20


def test_secrets_stay_out_of_reprs(load):
    assert "hunter2" not in repr(load("storage: {options: {secretAccessKey: hunter2}}\ntoken: hunter2"))


def test_an_empty_storage_section_in_a_workspace_is_no_cause_for_a_warning(load, caplog):
    assert (load("", "storage:\n").storage.fsync, caplog.messages) == (True, [])
