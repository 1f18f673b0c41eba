"""What several test modules share."""

import contextlib
import ctypes
import functools
import multiprocessing
import os
import re
import shutil
import signal
import socket
import stat
import sys
import tempfile
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from echo_storage import AgentSpace, OrgSpace, PersonalSpace, SpaceRouter
from echo_storage.volume.folder import Folder
from echo_storage.volume.system import PathFolder

MB = 1 << 20
DEEP = os.environ.get("HYPOTHESIS_PROFILE") == "deep"
WINDOWS = sys.platform == "win32"
WINE = WINDOWS and hasattr(ctypes.cdll.ntdll, "wine_get_version")
PROCESSES = multiprocessing.get_context("spawn" if WINDOWS else "forkserver")
if not WINDOWS:
    PROCESSES.set_forkserver_preload(["pytest", "hypothesis", "echo_storage.tools"])
# On Windows, `os.kill` ends the process at once, with the signal's number as its exit code.
KILL = signal.SIGTERM if WINDOWS else signal.SIGKILL
_EXIT_CODE_IF_KILLED = KILL if WINDOWS else -KILL


def _can_make_links():
    """Windows asks for a privilege. Wine reports success and makes nothing."""
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(OSError):
        os.symlink("target", os.path.join(folder, "link"))
        return os.path.islink(os.path.join(folder, "link"))
    return False


def _needs(what, present):
    return pytest.mark.skipif(not present, reason=f"This system has no {what}.")


HAS_LINKS = _can_make_links()
HAS_FIFOS = hasattr(os, "mkfifo")
HAS_MODES = not WINDOWS
HAS_GIT = not WINDOWS or bool(shutil.which("git"))  # Elsewhere a test fails without it.
IS_ROOT = not WINDOWS and os.geteuid() == 0
needs_links = _needs("symbolic links", HAS_LINKS)
needs_fifos = _needs("FIFOs", HAS_FIFOS)
needs_modes = _needs("POSIX modes or owners", HAS_MODES)
needs_fork = _needs("fork", hasattr(os, "fork"))
needs_dir_fd = _needs("dir_fd", os.open in os.supports_dir_fd)
needs_resource_limits = _needs("resource limits", not WINDOWS)
needs_memory_caps = _needs("memory caps that are enforced", not WINE)
needs_posix_names = _needs("such file names", not WINDOWS)
needs_unix_sockets = _needs("Unix sockets", hasattr(socket, "AF_UNIX"))
needs_inotify = _needs("inotify", sys.platform == "linux")
needs_tmpfs = _needs("tmpfs", sys.platform == "linux")
needs_git = _needs("git", HAS_GIT)
not_root = pytest.mark.skipif(IS_ROOT, reason="root may read anything") if HAS_MODES else needs_modes
needs_root = pytest.mark.skipif(not IS_ROOT, reason="Only root may give a file away.") if HAS_MODES else needs_modes
NativeFolder = PathFolder if WINDOWS else Folder  # The class whose methods a test must patch.
disk_only = pytest.mark.parametrize("new_storage", ["disk"], indirect=True)


def router(layout, user="u1", agent="analyst", extra=()):
    spaces = [AgentSpace(), PersonalSpace(), OrgSpace("OrgDocs"), *extra]
    return SpaceRouter(layout, agent=agent, user=user, spaces=spaces)


def mounted(layout, directory):
    return SpaceRouter(layout, spaces=[AgentSpace("Project", directory=directory)])


def in_threads(work, count, *args):
    """The results of `work(index, *args)`, run side by side."""
    with ThreadPoolExecutor(count) as pool:
        return [job.result() for job in [pool.submit(work, index, *args) for index in range(count)]]


def _meet(barrier):
    barrier.wait(60)


def in_processes(work, count, *args):
    with ProcessPoolExecutor(count, PROCESSES, _meet, (PROCESSES.Barrier(count),)) as pool:
        return [job.result() for job in [pool.submit(work, index, *args) for index in range(count)]]


def _die_at(call_name, count, work, *arguments):
    calls = iter(range(count, -1, -1))

    def dying(real, *args, **options):
        if next(calls) == 0:
            os.kill(os.getpid(), KILL)
        return real(*args, **options)

    setattr(os, call_name, functools.partial(dying, getattr(os, call_name)))
    if WINDOWS and call_name == "replace":  # A file that is being deleted is moved aside by this call.
        os.rename = functools.partial(dying, os.rename)
    work(*arguments)


def killed(call_name, count, work, *arguments):
    """Run `work` in a process that is killed at a system call. False if it finished first."""
    process = PROCESSES.Process(target=_die_at, args=(call_name, count, work, *arguments))
    process.start()
    process.join(60)
    assert process.exitcode in (0, _EXIT_CODE_IF_KILLED)
    return process.exitcode != 0


def before_next(monkeypatch, owner, name, action):
    """Run `action` just before the next call of a method, as a rival would."""
    real = getattr(owner, name)

    def interrupted(*arguments):
        monkeypatch.setattr(owner, name, real)
        action()
        return real(*arguments)

    monkeypatch.setattr(owner, name, interrupted)


def plant(root, tree):
    """Write `{relative path: text or bytes}`."""
    for name, content in tree.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def link_if_possible(path, target):
    """For a link that is one thing among others in a test, which is still worth running without it."""
    if HAS_LINKS:
        path.symlink_to(target)


def possible(*kinds):
    """Those kinds of entry that this system can make."""
    return [kind for kind in kinds if (HAS_LINKS or "link" not in kind) and (HAS_FIFOS or kind != "fifo")]


def nameable(names):
    """Those that this system's disks take."""
    return [name for name in names if not (WINDOWS and re.search(r'[<>:"|?*\x00-\x1f]', name))]


def open_descriptors():
    if not WINDOWS:
        return len(os.listdir("/dev/fd"))
    count = 0
    for fd in range(256):  # The lowest free number is always the next to be used.
        with contextlib.suppress(OSError):
            os.get_inheritable(fd)
            count += 1
    return count


def snapshot(root, skip=()):
    """Each entry's kind, mode and content, without following links."""
    found = {}
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in skip]
        for path in (Path(folder, name) for name in folders + names):
            mode = path.lstat().st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else path.read_bytes() if stat.S_ISREG(mode) else None
            found[path.relative_to(root).as_posix()] = (mode, content)
    return found


def pages(tools, name, **arguments):
    """Follow `next` to the end."""
    results = [tools.call(name, arguments)]
    while results[-1].next:
        assert results[-1].next != arguments, "the page does not advance"
        results.append(tools.call(name, arguments := results[-1].next))
    assert not results[-1].is_error, results[-1].text
    return results


def peak_memory(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def days_on(days):
    return datetime.now(UTC) + timedelta(days=days)


def needs(what):
    """Skip for want of something. Where everything is meant to be installed, fail."""
    (pytest.fail if os.environ.get("ECHO_STORAGE_TEST_ALL") else pytest.skip)(f"This needs {what}.")


def require_bubblewrap():
    if sys.platform != "linux":
        pytest.skip("This system has no bubblewrap.")
    if not shutil.which("bwrap"):
        needs("bubblewrap")
