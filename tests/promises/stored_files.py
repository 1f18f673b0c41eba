"""Files that are read back from a home, a backup, a skill or a git folder, replaced with any bytes.

The first byte chooses the file. Only `StorageError` may come out, and a damaged index may change no result.
"""

import contextlib
import shutil
import zlib

import echo_storage as es
from tests.support import mounted, plant, router

SKILL = "---\nname: a\ndescription: 写周报\nmetadata:\n  k: v\nallowed-tools: ls grep\n---\n# Steps\n"
GIT_CONFIG = '[core]\n\tignoreCase = true\n\texcludesFile = "x\\\ny"\n[includeIf "gitdir/i:./**"]\npath = more\n'
GIT_CONFIG += "[extensions]\nobjectFormat = sha1\n"
PATTERNS = {
    "set_logs": ["home/data/spaces/sets-*/*/*/log"],
    "indexes": ["home/data/indexes/*/*/*"],
    "records": ["home/data/users/**/*.json", "home/data/spaces/*/*/clock.json", "home/data/spaces/sets-*/*/*/length"],
    "ledgers": ["backup/.backup/*.json*"],
    "skills": ["a/SKILL.md"],
    "git_files": ["project/.git/config", "project/.git/commondir", "project/.gitignore", "project/sub/.git"],
}


class StoredFiles:
    def __init__(self, root):
        self._root, self._sound = root / "now", root / "sound"
        self._layout = es.Layout(self._root / "home", None, overrides={"storage": {"fsync": False}})
        self._files = files = router(self._layout)
        files.write("a.txt", "one\ntwo\nthree\n")
        files.write("d/b", "annual leave")
        files.draft("open").move("d", "e")
        files.draft("done").edit("a.txt", "one", "1")
        files.draft("done").commit()
        files.record("turn").write("/User/c/d", "x")
        files.index()
        self._use_records()
        es.backup(self._layout, self._root / "backup")
        git = {".git/HEAD": "ref: refs/heads/a\n", ".git/config": GIT_CONFIG, ".git/commondir": ".\n"}
        git |= {".gitignore": "*.l[a-o]g\n!/a/**/\\#b\n", "sub/.git": "gitdir: ../.git\n", "sub/a.log": "x"}
        plant(self._root / "project", git)
        plant(self._root, {"a/SKILL.md": SKILL})
        shutil.copytree(self._root, self._sound)
        self._paths = {
            name: [path for pattern in patterns for path in sorted(self._root.glob(pattern))]
            for name, patterns in PATTERNS.items()
        }
        self.seeds = {
            name: [bytes([index]) + path.read_bytes() for index, path in enumerate(paths)]
            for name, paths in self._paths.items()
        }

    def set_logs(self, data):
        with self._holding("set_logs", data[:1] + _sealed(data[1:])):
            for kind, name in (("draft", "open"), ("draft", "done"), ("record", "turn")):
                for action in ("changes", "ls", "commit", "undo", "redo"):
                    with contextlib.suppress(es.StorageError):
                        getattr(getattr(self._files, kind)(name), action)()
            es.Sweeper(self._layout).run_once()

    def indexes(self, data):
        with self._holding("indexes", data):
            assert [each.path for each in self._files.grep("annual").matches] == ["/Workspace/d/b"]
            assert [each.path for each in self._files.search("annual")] == ["/Workspace/d/b"]

    def records(self, data):
        with self._holding("records", data):
            for use in (self._use_records, self._files.change_sets, lambda: es.Users(self._layout).erase("u1")):
                with contextlib.suppress(es.StorageError):
                    use()

    def ledgers(self, data):
        with self._holding("ledgers", data), contextlib.suppress(es.StorageError):
            es.backup(self._layout, self._root / "backup")

    def skills(self, data):
        with self._holding("skills", data), contextlib.suppress(es.StorageError):
            skills = es.SkillStore(self._layout)
            skills.approve(skills.stage(self._root / "a").name)
            es.Toolbox("chat", skills=skills).system_prompt().encode()

    def git_files(self, data):
        with self._holding("git_files", data), contextlib.suppress(es.StorageError):
            mounted(self._layout, self._root / "project").grep("x")

    def _use_records(self):
        tools = es.Toolbox("chat", files=self._files, persist_state=True)
        tools.call("read_file", {"path": "a.txt"})
        tools.call("write_file", {"path": "/User/new", "content": "1"})
        tools.system_prompt()

    @contextlib.contextmanager
    def _holding(self, name, data):
        paths = self._paths[name]
        paths[sum(data[:1]) % len(paths)].write_bytes(data[1:])
        try:
            yield
        finally:
            shutil.rmtree(self._root)
            shutil.copytree(self._sound, self._root)


def _sealed(log):
    """With checksums that are right again, or nothing would get past them."""
    lines, checksum = [], b""
    for line in log.splitlines(keepends=True):
        checksum = b"%08x" % zlib.crc32(checksum + line[9:])
        lines.append(checksum + b" " + line[9:])
    return b"".join(lines)
