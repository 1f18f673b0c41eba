import os
import signal
import socket
import subprocess
import sys
import tempfile

import pytest

from echo_storage import ConflictError, Layout, LimitError, Service
from tests.support import KILL, needs_fork, needs_unix_sockets

GATEWAY = """
import os, sys, time, echo_storage as es
with es.Service(es.Layout(sys.argv[1], None)):
    if not os.fork():
        print(os.getpid(), flush=True)
    time.sleep(60)
"""


def test_one_gateway_at_a_time(layout):
    assert Service(layout).pid() is None and not layout.home.exists()
    with Service(layout):
        assert Service(layout).pid() == int(layout.gateway_pid_file.read_text()) == os.getpid()
        with pytest.raises(ConflictError, match=str(os.getpid())), Service(layout):
            pass
    assert Service(layout).pid() is None


def test_a_killed_gateway_s_place_can_be_taken(layout):
    program = GATEWAY.replace("not os.fork()", "True")
    with subprocess.Popen([sys.executable, "-c", program, layout.home], stdout=subprocess.PIPE) as gateway:
        pid = int(gateway.stdout.readline())
        alive = Service(layout).pid()
        os.kill(pid, KILL)
    assert (alive, Service(layout).pid()) == (pid, None)
    with Service(layout):
        assert Service(layout).pid() == os.getpid()


@needs_fork
def test_a_dead_process_never_looks_alive_though_its_child_lives_or_its_id_is_reused(layout):
    with subprocess.Popen([sys.executable, "-c", GATEWAY, layout.home], stdout=subprocess.PIPE) as gateway:
        child = int(gateway.stdout.readline())
        alive = Service(layout).pid()
        gateway.kill()
    try:
        layout.gateway_pid_file.write_text(str(os.getpid()))
        assert (alive, Service(layout).pid()) == (gateway.pid, None)
    finally:
        os.kill(child, signal.SIGKILL)


@needs_unix_sockets
def test_only_a_stale_socket_is_cleared():
    with tempfile.TemporaryDirectory() as short:
        service = Service(Layout(short, None))
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(str(service.socket_path()))
            server.listen()
            assert service.socket_path().exists()
        assert not service.socket_path().exists()


def test_a_path_too_long_for_a_socket(tmp_path):
    with pytest.raises(LimitError, match="shorter"):
        Service(Layout(tmp_path / ("长" * 40), None)).socket_path()
