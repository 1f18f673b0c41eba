import pytest

from echo_storage import AccessDeniedError, InvalidArgumentError, InvalidPathError, LimitError, NotFoundError
from echo_storage.text import search
from tests.support import router

TREE = [
    "/User/u.md",
    "/User/src/u.py",
    "/Workspace/.env",
    "/Workspace/a.py",
    "/Workspace/src/b.py",
    "/Workspace/src/deep/c.txt",
]


@pytest.mark.parametrize(
    ("pattern", "path", "names"),
    [
        ("*.py", "/", "u.py a.py b.py"),
        ("*", "/Workspace", ".env a.py b.py c.txt"),
        ("./*.py", "/Workspace", "a.py"),
        ("src/*", "/Workspace", "b.py"),
        ("src/**", "/Workspace", "b.py c.txt"),
        ("**/src/**/*.txt", "/", "c.txt"),
        ("*.{md,txt}", "/", "u.md c.txt"),
        ("[ab].p?", "/", "a.py b.py"),
        ("[^ab].py", "/", "u.py"),
        ("/workspace/*.py", "/", "a.py"),
        ("/Workspace/**/*.py", "/Workspace/src", "b.py"),
        ("/User/*", "/Workspace", ""),
        ("/{User,Workspace}/src/*", "/", "u.py b.py"),
        ("/*/src/*.py", "/", "u.py b.py"),
        ("src\\*.py", "/", "u.py b.py"),
        ("*/b.py", "/", "b.py"),
        ("{src,user}/*.py", "/", "u.py b.py"),
        ("/src/*.py", "/", "b.py"),
        ("*.py", "/Workspace/a.py", "a.py"),
    ],
)
def test_globs(on_disk, pattern, path, names):
    files = router(on_disk(storage={"fsync": False}))
    for each in TREE:
        files.write(each, "hit")
    found = files.glob(pattern, path)
    assert [each.rpartition("/")[2] for each in found] == names.split()
    assert [each.path for each in files.grep("hit", path, glob=pattern).matches] == found == sorted(found)


@pytest.mark.parametrize("pattern", ["[终稿]方案.txt", "[终稿]*", "{a,b}.txt", "caf\u00e9*"])
def test_a_glob_finds_a_name_that_looks_like_a_pattern(files, pattern):
    for name in ("[终稿]方案.txt", "{a,b}.txt", "cafe\u0301.txt"):
        files.write(name, "")
    assert len(files.glob(pattern)) == 1


def test_hostile_globs_end(files):
    files.write("a/" * 30 + "a" * 200, "")
    assert files.glob("*a" * 60 + "*b") == files.glob("**/a/" * 60 + "b") == []
    for pattern in ("{1..999999999}", "{a,b}" * 15, "{" * 500, "x" * 2000):
        with pytest.raises(LimitError):
            files.glob(pattern)
    for pattern in ("../*", "{..,a}/*", "a\0"):
        with pytest.raises(InvalidPathError):
            files.glob(pattern)


def test_a_search_of_what_is_not_there(layout, files):
    with pytest.raises(NotFoundError):
        files.grep("x", "/Workspace/nope")
    with pytest.raises(AccessDeniedError):
        type(files)(layout).glob("/User/*")


def test_grep_options(files):
    files.write("a", "one\nPrint(x)\nthree\nprint(y)\n")
    files.write("b.bin", b"\0\1\2print(")
    found = files.grep("print(", literal=True, ignore_case=True, context=1)
    assert [(each.line, each.before, each.after) for each in found.matches] == [
        (2, ("one",), ("three",)),
        (4, ("three",), ()),
    ]
    assert [(path, "not text" in reason) for path, reason in found.skipped.items()] == [("/Workspace/b.bin", True)]
    assert (files.grep("e", limit=1).truncated, files.grep("e", limit=2).truncated) == (True, False)
    assert [each.line for each in files.grep(".", offset=3).matches] == [4]
    with pytest.raises(InvalidArgumentError, match="literal"):
        files.grep("print(")
    with pytest.raises(LimitError):
        files.grep("e", context=1000)


def test_a_pattern_that_makes_backtracking_engines_hang(files):
    files.write("a", "a" * 1_000_000 + "!")
    found = files.grep("(a+)+$")
    assert (found.matches, found.truncated) == ([], False)


def test_a_search_that_runs_out_of_time_says_so(files, tools, monkeypatch):
    files.write("a", "hit")
    monkeypatch.setattr(search, "SEARCH_SECONDS", -1)
    assert files.grep("hit").timed_out and files.glob("*").truncated
    assert all("Partial" in tools.call(name, {"pattern": "hit"}).text for name in ("grep", "glob"))


def test_grep_over_more_files_than_are_fetched_at_once_keeps_their_order(files):
    paths = [files.write(f"{index:03}", f"row {index}").path for index in range(80)]
    assert [each.path for each in files.grep("row").matches] == paths


def test_a_missing_path_is_not_an_empty_one(files):
    with pytest.raises(NotFoundError):
        files.grep("x", path="/User/absent")
