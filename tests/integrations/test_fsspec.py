import contextlib

import pandas
import pytest
from fsspec.tests import abstract

from echo_storage.integrations.fsspec import SpaceFileSystem
from tests.support import in_threads, router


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
