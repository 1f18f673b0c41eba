"""The kernel's word on which folders have changed, so that a walk need not look into the others.

There is no thread: events wait in the kernel's queue until a walk begins. Moments are ticks of one counter.
"""

import contextlib
import itertools
import logging
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs

from echo_storage.walking.links import LinkCheck

log = logging.getLogger("echo_storage")

# Other machines and processes change these without this kernel's knowing.
_REMOTE_TYPES = ("nfs", "cifs", "smb", "fuse", "9p", "virtiofs", "vboxsf", "ceph", "lustre", "gfs", "ocfs", "afs")

_MAX_NAMES = 256  # For one folder. Beyond that, it is listed again.

_ticks = itertools.count(1)
_registry_lock = threading.Lock()
_watchers: dict[Path, "Watcher"] = {}


@attrs.define
class _Watch:
    descriptor: int
    changed: int  # When something last happened in the folder, or below it.
    names_since: int  # From when on `names` is complete.
    names: dict[str, int] = attrs.Factory(dict)  # When something last happened to each entry, or below it.
    subfolders: set[str] = attrs.Factory(set)

    def note(self, name: str, now: int) -> None:
        if len(self.names) >= _MAX_NAMES:
            self.names.clear()
            self.names_since = now
        self.names[name] = now


class Watcher:
    """One inotify instance. Folders are named by their host paths.

    Attributes:
        blocks: How many `watching` blocks are using it.
        kept: What callers hold in memory only while watching. Each value is closed at the end.
    """

    def __init__(self) -> None:
        import inotify_simple

        self._inotify = inotify_simple.INotify()
        flags = self._flags = inotify_simple.flags
        self._writes = flags.MODIFY | flags.ATTRIB
        self._renames = flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
        self._mask = self._writes | self._renames | flags.CREATE | flags.ONLYDIR
        self._lock = threading.Lock()
        self._watches: dict[str, _Watch] = {}
        self._paths: dict[int, set[str]] = {}  # One folder may be reached by several.
        self._drained = 0
        self._all_changed = 0
        self._is_local: dict[int, bool] = {}  # By device.
        self.blocks = 0
        self.kept: dict[str, Any] = {}

    def drain(self) -> int:
        """Take in all that has happened, and return the present moment."""
        with self._lock:
            now = next(_ticks)
            self._drained = now
            if self._inotify.closed:
                return now
            trusted_before = self._all_changed
            self._all_changed = now  # Events that are read and then lost to an interrupt must not go unnoticed.
            if self._take_in(self._inotify.read(timeout=0), now):
                self._all_changed = trusted_before
            return now

    def watch(self, path: str, fd: int) -> bool:
        """Watch an open folder, before it is listed. False if that cannot be done, as when watches have run out."""
        with self._lock:
            descriptor = self._add_watch(fd)
            known = self._watches.get(path)
            if known is None or known.descriptor != descriptor:
                if descriptor is not None:
                    self._paths.setdefault(descriptor, set()).add(path)
                if known:
                    self._forget(path)
                if descriptor is None:
                    return False
                now = next(_ticks) if known else self._drained
                self._watches[path] = _Watch(descriptor, changed=now, names_since=now)
            if parent := self._watches.get(os.path.dirname(path)):
                parent.subfolders.add(path)
            return True

    def is_quiet(self, path: str, since: int) -> bool:
        """Whether nothing has happened in a folder or in the watched ones below it, up to the last `drain`."""
        watch = self._watches.get(path)
        return watch is not None and watch.changed <= since and self._all_changed <= since

    def changed_names(self, path: str, since: int) -> list[str] | None:
        """The entries of a folder to which something has happened. None if that is not known."""
        with self._lock:
            watch = self._watches.get(path)
            if watch is None or watch.names_since > since or self._all_changed > since:
                return None
            return [name for name, changed in watch.names.items() if changed > since]

    def close(self) -> None:
        with self._lock:
            self._watches.clear()
            self.close_descriptor()
        for value in list(self.kept.values()):
            value.close()

    def close_descriptor(self) -> None:
        self._inotify.close()

    def _add_watch(self, fd: int) -> int | None:
        if self._inotify.closed:
            return None
        device = os.fstat(fd).st_dev
        if device not in self._is_local:
            self._is_local[device] = not _file_system_type(device).startswith(_REMOTE_TYPES)
        if not self._is_local[device]:
            return None
        try:
            # Through the descriptor, so that it is the very folder that the walk has open.
            return int(self._inotify.add_watch(f"/proc/self/fd/{fd}", self._mask))
        except OSError:
            return None

    def _take_in(self, events: list[Any], now: int) -> bool:
        """Mark the folders of the events. False if others may have changed as well."""
        flags = self._flags
        is_complete = True
        links = LinkCheck()
        seen_leaving = {event.cookie for event in events if event.mask & flags.MOVED_FROM}
        for event in events:
            if event.mask & flags.Q_OVERFLOW:
                is_complete = False
            for folder in list(self._paths.get(event.wd, ())):
                self._mark(folder, event.name, now)
                path = os.path.join(folder, event.name)
                if event.mask & flags.IGNORED:
                    self._forget(folder)
                elif event.mask & flags.ISDIR:
                    if not event.mask & self._writes:
                        self._forget(path)
                    if event.mask & (flags.CREATE | flags.MOVED_TO):
                        links.note_new_folder(path)
                elif event.mask & self._writes:
                    links.note_write(path)
                elif event.mask & self._renames:
                    links.note_name_lost(path)
                    if event.mask & flags.MOVED_TO and event.cookie not in seen_leaving:
                        links.note_write(path)  # It comes from where no write is reported.
        return is_complete and not links.may_have_hidden_a_write()

    def _mark(self, path: str, name: str, now: int) -> None:
        while watch := self._watches.get(path):
            if name:  # An event of the folder itself has none.
                watch.note(name, now)
            if watch.changed == now:
                return
            watch.changed = now
            path, name = os.path.split(path)

    def _forget(self, top: str) -> None:
        """The path no longer leads to the folder that was watched, and nor do those below it."""
        if parent := self._watches.get(os.path.dirname(top)):
            parent.subfolders.discard(top)
        paths = [top]
        while paths:
            path = paths.pop()
            watch = self._watches.pop(path, None)
            if watch is None:
                continue
            paths.extend(watch.subfolders)
            self._paths[watch.descriptor].discard(path)
            if not self._paths[watch.descriptor]:
                del self._paths[watch.descriptor]
                with contextlib.suppress(OSError, ValueError):  # It went with its folder.
                    self._inotify.rm_watch(watch.descriptor)


