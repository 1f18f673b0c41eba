import contextlib
import hashlib
import io
import itertools
import threading
from datetime import UTC, datetime
from pathlib import PurePosixPath

import pytest

from echo_storage import (
    AccessDeniedError,
    AgentSpace,
    ConfigError,
    ConflictError,
    EncodingError,
    InvalidArgumentError,
    InvalidPathError,
    LimitError,
    NewerFormatError,
    NotFoundError,
    OrgSpace,
    PersonalSpace,
    SpaceRouter,
)
from echo_storage.layout import shared_volume
from tests.support import in_processes, in_threads, router


@pytest.mark.parametrize(
    "path",
    ["a/b.md", "/a/b.md", "/workspace/a/b.md", "Workspace\\a\\b.md", " /Workspace//a/./b.md", PurePosixPath("a/b.md")],
)
def test_spellings_of_one_path(files, path):
    info = files.write(path, "text")
    assert (info.path, info.size, info.is_dir) == ("/Workspace/a/b.md", 4, False)
    assert abs((datetime.now(UTC) - info.modified).total_seconds()) < 60
    assert files.read_text("/Workspace/a/b.md") == "text"


@pytest.mark.parametrize(
    "path",
    [
        "../x",
        "a\\..\\b",
        "a\0",
        "a\nb",
        "\ud800",
        "中" * 86,
        "a/" * 64 + "b",
        ("x" * 200 + "/") * 6,
        ".echo-tmp-1",
        "/",
        "/User",
        "d/",
        None,
    ],
    ids=ascii,
)
def test_paths_that_cannot_be_written(files, path):
    with pytest.raises(InvalidPathError):
        files.write(path, "x")
    assert files.glob("*") == []


def test_paths_just_inside_the_limits(on_disk):
    files = router(on_disk())
    for path in ("中" * 85, "a/" * 63 + "b", ("x" * 200 + "/") * 5 + "y" * 8):
        assert files.read_text(files.write(path, "x").path) == "x"


def test_the_root_lists_the_spaces(files):
    assert [(each.path, each.is_dir) for each in files.ls()] == [
        ("/OrgDocs", True),
        ("/User", True),
        ("/Workspace", True),
    ]
    assert (files.ls("/User"), files.exists("/"), files.exists("/User/x")) == ([], True, False)


@pytest.mark.parametrize("spaces", [None, [AgentSpace(), PersonalSpace("Mine")]])
@pytest.mark.parametrize("path", ["/User/a", "user/a", "\\USER\\a", "/Ｕｓｅｒ/a", "/ User /a"])
def test_private_paths_never_fall_into_a_shared_space(layout, spaces, path):
    with pytest.raises(AccessDeniedError, match="no /User"):
        SpaceRouter(layout, user="u", spaces=spaces).write(path, "private")


def test_without_an_agent_space_a_path_must_name_its_space(layout):
    with pytest.raises(InvalidPathError, match="one of: /User/"):
        SpaceRouter(layout, user="u", spaces=[PersonalSpace()]).write("a", "x")
    assert SpaceRouter(layout, spaces=[]).ls() == []


@pytest.mark.parametrize(
    "build",
    [
        lambda: {"spaces": [PersonalSpace()]},
        lambda: {"spaces": [AgentSpace(per_user=True)]},
        lambda: {"spaces": [AgentSpace(), AgentSpace("Other")]},
        lambda: {"spaces": [AgentSpace("Docs"), OrgSpace("DOCS")]},
        lambda: {"spaces": [AgentSpace(per_user=True, directory=".")], "user": "u"},
        lambda: {"spaces": [OrgSpace("a/b")]},
        lambda: {"spaces": [OrgSpace("..")]},
        lambda: {"spaces": [OrgSpace("A", key="")]},
        lambda: {"spaces": [OrgSpace("A", directory="no/such/folder")]},
        lambda: {"spaces": ["Workspace"]},
        lambda: {"user": ""},
        lambda: {"agent": 7},
    ],
)
def test_routers_that_cannot_work(on_disk, build):
    with pytest.raises(ConfigError):
        SpaceRouter(on_disk(), **build())


def test_users_with_like_ids_see_only_their_own_files(layout):
    users = ["acme", "acme-corp", "acme/u1", "ACME", "..", "\ud800"]
    for index, user in enumerate(users):
        router(layout, user).write(f"/User/{index}.txt", "secret")
    for index, user in enumerate(users):
        files, own = router(layout, user, agent="another"), [f"/User/{index}.txt"]
        assert [each.path for each in files.ls("/User")] == files.glob("*") == own
        assert [each.path for each in files.grep("secret").matches] == own


