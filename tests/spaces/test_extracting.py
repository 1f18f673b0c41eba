import gzip
import json
import tarfile
import zipfile

import pytest

from echo_storage import (
    AccessDeniedError,
    AgentSpace,
    ConflictError,
    CorruptError,
    InvalidArgumentError,
    InvalidPathError,
    LimitError,
    OrgSpace,
    SpaceRouter,
    Sweeper,
    Toolbox,
)
from echo_storage.spaces import extracting
from tests.archives import tarred, zipped
from tests.support import MB, disk_only, killed, mounted, router, snapshot

TREE = {"资料/报告.txt": "第一".encode(), "资料/深/b.bin": bytes(range(256)) * 99, "空/": b"", "same": b"", "too": b""}
GOOD = {"first.txt": b"fine"}


def paths(files, folder="/User"):
    found = []
    for entry in files.ls(folder):
        found += [entry.path, *(paths(files, entry.path) if entry.is_dir else ())]
    return found


def test_an_archive_goes_into_a_new_folder_beside_it(files):
    files.write("/User/包.zip", zipped(TREE))
    applied = files.extract("/User/包.zip")
    contents = {f"/User/包/{name}": content for name, content in TREE.items() if not name.endswith("/")}
    assert applied.written == sorted(contents)
    assert {path: files.read_bytes(path) for path in applied.written} == contents
    assert files.stat("/User/包/空").is_dir
    with pytest.raises(ConflictError, match="/User/包 already exists"):
        files.extract("/User/包.zip")
    assert files.change_sets() == []


@disk_only
@pytest.mark.parametrize(
    ("name", "compression", "folder"),
    [("a.tar", "", "a"), ("a.1.TAR.GZ", "gz", "a.1"), ("a.zip", "bz2", "a"), ("a", "xz", "a files")],
)
def test_tars_are_known_by_their_content(files, name, compression, folder):
    entries = {"./": b"", "./d/x": b"1", "./d/._x": b"attributes", "./._kept": b"2"}
    files.write(f"/User/{name}", tarred(entries, compression=compression))
    assert files.extract(f"/User/{name}").written == [f"/User/{folder}/._kept", f"/User/{folder}/d/x"]
    assert files.read_bytes(f"/User/{folder}/d/x") == b"1"


@disk_only
def test_what_the_finder_adds_is_left_out(files):
    files.write("/User/a.zip", zipped({"d/x": b"1", "__MACOSX/d/._x": b"", "d/.DS_Store": b"", "d/Icon\r": b""}))
    assert files.extract("/User/a.zip").written == ["/User/a/d/x"]


@disk_only
def test_another_folder_takes_new_files_but_none_is_replaced(files):
    files.write("/User/a.zip", zipped({"x": b"1", "y": b"2"}))
    files.write("/Workspace/in/y", "mine")
    with pytest.raises(ConflictError) as caught:
        files.extract("/User/a.zip", "/Workspace/in")
    assert caught.value.paths == ["/Workspace/in/y"]
    assert paths(files, "/Workspace/in") == ["/Workspace/in/y"]
    assert files.extract("/User/a.zip", "/Workspace").written == ["/Workspace/x", "/Workspace/y"]


def _sparse():
    return tarred({"s": b""}, type=tarfile.GNUTYPE_SPARSE)


def _huge_tar():
    info = tarfile.TarInfo("big")
    info.size = 600 * MB
    return gzip.compress(info.tobuf())


