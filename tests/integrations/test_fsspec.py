import contextlib
import io
import posixpath

import fsspec
import pandas
import pytest
from fsspec.tests import abstract

from echo_storage import BackendError, SpaceRouter
from echo_storage.integrations.fsspec import SpaceFileSystem
from tests.support import in_threads, needs_posix_names, plant, router


@pytest.fixture
def fs(files):
    return SpaceFileSystem(files)


class TestTheAbstractSuite(
    abstract.AbstractCopyTests,
    abstract.AbstractGetTests,
    abstract.AbstractPutTests,
    abstract.AbstractOpenTests,
    abstract.AbstractPipeTests,
    abstract.AbstractFixtures,
):
    @pytest.fixture
    def fs(self, on_disk):
        return SpaceFileSystem(router(on_disk(storage={"fsync": False})))

    @pytest.fixture
    def fs_path(self):
        return "/User"

    @pytest.fixture
    def fs_join(self):
        return posixpath.join


@pytest.mark.parametrize(("name", "kind"), [("销售.csv", "csv"), ("销售.xlsx", "excel")])
def test_pandas_reads_and_writes_inside_the_confinement(layout, files, name, kind):
    frame, url, read = (
        pandas.DataFrame({"地区": ["华东"], "金额": [12]}),
        f"echo:///User/uploads/{name}",
        getattr(pandas, f"read_{kind}"),
    )
    getattr(frame, f"to_{kind}")(url, index=False, storage_options={"router": files})
    assert read(url, storage_options={"router": files}).equals(frame)
    assert "华东" in files.read_text(f"/User/uploads/{name}")
    with pytest.raises(FileNotFoundError):
        read(url, storage_options={"router": router(layout, "u2")})


@pytest.mark.parametrize("path", ["/OrgDocs/a", "/User/../a", "/"])
def test_a_refusal_is_an_os_error(fs, path):
    with pytest.raises(OSError):
        fs.pipe_file(path, b"x")


def test_a_write_that_fails_or_is_rolled_back_leaves_the_old_bytes(fs):
    fs.pipe_file("/a", b"old")
    with contextlib.suppress(KeyError), fs.open("/a", "wb") as file:
        file.write(b"half")
        raise KeyError
    with contextlib.suppress(KeyError), fs.transaction:
        fs.pipe_file("/a", b"new")
        raise KeyError
    assert fs.cat_file("/a") == b"old"


def test_no_append_is_lost(fs):
    def append(index):
        with fs.open("/log", "a") as file:
            file.write(str(index))

    in_threads(append, 8)
    assert sorted(fs.read_text("/log")) == list("01234567")


def test_folders_and_moves(fs):
    fs.mkdir("/User/d")
    fs.touch("/User/d/a")
    fs.mv("/User/d/a", "/User/d/b")
    fs.mv("/User/d", "/Workspace/e", recursive=True)
    assert (fs.find("/"), fs.modified("/e/b").tzinfo is not None) == (["/Workspace/e/b"], True)
    for call in (
        lambda: fs.mkdir("/e"),
        lambda: fs.rmdir("/e"),
        lambda: fs.rmdir("/e/b"),
        lambda: fs.mkdir("/x/y", create_parents=False),
    ):
        with pytest.raises(OSError):
            call()


@pytest.mark.parametrize(
    "call",
    [
        lambda fs: fs.mv("/User/d/a", "/User/d/"),
        lambda fs: fs.mv("/User/d/*", "/user/d", recursive=True),
        lambda fs: fs.mv("/User/d", "/User/d/s", recursive=True),
        lambda fs: fs.mv("/User/d", "/User/e", recursive=True, maxdepth=1),
        lambda fs: fs.rm("/User", recursive=True),
    ],
)
def test_a_move_that_leads_nowhere_loses_nothing(fs, call):
    fs.pipe({"/User/d/a": b"123", "/User/d/s/b": b""})
    with contextlib.suppress(OSError):
        call(fs)
    assert (fs.find("/User"), fs.cat_file("/User/d/a", -2)) == (["/User/d/a", "/User/d/s/b"], b"23")


def test_pandas_adds_a_sheet(files):
    url = "echo:///User/book.xlsx"
    options = {"engine": "openpyxl", "storage_options": {"router": files}}
    frame = pandas.DataFrame({"a": [1]})
    frame.to_excel(url, sheet_name="old", **options)
    with pandas.ExcelWriter(url, mode="a", **options) as writer:
        frame.to_excel(writer, sheet_name="new")
    assert list(pandas.read_excel(url, sheet_name=None, **options)) == ["old", "new"]


@pytest.mark.parametrize("exists", [True, False])
@pytest.mark.parametrize("mode", ["r+b", "rb+", "w+b", "a+b", "x+b", "r+", "w+", "a+", "bw", "ab", "xb"])
def test_every_mode_does_what_it_does_on_a_disk(fs, tmp_path, mode, exists):
    def use(opener, path):
        try:
            with opener(path, mode) as file:
                file.write(b"ab" if "b" in mode else "ab")
                if "+" not in mode:
                    return None
                file.seek(1)
                rest = file.read()
                file.truncate(12)
                return rest
        except (FileExistsError, FileNotFoundError) as error:
            return isinstance(error, FileExistsError)

    local = tmp_path / "a"
    if exists:
        local.write_bytes(b"0123456789")
        fs.pipe_file("/a", b"0123456789")
    assert use(fs.open, "/a") == use(open, local)
    assert fs.cat("/a") == local.read_bytes() if local.exists() else not fs.exists("/a")