def test_the_key_says_what_is_stored_and_the_name_what_it_is_called(layout):
    def org(name, key):
        return SpaceRouter(layout, spaces=[OrgSpace(name, key=key, writable=True)])

    org("OrgDocs", "acme").write("/OrgDocs/a", "acme's")
    assert org("OrgDocs", "globex").glob("*") == []
    assert org("公司", "acme").read_text("/公司/a") == "acme's"


def test_an_org_space_is_read_only_by_default(layout, files):
    SpaceRouter(layout, spaces=[OrgSpace("OrgDocs", writable=True)]).write("/OrgDocs/a", "policy")
    files.write("b", "mine")
    for call, *arguments in (
        ("write", "/OrgDocs/a", "x"),
        ("edit", "/OrgDocs/a", "policy", "x"),
        ("delete", "/OrgDocs/a"),
        ("mkdir", "/OrgDocs/d"),
        ("purge", "/OrgDocs"),
        ("move", "/OrgDocs/a", "c"),
        ("move", "b", "/OrgDocs/b"),
        ("copy", "b", "/OrgDocs/b"),
    ):
        with pytest.raises(AccessDeniedError, match="read-only"):
            getattr(files, call)(*arguments)
    assert (files.glob("*"), files.read_text("/OrgDocs/a")) == (["/OrgDocs/a", "/Workspace/b"], "policy")


@pytest.mark.parametrize(
    "make",
    [
        bytes,
        bytearray,
        memoryview,
        io.BytesIO,
        lambda data: io.StringIO(data.decode()),
        lambda data: [data[:1], data[1:]],
    ],
)
def test_kinds_of_content(files, make):
    assert files.write("a", make("中\n".encode())).sha256 == hashlib.sha256("中\n".encode()).hexdigest()
    with files.open("a") as stream:
        assert stream.read() == "中\n".encode()


@pytest.mark.parametrize("content", [None, 5, {"a": 1}, [1, 2]])
def test_other_content_is_refused(files, content):
    with pytest.raises(InvalidArgumentError):
        files.write("a", content)


def test_a_file_over_the_limit_is_refused_even_if_it_never_ends(configured):
    files = router(configured(spaces={"max_file_mb": 1 / 1024}))
    files.write("a", "x" * 1024)
    for content in (b"x" * 1025, "中" * 400, itertools.repeat(b"xx")):
        with pytest.raises(LimitError, match="1 KB"):
            files.write("a", content)
    with pytest.raises(LimitError):
        files.edit("a", "x", "yy", replace_all=True)
    assert files.read_text("a") == "x" * 1024


@pytest.mark.parametrize("content", ["new", b"new"])
def test_conditional_writes(files, content):
    first = files.write("a", "old", overwrite=False)
    for path, options in (
        ("a", {"overwrite": False}),
        ("a", {"if_sha256": "0" * 64}),
        ("d/b", {"if_sha256": first.sha256}),
    ):
        with pytest.raises(ConflictError):
            files.write(path, content, **options)
    assert [each.path for each in files.ls("/Workspace")] == ["/Workspace/a"]
    files.write("a", content, if_sha256=first.sha256)
    assert files.read_text("a") == "new"


def _edit_own_line(index, layout):
    router(layout).edit("list.txt", f"line {index}\n", f"done {index}\n")


@pytest.mark.parametrize("run", [in_threads, in_processes])
def test_concurrent_edits_all_land(layout, files, run):
    files.write("list.txt", "".join(f"line {index}\n" for index in range(8)))
    run(_edit_own_line, 8, layout)
    assert files.read_text("list.txt") == "".join(f"done {index}\n" for index in range(8))


def test_a_reader_sees_only_whole_contents(files):
    contents, done = [b"a" * 40_000, b"b" * 40_000], threading.Event()
    files.write("a", contents[0])

    def work(index):
        seen = set()
        while index and not done.is_set():
            seen.add(files.read_bytes("a"))
        for n in range(0 if index else 60):
            files.write("a", contents[n % 2])
        done.set()
        return seen

    assert in_threads(work, 2)[1] == set(contents)


def test_a_lone_surrogate_leaves_the_old_bytes(files):
    files.write("a", "old")
    for call in (lambda: files.write("a", "x\ud83d"), lambda: files.edit("a", "old", "\ud83d")):
        with pytest.raises(EncodingError, match="half of a character"):
            call()
    assert files.read_bytes("a") == b"old"


def test_a_file_in_place_of_a_folder_is_named_by_its_virtual_path(files):
    files.write("f.txt", "x")
    with pytest.raises(NotADirectoryError, match=r"^/Workspace/f\.txt is a file, not a folder\.$"):
        files.write("f.txt/x.txt", "y")


@pytest.mark.parametrize(
    ("old", "message"), [("", "empty"), ("x", "lines 1, 3"), ("aa", "lines 2, 2"), ("zebra", "not in /Workspace/a")]
)
def test_edits_that_are_not_clear(files, old, message):
    files.write("a", "x\naaa\nx\n")
    with pytest.raises(InvalidArgumentError, match=message):
        files.edit("a", old, "y")
    assert files.read_text("a") == "x\naaa\nx\n"


