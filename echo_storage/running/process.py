"""One run of bubblewrap: starting it, gathering its output, and making sure that nothing of it is left."""

import contextlib
import json
import os
import selectors
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence

from echo_storage.running import caps
from echo_storage.running.caps import Cap

_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
    *("--as-pid-1", "--die-with-parent", "--new-session", "--clearenv", "--hostname", "sandbox"),
)
# The sandbox's first process. It reports that the sandbox stands, and waits for the word to start, which never comes
# if the host has died. When it ends, the kernel kills all the others before bubblewrap learns of it.
_FIRST_PROCESS = 'echo >&0; read -r word || exit 1; exec </dev/null; (exec "$@"); exit $?'
_START_SECONDS = 60
_READ_BYTES = 1 << 16


class StartError(Exception):
    """The sandbox could not be set up, and nothing was run. The message may name paths of the host."""


class Process:
    """A sandbox that stands, and waits for `run`.

    Attributes:
        pid: The host's number for its first process.
    """

    def __init__(self, bubblewrap: subprocess.Popen[bytes], control: socket.socket, pid: int) -> None:
        self._bubblewrap = bubblewrap
        self._control = control
        self.pid = pid
        self.stdout = bytearray()
        self.stderr = bytearray()

    def run(self, look: Callable[[], Cap | None]) -> int | Cap:
        """Start the command, and give its exit code or the first cap that it passes."""
        self._control.sendall(b"\n")
        next_look = time.monotonic() + caps.LOOK_SECONDS
        with selectors.DefaultSelector() as pipes:
            for pipe, output in ((self._bubblewrap.stdout, self.stdout), (self._bubblewrap.stderr, self.stderr)):
                if pipe:
                    pipes.register(pipe, selectors.EVENT_READ, output)
            while pipes.get_map():  # bubblewrap itself holds them open until it ends.
                for key, _events in pipes.select(next_look - time.monotonic()):
                    if data := os.read(key.fd, _READ_BYTES):
                        key.data.extend(data)
                    else:
                        pipes.unregister(key.fileobj)
                if len(self.stdout) + len(self.stderr) > caps.MAX_OUTPUT_BYTES:
                    return Cap.OUTPUT
                if time.monotonic() >= next_look:
                    if cap := look():
                        return cap
                    next_look = time.monotonic() + caps.LOOK_SECONDS
        return self._bubblewrap.wait()

    def stop(self) -> None:
        """Kill every process of the command, and wait until they are gone."""
        if self._bubblewrap.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
        self._bubblewrap.wait()


@contextlib.contextmanager
def started(
    program: str, options: Sequence[str], argv: Sequence[str], *, merge_output: bool, meanwhile: Callable[[], object]
) -> Iterator[Process]:
    """A sandbox that is ready to run `argv`. No process of it outlives the block, nor an error in `meanwhile`."""
    with contextlib.ExitStack() as stack:
        control, theirs = socket.socketpair()
        stack.enter_context(control)
        # The options go through a file, since any account can read a command line, and they hold the variables.
        with theirs, tempfile.TemporaryFile() as arguments:
            info = stack.enter_context(tempfile.TemporaryFile())
            words = [*_ISOLATION, "--info-fd", str(info.fileno()), *options]
            arguments.write(b"".join(os.fsencode(word) + b"\0" for word in words))
            arguments.seek(0)
            bubblewrap = subprocess.Popen(
                [program, "--args", str(arguments.fileno()), "/bin/sh", "-c", _FIRST_PROCESS, "sh", *argv],
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if merge_output else subprocess.PIPE,
                pass_fds=(arguments.fileno(), info.fileno()),
                env={},
                cwd="/",
            )
        stack.enter_context(bubblewrap)
        stack.callback(bubblewrap.kill)

        control.settimeout(_START_SECONDS)
        try:
            meanwhile()
        finally:
            is_ready = bool(control.recv(1))  # Only a sandbox that stands is sure to die with bubblewrap.
        if not is_ready:
            output, errors = bubblewrap.communicate()
            raise StartError((errors or output).decode(errors="replace").strip())
        info.seek(0)
        process = Process(bubblewrap, control, json.load(info)["child-pid"])
        stack.callback(process.stop)
        yield process
