import os
import tempfile
import time
from pathlib import Path

import echo_storage as es
from echo_storage.running import process
from tests.support import in_processes

_NOBODY = 65534


def execute(files, command, runner=None, **arguments):
    tools = es.Toolbox("chat", files=files, runner=runner or es.Sandbox())
    return tools.call("execute", {"command": command, **arguments})


def output(files, command, runner=None):
    result = execute(files, command, runner)
    assert not result.is_error, result.text
    return result.text.partition("Output:\n")[2]


def copying_sandbox(**options):
    """One that behaves as on a bubblewrap without overlays."""
    sandbox = es.Sandbox(**options)
    sandbox._bubblewrap = sandbox._bubblewrap._replace(has_overlays=False)
    return sandbox


def after_the_command(monkeypatch, action):
    """Run `action` as a rival would, when the next command has ended and before its changes are brought back."""
    real = process.Process.run

    def run(self, look):
        monkeypatch.setattr(process.Process, "run", real)
        ending = real(self, look)
        action()
        return ending

    monkeypatch.setattr(process.Process, "run", run)


def processes_with(marker):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if marker.encode() in path.read_bytes():
                found.append(path)
        except OSError:
            continue
    return found


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def for_each_account(scenario):
    """Make a test of `scenario(folder)`. If the tests run as root, it then runs again as an ordinary user."""

    def test():
        if os.geteuid() == 0:
            in_processes(_as_root_and_as_nobody, 1, scenario.__module__, scenario.__name__)
        else:
            _in_a_new_folder(scenario)

    test.scenario = scenario
    return test


def _as_root_and_as_nobody(index, module, name):
    scenario = getattr(__import__(module, fromlist=[name]), name).scenario
    _in_a_new_folder(scenario)  # This also imports all that is needed, from folders that may be closed to nobody.
    os.chdir("/")
    os.setgroups([])
    os.setgid(_NOBODY)
    os.setuid(_NOBODY)
    _in_a_new_folder(scenario)


def _in_a_new_folder(scenario):
    with tempfile.TemporaryDirectory() as folder:
        scenario(Path(folder))