def test_editing_nothing_makes_nothing(files):
    with pytest.raises(NotFoundError):
        files.edit("d/a", "x", "y")
    assert files.ls("/Workspace") == []


@pytest.mark.parametrize(
    ("stored", "edited"), [(b"a\r\nb\r\nc\r\n", b"A\r\nB\r\nc\r\n"), (b"z\na\r\nb\r\nc\n", b"z\nA\r\nB\r\nc\n")]
)
def test_an_edit_keeps_line_ends(files, stored, edited):
    files.write("a", stored)
    files.edit("a", "a\nb", "A\nB")
    assert files.read_bytes("a") == edited


def test_one_bom_remains_and_is_never_shown(files):
    files.write("a.csv", "名,额\r\n".encode("utf-8-sig"))
    files.edit("a.csv", "名", "姓名")
    assert files.read_bytes("a.csv") == "姓名,额\r\n".encode("utf-8-sig")
    assert (files.read_text("a.csv"), files.grep("^姓名,额$").matches[0].text) == ("姓名,额\r\n", "姓名,额")
    for text in ("a,b\n", "\ufeffa,b\n"):
        files.write("a.csv", text)
        assert files.read_bytes("a.csv") == b"\xef\xbb\xbfa,b\r\n"


@pytest.mark.parametrize("target", ["/Workspace/new/place", "/User/new/place"])
@pytest.mark.parametrize("call", ["move", "copy"])
def test_a_folder_moves_and_copies_whole(files, call, target):
    files.write("d/e/a", b"\xff\0")
    files.mkdir("d/empty")
    assert getattr(files, call)("d", target).path == target
    assert (files.read_bytes(f"{target}/e/a"), files.ls(f"{target}/empty")) == (b"\xff\0", [])
    assert files.exists("d") == (call == "copy")


@pytest.mark.parametrize("other", ["/Workspace/b", "/User/b"])
def test_moves_and_deletes_that_would_lose_something_are_refused(files, other):
    for path in ("d/a", other):
        files.write(path, path)
    for call, *arguments in (
        ("move", "d/a", other),
        ("copy", "d/a", other),
        ("move", "d", other),
        ("copy", "d", other),
        ("delete", "d"),
    ):
        with pytest.raises(ConflictError):
            getattr(files, call)(*arguments)
    for call in (
        lambda: files.move("/Workspace", "/User/all"),
        lambda: files.move("d", "d/inner"),
        lambda: files.move("d/a", "archive/"),
        lambda: files.copy("d", "d/inner"),
        lambda: files.move("d", "x/" * 63 + "y"),
        lambda: files.delete("/Workspace", recursive=True),
        lambda: files.delete("/", recursive=True),
    ):
        with pytest.raises(InvalidPathError):
            call()
    assert [files.read_text(path) for path in ("d/a", other)] == ["d/a", other]
    files.move("d/a", other, overwrite=True)
    files.delete("d")
    assert (files.glob("*"), files.read_text(other)) == ([other], "d/a")


def test_deleting_an_empty_folder_never_takes_a_write_with_it(on_disk):
    files = router(on_disk(storage={"fsync": False}))

    def work(index):
        for _ in range(400):
            if index:
                with contextlib.suppress(NotFoundError, ConflictError):
                    files.delete("d")
            else:
                files.write("d/kept", b"x")
                files.delete("d/kept")

    in_threads(work, 2)
    assert files.glob("*") == []


def test_two_names_for_one_space_cannot_move_a_file_onto_itself(layout):
    files = SpaceRouter(layout, spaces=[OrgSpace(name, key="one", writable=True) for name in "AB"])
    files.write("/A/x", "kept")
    with pytest.raises(InvalidPathError):
        files.move("/A/x", "/B/x", overwrite=True)
    assert files.read_text("/A/x") == "kept"


def test_a_newer_format_is_refused_untouched(layout, files):
    files.write("a", "x")
    shared_volume(layout, layout.spaces_dir).put("format.json", b'{"version": 2}')
    for call in (lambda: router(layout).read_text("a"), lambda: router(layout).write("a", "y")):
        with pytest.raises(NewerFormatError, match="Upgrade"):
            call()
    assert files.read_text("a") == "x"


def test_the_system_prompt(files):
    english, chinese = files.system_prompt(), files.system_prompt("zh-CN")
    assert "- /OrgDocs/: the organisation's files, shared with everyone. Read-only." in english
    assert "/User/uploads/" in english and "/User/uploads/" in chinese and "只读" in chinese
    with pytest.raises(InvalidArgumentError, match="en, zh"):
        files.system_prompt("fr")