@contextlib.contextmanager
def watching(home: Path) -> Iterator[None]:
    """Have a watcher for a home during the block, where the system gives one. Blocks may overlap."""
    with _registry_lock:
        watcher = _watchers.get(home) or _new_watcher()
        if watcher:
            _watchers[home] = watcher
            watcher.blocks += 1
    try:
        yield
    finally:
        if watcher and watcher is _watchers.get(home):  # In a forked child, it is not.
            _release(home, watcher)


def watcher_of(folder: Path) -> Watcher | None:
    """The watcher of the home that a folder is, or lies in."""
    for home, watcher in list(_watchers.items()):
        if folder.is_relative_to(home):
            return watcher
    return None


def _new_watcher() -> Watcher | None:
    if sys.platform != "linux":
        return None
    try:
        return Watcher()
    except OSError as error:
        log.warning("Folders cannot be watched (%s), so they are walked.", error.strerror)
        return None


def _release(home: Path, watcher: Watcher) -> None:
    with _registry_lock:
        watcher.blocks -= 1
        if watcher.blocks:
            return
        del _watchers[home]
    watcher.close()


def _file_system_type(device: int) -> str:
    number = f"{os.major(device)}:{os.minor(device)}"
    for line in _mount_table().splitlines():
        mount, _, source = line.partition(" - ")
        _id, _parent, its_number, *_ = mount.split()
        if its_number == number:
            return source.partition(" ")[0]
    return ""


def _mount_table() -> str:
    try:
        return Path("/proc/self/mountinfo").read_text(errors="replace")
    except OSError:
        return ""


def _after_fork() -> None:
    """A child shares its parent's queue, and an event that it read would be lost to the parent. So it walks."""
    global _registry_lock
    _registry_lock = threading.Lock()
    while _watchers:
        _, watcher = _watchers.popitem()
        watcher.close_descriptor()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
