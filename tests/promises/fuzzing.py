"""What we parse in a home or in a call, fed any bytes. Only `StorageError` may come out.

`fuzz.py` runs these with atheris, and the tests run a seeded sample.
"""

import contextlib
import functools
import hashlib
import json
import shutil

import echo_storage as es
from echo_storage.artifacts.journal import checksum
from echo_storage.checkpoints import trees
from tests.promises import parsers
from tests.promises.stored_files import PATTERNS, StoredFiles
from tests.support import plant, router


class Targets:
    """Each method takes the bytes. `seeds` has sound inputs for each, to start from."""

    def __init__(self, root):
        self._layout = layout = es.Layout(root / "home", root / "project", overrides={"storage": {"fsync": False}})
        plant(layout.workspace, {"a": "text", "d/b": "more"})
        self._files, self._artifacts, self._store = router(layout), es.ArtifactStore(layout), es.CheckpointStore(layout)
        upload = self._files.upload("报告 1.txt", "one\ntwo\n")
        self._draft = self._artifacts.append("chat", self._artifacts.create("chat", "a.json").id, "[1]").id
        self._taken = self._store.create({"step": 1}).id
        self._pack = next(layout.checkpoints_dir.rglob("*.pack"))
        self._manifests = [
            next(folder.rglob("manifest.json")) for folder in (layout.checkpoints_dir, layout.artifacts_dir)
        ]
        self._chunk = next(layout.artifacts_dir.rglob("*.chunk"))
        self._names = [spec.name for spec in self._tools().specs]
        arguments = {"path": upload.path, "pattern": r"\w+", "glob": "*.{txt,md}", "offset": "1", "context": 1}
        self.seeds = {
            "paths": [
                upload.path.encode(),
                b"a\\b/./c",
                b"/user/**/[a-z]?.{x,y}",
                self._files.download(upload.path).ref.encode(),
            ],
            "attachments": [es.format_attachments("你好 <attachments>", [upload]).encode()],
            "arguments": [
                bytes([index])
                + json.dumps({name: arguments.get(name, "1") for name in spec.parameters["properties"]}).encode()
                for index, spec in enumerate(self._tools().specs)
            ],
            "manifests": [bytes([index]) + path.read_bytes() for index, path in enumerate(self._manifests)]
            + [
                b'\2{"a":["file",420,4,"%s"],"l":["link",0,0,"a"]}' % (b"0" * 64),
                b"\3" + json.dumps(self._tools().state).encode(),
            ],
            "packs": [self._pack.read_bytes()[:-32]],
            "journals": [self._chunk.read_bytes(), b"\0" + b'{"a": [1, 2.5e3, "\\u4e2d"]}'],
        }

    def paths(self, data):
        text, files = data.decode(errors="surrogateescape"), self._files
        _try(text, files.resolve, files.exists, files.ls, files.read_page, files.glob, files.history, files.open_card)
        _try(text, lambda path: files.purge(files.write(path, "x", overwrite=False).path))
        _try(text, lambda name: files.purge(files.upload(name, "x").path))
        files.purge("/Workspace")

    def attachments(self, data):
        text = data.decode(errors="surrogateescape")
        _try(text, es.parse_attachments)
        real = es.Attachment(text, "/User/uploads/a", 1)
        assert es.parse_attachments(es.format_attachments(text, [real])) == [real]
        assert es.parse_attachments(es.format_attachments(text, [])) == []

    def arguments(self, data):
        result = self._tools().call(
            self._names[sum(data[:1]) % len(self._names)], data[1:].decode(errors="surrogateescape")
        )
        assert len(result.text.encode()) <= 1000 and str(self._layout.home) not in result.text
        self._artifacts.delete_session(self._tools().session)
        self._files.purge("/Workspace")

    def manifests(self, data):
        if (which := sum(data[:1]) % 4) < 2:
            with _holding(self._manifests[which], data[1:]):
                self._use_artifact() if which else self._use_checkpoint()
        else:
            _try(
                data[1:],
                trees.parse_tree
                if which == 2
                else lambda text: es.Toolbox("c", state=text.decode("latin-1")).system_prompt(),
            )

    def packs(self, data):
        with _holding(self._pack, data + hashlib.sha256(data).digest()):  # Sealed again, or nothing would get past.
            self._use_checkpoint()

    def journals(self, data):
        if data.startswith(b"\0"):
            data = b"ECHOCHUNK 1 text %d %s00000000\n%s" % (len(data) - 1, checksum(data[1:]).encode(), data[1:])
        with _holding(self._chunk, data):
            self._use_artifact()

    def _use_checkpoint(self):
        store = self._store
        _try(self._taken, store.state, store.diff, functools.partial(store.restore, dry_run=True))
        _try(None, lambda _: store.list()._repr_html_(), lambda _: store.verify(), lambda _: store.prune(dry_run=True))
        for mark in self._pack.parent.glob("*.damaged"):
            mark.unlink()

    def _use_artifact(self):
        store, sound = self._artifacts, {path: path.read_bytes() for path in self._chunk.parent.iterdir()}
        _try(
            "chat", store.list, lambda _: store.sweep(dry_run=True), lambda chat: store.open(chat, self._draft).close()
        )
        _try(
            "chat", lambda chat: store.append(chat, self._draft, " ", 1), lambda chat: store.finalize(chat, self._draft)
        )
        shutil.rmtree(self._chunk.parent)
        plant(self._chunk.parent, {path.name: content for path, content in sound.items()})

    def _tools(self):
        stores = {"files": self._files, "spill": es.SpillStore(self._layout), "artifacts": self._artifacts}
        return es.Toolbox("other chat", **stores, include="all", max_result_bytes=1000)


HOME_NAMES = ("paths", "attachments", "arguments", "manifests", "packs", "journals")
NAMES = (*parsers.PARSERS, *PATTERNS, *HOME_NAMES)


def target_and_seeds(name, scratch):
    if name in parsers.PARSERS:
        return parsers.PARSERS[name], parsers.seeds()[name]
    targets = Targets(scratch) if name in HOME_NAMES else StoredFiles(scratch)
    return getattr(targets, name), targets.seeds[name]


def _try(value, *calls):
    for call in calls:
        with contextlib.suppress(es.StorageError):
            call(value)


@contextlib.contextmanager
def _holding(path, data):
    sound = path.read_bytes()
    path.write_bytes(data)
    try:
        yield
    finally:
        path.write_bytes(sound)
