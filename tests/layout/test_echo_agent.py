"""A home that is shared with Echo Agent."""

import os
import time

import pytest

from echo_storage import ArtifactStore, Logs, SpillStore, Sweeper
from tests.support import MB, days_on, needs_links, plant, snapshot

OUTPUT = "data/spill/session-0123456789ab/0a1b2c3d-exec.txt"
NINETY_DAYS = "spill:\n  retentionDays: 90\n"
HAS_RUN = {"data/agent.lock": ""}


def is_kept_for(layout, days):
    plant(layout.home, {OUTPUT: "output"})
    SpillStore(layout).sweep(days_on(days))
    return (layout.home / OUTPUT).exists()


@pytest.mark.parametrize(
    "files",
    [
        {"home/echo-agent.yaml": NINETY_DAYS},
        {"home/echo-agent.yml": "spill: {retention_days: '90'}"},
        {"home/config.yml": NINETY_DAYS},
        {"home/config.yaml": NINETY_DAYS, "home/data/agent.lock": ""},
        {"home/echo-agent.yaml": "\ufeff# 配置\r\nspill:\r\n  retentionDays: 90.0\r\n  retention_days: 3\r\n"},
        {"home/echo-agent.yaml": NINETY_DAYS, "home/echo-agent.yml": "spill: {retentionDays: 900}"},
        {"home/echo-agent.yaml": "", "project/echo-agent.yaml": NINETY_DAYS},
        {"project/echo-agent.yml": NINETY_DAYS},
        {"home/.credential_key": "", "project/config.yaml": NINETY_DAYS},
        {"home/echo-agent.yaml": NINETY_DAYS, "project/config.yaml": "- another program's"},
    ],
)
def test_spill_lasts_as_long_as_its_config_says(tmp_path, on_disk, files):
    plant(tmp_path, files)
    layout = on_disk(spill={"retention_days": 1})
    assert is_kept_for(layout, 89)
    assert not is_kept_for(layout, 91)


@pytest.mark.parametrize("files", [{"echo-agent.yaml": "models: {}"}, {"echo-agent.yaml": "spill:"}, HAS_RUN])
def test_its_defaults_hold_where_it_sets_nothing(on_disk, files):
    layout = on_disk(spill={"retention_days": 1, "max_total_mb": 1 / MB})
    plant(layout.home, files)
    assert is_kept_for(layout, 6)
    assert not is_kept_for(layout, 8)


def test_our_settings_hold_in_a_home_of_our_own_and_where_they_keep_more(tmp_path, on_disk):
    plant(tmp_path, {"home/config.yaml": NINETY_DAYS, "project/config.yaml": NINETY_DAYS})
    assert not is_kept_for(on_disk(spill={"retention_days": 1}), 2)
    plant(tmp_path, {"home/echo-agent.yaml": "spill: {retentionDays: 1}"})
    assert is_kept_for(on_disk(), 89)


@needs_links
def test_a_linked_config_an_edit_and_a_variable_are_all_honoured(tmp_path, on_disk, monkeypatch):
    layout = on_disk()
    plant(tmp_path, {"dotfiles/agent.yaml": NINETY_DAYS, "home/other": ""})
    (layout.home / "echo-agent.yaml").symlink_to(tmp_path / "dotfiles/agent.yaml")
    assert is_kept_for(layout, 89)
    plant(tmp_path, {"dotfiles/agent.yaml": "spill: {retentionDays: 10}"})
    assert not is_kept_for(layout, 11)
    monkeypatch.setenv("ECHO_AGENT_SPILL__RETENTION_DAYS", "20")
    assert is_kept_for(layout, 19)


@pytest.mark.parametrize(
    "config", ["spill: [", "spill：\n  retentionDays：90", "spill: {retentionDays: 90d}", "# 配置".encode("gbk")]
)
def test_a_damaged_config_keeps_its_files_and_is_reported(on_disk, config):
    layout = on_disk()
    plant(layout.home, {"echo-agent.yaml": config, OUTPUT: "output"})
    ArtifactStore(layout).create("chat", "ours.md")
    reports = Sweeper(layout).run_once(days_on(999))
    assert (layout.home / OUTPUT).exists()
    assert "echo-agent.yaml" in reports["spill"].problems[0]
    assert len(reports["artifacts"].deleted) == 1


@pytest.mark.parametrize(("most", "left"), [("5", 5), ("0", 7), ("-1", 7), ("many", 7)])
def test_neither_a_sweep_nor_a_write_trims_traces_below_its_count(on_disk, most, left):
    layout = on_disk(observability={"max_trace_files": 2})
    plant(layout.home, {"echo-agent.yaml": f"observability:\n  maxTraceFiles: {most}\n"})
    plant(layout.logs_dir, {f"trace_{number:012x}.json": "[]" for number in range(6)})
    Logs(layout).write_trace("ours", {})
    Sweeper(layout).run_once()
    assert len(list(layout.logs_dir.glob("trace_*.json"))) == left


def test_what_it_keeps_under_names_of_its_own_is_never_swept(on_disk):
    layout = on_disk(cache={"max_total_mb": 1 / MB}, artifacts={"max_total_mb": 1 / MB})
    names = [
        f"data/artifacts/{'a' * 32}/{'b' * 32}/manifest.json",
        "cache/models_dev.json",
        "checkpoints/store/HEAD",
        "data/logs/tool_audit.jsonl",
        "data/media_cache/picture.png",
        "data/sessions/cli_1.jsonl",
    ]
    plant(layout.home, dict.fromkeys(names, "{}"))
    for name in names:
        os.utime(layout.home / name, (0, time.time() - 10**8))
    before = snapshot(layout.home)
    reports = Sweeper(layout).run_once()
    assert (reports.deleted, reports.problems) == ((), ())
    assert before.items() <= snapshot(layout.home).items()
