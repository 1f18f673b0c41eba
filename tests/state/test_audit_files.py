"""Audit logs rotate and expire, if the settings say so."""

from echo_storage import AuditLog, Sweeper
from tests.support import days_on, in_threads


def test_by_default_a_log_is_one_file_for_ever(on_disk):
    layout = on_disk()
    AuditLog(layout).append(number=1)
    assert not Sweeper(layout).run_once(days_on(9999))["audit"].deleted
    assert [file.name for file in layout.logs_dir.iterdir()] == ["tool_audit.jsonl"]


def test_rotation_among_writers_loses_and_reorders_nothing(on_disk):
    layout = on_disk(observability={"audit_max_mb": 0.001}, storage={"fsync": False})

    def write(writer):
        for number in range(40):
            AuditLog(layout).append(writer=writer, number=number)

    in_threads(write, 3)
    AuditLog(layout, "memory").append(writer=0, number="of the other log")
    sizes = [file.stat().st_size for file in layout.logs_dir.iterdir()]
    assert len(sizes) > 5 and max(sizes) < 1500
    for writer in range(3):
        assert [record["number"] for record in AuditLog(layout).read(writer=writer)] == list(range(40))


def test_records_expire_also_in_a_log_that_never_fills(on_disk):
    layout = on_disk(observability={"audit_retention_days": 10})
    audit = AuditLog(layout)
    audit.append(number=1)
    (layout.logs_dir / "tool_audit.jsonl.1").write_text("logrotate's")
    assert Sweeper(layout).run_once(days_on(11), dry_run=True)["audit"].deleted
    assert not Sweeper(layout).run_once(days_on(9))["audit"].deleted
    assert [record["number"] for record in audit.read()] == [1]
    assert Sweeper(layout).run_once(days_on(11))["audit"].deleted
    assert [file.name for file in layout.logs_dir.iterdir()] == ["tool_audit.jsonl.1"]
