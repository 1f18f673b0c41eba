import asyncio
import logging
import re
import time

import pytest

from echo_storage import AuditLog, ConfigError, LimitError, Logs, NewerFormatError, NotFoundError, Sweeper, Toolbox
from tests.support import days_on, peak_memory, plant


def test_records_are_filtered(layout):
    audit = AuditLog(layout)
    assert list(audit.read()) == []
    audit.append({"tool": "ls"}, note="一\n二\u2028")
    audit.append(tool="grep")
    assert [each["note"] for each in audit.read(tool="ls", since=days_on(-1))] == ["一\n二\u2028"]
    assert list(audit.read(until=days_on(-1))) == []
    assert len(layout.tool_audit_file.read_text("utf-8").splitlines()) == 2
    with pytest.raises(LimitError):
        audit.append(text="x" * 2**20)


@pytest.mark.parametrize("damage", [b'{"version": 1, "n', b"\xe4\xb8", b"\0" * 3_000_000, b"[]\n"], ids=len)
def test_p6_half_a_line_spoils_no_other_record(layout, caplog, damage):
    (audit := AuditLog(layout)).append(n=1)
    with layout.tool_audit_file.open("ab") as file:
        file.write(damage)
    audit.append(n=2)
    records = audit.read()
    assert ([each["n"] for each in records], records.damaged) == ([1, 2], [2])
    assert "Line 2" in caplog.text


def test_it_follows_a_rename_and_a_truncation(layout):
    (audit := AuditLog(layout)).append(n=1)
    layout.tool_audit_file.rename(layout.logs_dir / "tool_audit.jsonl.1")
    audit.append(n=2)
    assert [each["n"] for each in audit.read()] == [2]
    layout.tool_audit_file.write_bytes(b"")
    audit.append(n=3)
    assert [each["n"] for each in audit.read()] == [3]


def test_reading_streams_and_refuses_a_newer_record(layout):
    plant(layout.logs_dir, {"tool_audit.jsonl": f'{{"x": "{"x" * 1000}"}}\n' * 5000 + '{"version": 2}\n'})

    def read():
        with pytest.raises(NewerFormatError):
            list(AuditLog(layout).read(x=1))

    assert peak_memory(read) < 1_000_000  # The log is five times that.


def test_a_toolbox_records_every_call_with_long_arguments_cut(layout, files, caplog):
    tools = Toolbox("chat-1", files=files, audit=(audit := AuditLog(layout)))
    tools.call("write_file", {"path": "a", "content": "长" * 50_000})
    tools.call("read_file", '{"path": "b", "limit": NaN}')
    tools.call(None, "{broken")
    records = list(audit.read(session="chat-1", user="u1"))
    assert [each["outcome"] for each in records] == ["ok", "invalid_argument", "invalid_argument"]
    assert records[0]["arguments"]["content"].endswith("长… (50,000 characters)") and records[0]["seconds"] > 0
    layout.tool_audit_file.unlink()
    layout.tool_audit_file.mkdir()
    assert not tools.call("ls").is_error and "not in the audit log" in caplog.text


@pytest.mark.parametrize(("most", "left"), [(2, 2), (0, 4), (-1, 4)])
def test_traces_are_trimmed_by_count(on_disk, most, left):
    logs = Logs(layout := on_disk(observability={"max_trace_files": most}))
    plant(layout.logs_dir, {"trace_notes.txt": "", "agent.json": ""})
    for name in ("a", "b", "c", "../追踪"):
        logs.write_trace(name, [name])
    assert (len(list(layout.logs_dir.iterdir())), logs.read_trace("../追踪")) == (left + 2, ["../追踪"])
    assert len(Sweeper(on_disk(observability={"max_trace_files": 1})).run_once()["traces"].deleted) == left - 1
    with pytest.raises(NotFoundError):
        logs.read_trace("a")


def test_the_watchdog_dumps_a_stall_once(layout):
    async def blocks_the_loop():
        with Logs(layout).watchdog(seconds=0.3):
            await asyncio.sleep(0.2)
            assert not layout.loop_freeze_file.exists()
            time.sleep(1.2)

    asyncio.run(blocks_the_loop())
    dump = layout.loop_freeze_file.read_text("utf-8")
    assert dump.count("===") == 1 and "time.sleep(1.2)" in dump
    with pytest.raises(ConfigError):
        Logs(layout).watchdog()


def test_the_formatter():
    record = logging.LogRecord("x", logging.INFO, "/a/module.py", 42, "%s", ("two\nlines",), None, "function")
    expected = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3} \| INFO     \| module:function:42 - two\\nlines"
    assert re.fullmatch(expected, Logs.formatter().format(record))


def test_blank_lines_in_an_audit_log_are_passed_over(layout, caplog):
    log = AuditLog(layout)
    log.append(n=1)
    with open(layout.logs_dir / "tool_audit.jsonl", "ab") as file:
        file.write(b"\r\n\n")
    log.append(n=2)
    assert ([each["n"] for each in log.read()], caplog.messages) == ([1, 2], [])
