"""A command that passes a cap is stopped, and changes nothing. Each command here is bounded without the cap too."""

from unittest import mock

import echo_storage as es
from echo_storage.running import caps
from tests.running.support import execute, for_each_account, output
from tests.support import MB, router


@for_each_account
def test_each_cap_stops_the_command(folder):
    files = router(es.Layout(folder, None, overrides={"spaces": {"checkout_max_mb": 2}}))
    files.write("a.txt", "before")
    wait = "sleep 20.123"
    over = [
        ("timed out after 0.3 s", wait, {"timeout": 0.3}),
        ("limit of 8 processes", f"for i in $(seq 12); do {wait} & done; wait", {}),
        ("limit of 16 MB of memory", f"(head -c 40M /dev/zero; {wait}) | tail", {"memory_mb": 16}),
        ("limit of 16 MB of memory", "head -c 9M /dev/zero | tee /tmp/a > /dev/shm/b", {"memory_mb": 16}),
        ("limit of 1 MB of output", "head -c 2M /dev/zero", {}),
        ("limit of 2 MB written", f"head -c 3M /dev/zero > big; {wait}", {}),
        ("limit of 2 MB written", "truncate -s 3M sparse", {}),
        ("limit of 2 MB written", "touch $(seq 600)", {}),
    ]
    with mock.patch.multiple(caps, MAX_PROCESSES=8, MAX_OUTPUT_BYTES=MB):
        for message, command, options in over:
            result = execute(files, f"echo started; echo after > a.txt; {command}", es.Sandbox(**options))
            assert (result.code, result.cards) == ("limit", ()), result.text[:200]
            assert message in result.text
            assert "started" in result.text
            assert [info.path for info in files.ls("/Workspace")] == ["/Workspace/a.txt"]
            assert files.read_text("a.txt") == "before"


def test_a_call_can_shorten_the_timeout_but_not_lengthen_it(on_disk):
    files = router(on_disk())
    assert "after 1 s" in execute(files, "sleep 20", timeout=1).text
    assert "after 0.1 s" in execute(files, "sleep 20", es.Sandbox(timeout=0.1), timeout=30).text
    assert execute(files, "true", timeout=-1).code == "invalid_argument"


def test_threads_are_capped(on_disk, monkeypatch):
    monkeypatch.setattr(caps, "MAX_THREADS", 40)
    program = "import threading, time\nfor _ in range(50): threading.Thread(target=time.sleep, args=[20]).start()"
    assert "40 threads" in execute(router(on_disk()), f"python -S -c '{program}'").text


def test_memory_that_forked_processes_share_counts_once(on_disk):
    program = "import os, time; data = b'x' * (30 << 20); os.fork(); os.fork(); time.sleep(0.3)"
    output(router(on_disk()), f'python -S -c "{program}"', es.Sandbox(memory_mb=80))