REFUSED = {
    "parent": (InvalidPathError, "leads out", lambda: zipped(GOOD | {"a/../../x": b""})),
    "backslashes": (InvalidPathError, "leads out", lambda: zipped(GOOD | {"..\\x": b""})),
    "drive": (InvalidPathError, "leads out", lambda: zipped(GOOD | {"C:\\x": b""})),
    "absolute": (InvalidPathError, "leads out", lambda: tarred(GOOD | {"/Workspace/x": b""})),
    "control": (InvalidPathError, "control character", lambda: zipped(GOOD | {"a\nb": b""})),
    "deep": (InvalidPathError, "folders deep", lambda: zipped(GOOD | {"d/" * 70 + "x": b""})),
    "zip link": (InvalidArgumentError, "'l' is a link", lambda: zipped({"l": b"x"}, external_attr=0o120777 << 16)),
    "tar link": (InvalidArgumentError, "is a link", lambda: tarred({"l": b""}, type=tarfile.SYMTYPE, linkname="x")),
    "hard link": (InvalidArgumentError, "is a link", lambda: tarred({"l": b""}, type=tarfile.LNKTYPE, linkname="x")),
    "pipe": (InvalidArgumentError, "a pipe", lambda: tarred({"p": b""}, type=tarfile.FIFOTYPE)),
    "sparse": (InvalidArgumentError, "sparse", _sparse),
    "twice": (InvalidArgumentError, "twice", lambda: zipped([("x", b"1"), ("x", b"2")])),
    "two spellings": (InvalidArgumentError, "twice", lambda: tarred({"\xe9": b"1", "./e\u0301": b"2"})),
    "file and folder": (InvalidArgumentError, "twice", lambda: zipped({"x/y": b"1", "x": b"2"})),
    "password": (InvalidArgumentError, "password", lambda: zipped(GOOD, declared={"flag_bits": 1})),
    "method": (InvalidArgumentError, "unusual method", lambda: zipped(GOOD, method=zipfile.ZIP_BZIP2)),
    "no archive": (InvalidArgumentError, "not a zip or a tar", lambda: b"Rar!\x1a\x07\0"),
    "declared": (LimitError, "more than 512 MB", lambda: zipped(GOOD, declared={"file_size": 600 * MB})),
    "declared tar": (LimitError, "more than 512 MB", _huge_tar),
    "one file": (LimitError, "limit for a file", lambda: zipped(GOOD, declared={"file_size": 300 * MB})),
    "real": (LimitError, "than it declares", lambda: zipped({"z": bytes(4 * MB)}, declared={"file_size": 9})),
    "entries": (LimitError, "more than 100 entries", lambda: zipped({str(number): b"" for number in range(101)})),
    "folders": (LimitError, "more than 100 entries", lambda: zipped({f"{n}/a/b/c": b"" for n in range(30)})),
    "checksum": (CorruptError, "damaged", lambda: zipped(GOOD, declared={"CRC": 1})),
    "cut short": (CorruptError, "damaged", lambda: zipped(TREE)[:-30]),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_archive_is_refused_and_leaves_nothing(on_disk, tmp_path, monkeypatch, case):
    monkeypatch.setattr(extracting, "MAX_ENTRIES", 100)
    error, message, build = REFUSED[case]
    files = router(on_disk(storage={"fsync": False}))
    files.write("/User/a.zip", build())
    before = snapshot(tmp_path)
    with pytest.raises(error, match=message):
        files.extract("/User/a.zip")
    assert snapshot(tmp_path) == before


@disk_only
def test_quotas_read_only_spaces_and_protected_paths_hold(layout, project):
    files = SpaceRouter(layout, spaces=[AgentSpace(quota_mb=1), OrgSpace("OrgDocs")])
    files.write("a.zip", zipped({"a": bytes(MB // 2), "b": bytes(MB // 2)}))
    with pytest.raises(LimitError, match="quota"):
        files.extract("a.zip")
    with pytest.raises(AccessDeniedError, match="read-only"):
        files.extract("a.zip", "/OrgDocs/a")
    assert paths(files, "/Workspace") == ["/Workspace/a.zip"]
    files = mounted(layout, project)
    files.write("a.zip", zipped(GOOD | {".git/hooks/pre-commit": b"run"}))
    with pytest.raises(AccessDeniedError):
        files.extract("a.zip")
    assert [path.name for path in project.iterdir()] == ["a.zip"]


@disk_only
def test_it_belongs_to_the_change_set_that_it_is_called_on(files):
    files.write("/User/a.zip", zipped(TREE))
    draft = files.draft("proposal")
    draft.extract("/User/a.zip")
    assert draft.read_text("/User/a/资料/报告.txt") == "第一"
    turn = files.record("turn")
    assert len(turn.extract("/User/a.zip").written) == 4
    turn.undo()
    assert paths(files) == ["/User/a.zip"]


def _extract(layout):
    router(layout).extract("/User/a.zip")


@disk_only
@pytest.mark.parametrize("next_step", ["sweep", "retry"])
def test_a_kill_halfway_is_rolled_back(layout, files, next_step):
    files.write("/User/a.zip", zipped({f"d/{number}": b"%d" % number for number in range(8)}))
    assert killed("replace", 4, _extract, layout)
    assert 0 < len(files.ls("/User/a/d")) < 8
    if next_step == "sweep":
        Sweeper(layout).run_once()
        assert paths(files) == ["/User/a.zip"]
    else:
        assert len(files.extract("/User/a.zip").written) == 8


@disk_only
def test_the_tool_lists_what_it_unpacked(files):
    files.write("/User/a.zip", zipped({f"{number:02}.txt": b"" for number in range(30)}))
    tools = Toolbox("chat", files=files, include="all", max_result_bytes=256)
    text = tools.call("extract_archive", {"path": "/User/a.zip"}).text
    assert text.startswith("Extracted 30 files into /User/a:\n/User/a/00.txt\n")
    assert text.endswith("/User/a/09.txt\n[And 20 more. Use ls to see them.]")
    [spec] = [spec for spec in tools.specs if spec.name == "extract_archive"]
    assert len(json.dumps({"name": spec.name, "description": spec.description, "parameters": spec.parameters})) < 400
    for toolbox in (Toolbox("chat", files=files), Toolbox("chat", files=files, include="all", exclude=["write_file"])):
        assert "extract_archive" not in [spec.name for spec in toolbox.specs]
