"""A model of a disk that loses power.

After every system call that changes something, the real tree is compared with the last, inode by inode. A change
stays pending until its inode is synced, and a rename until both of its folders are. A power cut keeps any of the
pending changes, in any combination, and can leave unsynced data cut short or as zeros.
"""

import itertools
import operator
import os
import random
import shutil
import stat
import sys
from typing import NamedTuple

from tests.support import DEEP

_FEW = 4
CHANGING = ("open", "write", "replace", "link", "symlink", "unlink", "mkdir", "rmdir", "fchmod", "ftruncate")
_RANDOM_CUTS = 6


class Sync(NamedTuple):
    inode: int
    site: str  # The line of the library that asked for it.


class Change(NamedTuple):
    """Sets each `(inode, field)` to a value. The field is a name in a folder, or "/data" or "/mode"."""

    values: dict

    def inodes(self):
        return {inode for inode, _ in self.values}


class Recording:
    def __init__(self, root):
        self._root = root
        self._kinds = {}
        self._pinned = []
        self._busy = False
        self._top = root.stat().st_ino
        self._start = self._last = self._look()
        self.events = []

    def record(self, monkeypatch, work):
        def watched(name, real):
            def call(*arguments, **options):
                try:
                    return real(*arguments, **options)
                finally:
                    if not self._busy and (name != "open" or arguments[1] & os.O_CREAT):
                        self._note()

            return call

        with monkeypatch.context() as patch:
            for name in CHANGING:
                patch.setattr(os, name, watched(name, getattr(os, name)))
            patch.setattr(os, "fsync", lambda fd: self.events.append(Sync(os.fstat(fd).st_ino, _site())))
            work()
        for fd in self._pinned:
            os.close(fd)

    def states(self, without=()):
        """Each tree that a cut can leave, and whether the work had returned. `without` are syncs to leave out."""
        pending, chance = {}, random.Random(0)
        for index, event in enumerate([*self.events, None]):
            for lost in _choices(list(pending), chance):
                damages = [lambda old, new: old, _cut_short, _zeroed, _with_a_hole]
                if len(pending) > _FEW and not DEEP:
                    damages = [chance.choice(damages)]
                for damage in damages:
                    yield self._tree(index, lost, damage), event is None
            if isinstance(event, Change):
                pending[index] = event.inodes()
            elif event and index not in without:
                pending = {at: left for at, inodes in pending.items() if (left := inodes - {event.inode})}

    def build(self, tree):
        shutil.rmtree(self._root)
        self._root.mkdir()
        for path, kind, mode, data in tree:
            if kind == stat.S_IFLNK:
                (self._root / path).symlink_to(data)
                continue
            (self._root / path).mkdir() if kind == stat.S_IFDIR else (self._root / path).write_bytes(data)
            (self._root / path).chmod(mode)

    def _tree(self, end, lost, damage):
        values = dict(self._start)
        for index, event in enumerate(self.events[:end]):
            for key, value in event.values.items() if isinstance(event, Change) else ():
                if index not in lost:
                    values[key] = value
                elif key[1] == "/data":
                    values[key] = damage(values.get(key, b""), value)
        inside = {}
        for (folder, name), inode in values.items():
            if name[0] != "/" and inode:
                inside.setdefault(folder, []).append((name, inode))

        def below(folder, prefix):
            for name, inode in sorted(inside.get(folder, ())):
                kind, born = self._kinds[inode]
                yield prefix + name, kind, values.get((inode, "/mode"), born[0]), values.get((inode, "/data"), born[1])
                yield from below(inode, f"{prefix}{name}/")

        return tuple(below(self._top, ""))

    def _note(self):
        self._busy = True
        known = set(self._kinds)
        last = self._last
        now = self._look()
        alive = {inode for inode, field in now if field == "/mode"} | {self._top}
        # A new inode's own fields come with it, and what cannot be reached any more has not changed.
        changed = {
            key: now.get(key) for key in {*now, *last} if now.get(key) != last.get(key) and key[0] in known & alive
        }
        if changed:
            self.events.append(Change(changed))
        self._last = now
        self._busy = False

    def _look(self):
        values, stack = {}, [(self._root, self._top)]
        self._kinds.setdefault(self._top, None)
        while stack:
            folder, above = stack.pop()
            for path in folder.iterdir():
                status = path.lstat()
                inode, kind = status.st_ino, stat.S_IFMT(status.st_mode)
                data = _content(path, kind)
                own = values[inode, "/mode"], values[inode, "/data"] = stat.S_IMODE(status.st_mode), data
                values[above, path.name] = inode
                if inode not in self._kinds:
                    self._kinds[inode] = kind, own
                    self._pinned.append(os.open(path, os.O_PATH | os.O_NOFOLLOW))  # So that its number is not reused.
                if kind == stat.S_IFDIR:
                    stack.append((path, inode))
        return values


def _content(path, kind):
    if kind == stat.S_IFREG:
        return path.read_bytes()
    return os.readlink(path) if kind == stat.S_IFLNK else None


def _choices(pending, chance):
    """Which pending changes are lost: every combination of a few, and of many the telling ones and some at random."""
    if len(pending) <= _FEW:
        return [{at for bit, at in enumerate(pending) if mask >> bit & 1} for mask in range(1 << len(pending))]
    return [
        *(set(pending[count:]) for count in range(len(pending) + 1)),
        *({at} for at in pending),
        *(set(pending) - {at} for at in pending),
        *({at for at in pending if chance.random() < 0.5} for _ in range(_RANDOM_CUTS)),
    ]


def _cut_short(old, new):
    return new[: (len(old) + len(new)) // 2]


def _zeroed(old, new):
    """The new length was stored, and none of the new bytes."""
    kept = sum(1 for _ in itertools.takewhile(bool, map(operator.eq, old, new)))
    return new[:kept].ljust(len(new), b"\0")


def _with_a_hole(old, new):
    """A later block of an append was stored before an earlier one."""
    middle = (len(old) + len(new)) // 2
    return _zeroed(old, new)[:middle] + new[middle:] if old else _zeroed(old, new)


def _site():
    frame = sys._getframe(2)
    while frame.f_code.co_name in ("flush", "sync"):
        frame = frame.f_back
    return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"