def test_an_unknown_mode_is_refused(fs):
    with pytest.raises(io.UnsupportedOperation, match="rwb"):
        fs.open("/a", "rwb")


def test_an_update_that_is_abandoned_or_changes_nothing_stores_nothing(fs, files):
    fs.pipe_file("/a", b"old")
    with contextlib.suppress(KeyError), fs.open("/a", "r+b") as file:
        file.write(b"x")
        raise KeyError
    with contextlib.suppress(KeyError), fs.transaction:
        with fs.open("/a", "r+b") as file:
            file.write(b"x")
        raise KeyError
    with fs.open("/a", "r+b") as file:
        assert file.read() == b"old"
    assert not files.history("/a")
    with fs.transaction, fs.open("/a", "r+b") as file:
        file.write(b"c")
    assert fs.cat("/a") == b"cld"


def test_an_update_does_not_undo_anothers_write(fs):
    fs.pipe_file("/a", b"old")
    with pytest.raises(FileExistsError), fs.open("/a", "r+b") as file:
        file.write(b"x")
        fs.pipe_file("/a", b"theirs")
    assert fs.cat("/a") == b"theirs"


def tree(system, folder):
    return {path.removeprefix(f"{folder}/"): system.cat_file(path) for path in system.find(folder)}


@pytest.mark.parametrize("name", ["a[1]", *(pytest.param(name, marks=needs_posix_names) for name in ("a?", "a*"))])
def test_a_name_that_exists_is_no_pattern(fs, name):
    path = f"/User/{name}"
    fs.pipe({path: b"mine", "/User/a1": b"other"})
    assert (fs.cat(path), fs.cat([path])) == (b"mine", {path: b"mine"})
    fs.mv(path, "/User/moved")
    fs.mv("/User/moved", path)
    fs.rm(path)
    assert tree(fs, "/User") == {"a1": b"other"}
    assert fs.cat(path) == {"/User/a1": b"other"}


@pytest.mark.parametrize("verb", ["cp", "get", "put"])
def test_transfers_take_names_that_exist_literally(fs, tmp_path, verb):
    sources = {"a[1]": b"mine", "a1": b"other", "d[1]/b[2]": b"inner", "d[1]/b2": b"plain", "d1/c": b"other"}
    plant(tmp_path / "from", sources)
    fs.pipe({f"/User/from/{name}": data for name, data in sources.items()})
    origin = f"{tmp_path}/from" if verb == "put" else "/User/from"
    system, folder = (fsspec.filesystem("file"), f"{tmp_path.as_posix()}/to") if verb == "get" else (fs, "/User/to")
    system.makedirs(f"{folder}/existing")
    transfer = getattr(fs, verb)
    transfer(f"{origin}/a[1]", f"{folder}/renamed")
    transfer(f"{origin}/a[1]", f"{folder}/existing")
    transfer([f"{origin}/a[1]"], f"{folder}/listed/")
    transfer(f"{origin}/d[1]", f"{folder}/not recursive")
    transfer(f"{origin}/d[1]", f"{folder}/new", recursive=True)
    transfer(f"{origin}/d[1]", f"{folder}/existing", recursive=True)
    transfer(f"{origin}/d[1]/*", f"{folder}/matched/", recursive=True)
    assert tree(system, folder) == {
        **dict.fromkeys(["renamed", "existing/a[1]", "listed/a[1]"], b"mine"),
        **dict.fromkeys(["new/b[2]", "existing/d[1]/b[2]", "matched/b[2]"], b"inner"),
        **dict.fromkeys(["new/b2", "existing/d[1]/b2", "matched/b2"], b"plain"),
    }


def test_a_pattern_stays_in_a_folder_whose_name_has_brackets(fs, files):
    fs.pipe({"/User/d[1]/a[1]": b"mine", "/User/d[1]/a1": b"", "/User/d1/a1": b"other"})
    opened = fsspec.open_files(["echo:///User/d[1]/a[1]"], router=files)
    assert [each.path for each in opened] == ["/User/d[1]/a[1]"]
    fs.rm("/User/d[1]/*")
    fs.rm("/User/d[1]", recursive=True)
    assert tree(fs, "/User") == {"d1/a1": b"other"}


def test_a_name_that_could_not_be_looked_up_is_not_taken_for_a_pattern(fs, monkeypatch):
    stat = SpaceRouter.stat

    def failing(self, path):
        if "[" in path:
            raise BackendError("The disk failed.")
        return stat(self, path)

    fs.pipe({"/User/a[1]": b"", "/User/a1": b""})
    monkeypatch.setattr(SpaceRouter, "stat", failing)
    with pytest.raises(BackendError):
        fs.rm("/User/a[1]")
    assert fs.exists("/User/a1")
