"""What searches and checkpoints ignore, beside what git does."""

import os
import subprocess
import time
from pathlib import Path

import pytest

from echo_storage import CheckpointStore, Layout
from echo_storage.walking.gitindex import tracked_paths
from tests.support import HAS_GIT, mounted, plant, possible


def git(folder, *arguments):
    if not HAS_GIT:
        pytest.skip("This system has no git.")
    options = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "protocol.file.allow=always"]
    return subprocess.run(["git", *options, *arguments], cwd=folder, check=True, capture_output=True).stdout


def listed_by_git(folder):
    listed = git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.txt")
    return set(listed.decode().split("\0")[:-1])


@pytest.fixture
def repository(project):
    git(project, "init", "--template=")
    return project


@pytest.fixture
def searched(on_disk):
    def search(folder, path="/Project"):
        return {each.removeprefix("/Project/") for each in mounted(on_disk(), folder).glob("*.txt", path)}

    return search


@pytest.fixture
def checkpointed(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")

    def take(folder):
        store = CheckpointStore(Layout(home, folder, overrides={"storage": {"fsync": False}}))
        exported = tmp_path_factory.mktemp("export") / "it"
        store.export(store.create(), exported)
        return {path.read_text("utf-8") for path in exported.rglob("*.txt")}

    return take


def texts(folder, *names):
    """Files that hold their own names."""
    return plant(folder, {name: name for name in names})


def test_nearer_patterns_overrule_farther_ones_and_checkpoints_heed_only_gitignore(repository, searched, checkpointed):
    texts(repository, "a.txt", "b.txt", "c.txt", "d.txt", "sub/a.txt", "sub/c.txt")
    plant(Path.home(), {".config/git/ignore": "a.txt\nb.txt"})
    plant(repository, {".git/info/exclude": "!b.txt\nc.txt", "sub/.gitignore": "!c.txt", ".gitignore": "d.txt"})
    assert searched(repository) == listed_by_git(repository) == {"b.txt", "sub/c.txt"}
    assert searched(repository, "/Project/sub") == {"sub/c.txt"}
    assert checkpointed(repository) == {"a.txt", "b.txt", "c.txt", "sub/a.txt", "sub/c.txt"}


def test_the_users_excludes_do_not_apply_outside_a_repository(project, searched):
    plant(Path.home(), {".config/git/ignore": "a.txt"})
    assert searched(texts(project, "a.txt")) == {"a.txt"}


@pytest.mark.parametrize(
    "settings",
    [
        {".gitconfig": "[core]\n\texcludesfile = ~/我的 rules\n"},
        {".gitconfig": '\ufeff[Core] ExcludesFile = "~/我的 "ru\\\r\nles  ; why\r\n[core "x"]\r\nexcludesfile=no'},
        {".config/git/config": "[core]\nbare\nexcludesfile=no", ".gitconfig": "[core]\nexcludesfile=~/我的 rules"},
        {".gitconfig": "[include]\npath = more", "more": "[core]\nexcludesfile = ~/我的 rules"},
        {
            ".gitconfig": '[includeIf "gitdir/i:PROJECT/"]\npath = ~/more\n[includeIf "gitdir:other/"]\npath = less',
            "more": "[core]\nexcludesfile = ~/我的 rules",
            "less": "[core]\nexcludesfile = no",
        },
    ],
)
def test_the_excludes_file_is_found_as_git_finds_it(repository, searched, settings):
    plant(Path.home(), {"我的 rules": "a.txt", ".config/git/ignore": "b.txt", **settings})
    texts(repository, "a.txt", "b.txt")
    assert searched(repository) == listed_by_git(repository) == {"b.txt"}


def test_a_repository_may_ignore_case(repository, searched, checkpointed):
    plant(texts(repository, "A.txt", "Ab.txt"), {".gitignore": "a*"})
    git(repository, "config", "core.ignoreCase", "true")
    git(repository, "add", "-f", "Ab.txt")
    assert searched(repository) == listed_by_git(repository) == {"Ab.txt"}
    assert checkpointed(repository) == {"A.txt", "Ab.txt"}


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
@pytest.mark.parametrize("form", ["--index-version=2", "--skip-worktree", "--index-version=4", "--split-index"])
def test_tracked_files_are_never_ignored(project, searched, checkpointed, object_format, form):
    tracked = {"out/深/" + "n" * 200 + ".txt", "out/z.txt", "x.gen.txt"}
    texts(project, *tracked, "out/深/new.txt", "out/other/new.txt", "out-2/new.txt", "y.gen.txt", "z.gen.txt")
    plant(project, {".gitignore": "out*/\n*.gen.txt", "out/.gitignore": "!new.txt"})
    git(project, "init", "--template=", f"--object-format={object_format}")
    git(project, "config", "splitIndex.maxPercentChange", "100")
    git(project, "add", "-f", *tracked, "y.gen.txt")
    git(project, "update-index", form, "out/z.txt")
    git(project, "rm", "--cached", "y.gen.txt")
    assert searched(project) == listed_by_git(project) == checkpointed(project) == tracked


def test_a_split_index_forgets_long_runs_of_files(repository):
    plant(repository, {f"{folder}/{number}": "" for folder in "abc" for number in range(150)})
    git(repository, "config", "splitIndex.maxPercentChange", "100")
    git(repository, "add", ".")
    git(repository, "update-index", "--split-index")
    git(repository, "rm", "-r", "--cached", "b", "c/77")
    paths = tracked_paths(lambda name: (repository / ".git" / name).read_bytes(), "sha1")
    assert sorted(filter(None, paths)) == git(repository, "ls-files").split()


def test_tracking_is_noticed_although_the_folder_did_not_change(repository, searched, checkpointed):
    plant(texts(repository, "sub/a.txt", "sub/out/b.txt", "sub/out/c.txt"), {".gitignore": "a.txt\nout/"})
    steps = [
        (["status"], set()),
        (["add", "-f", "sub/a.txt", "sub/out/b.txt"], {"sub/a.txt", "sub/out/b.txt"}),
        (["add", "-f", "sub/out/c.txt"], {"sub/a.txt", "sub/out/b.txt", "sub/out/c.txt"}),
        (["rm", "--cached", "sub/a.txt", "sub/out/b.txt"], {"sub/out/c.txt"}),
    ]
    for command, expected in steps:
        git(repository, *command)
        time.sleep(0.03)  # What is newer than this is not remembered at all.
        assert searched(repository) == checkpointed(repository) == expected


def test_a_parent_repository_rules_searches_and_only_adds_to_checkpoints(repository, searched, checkpointed):
    app = texts(repository / "apps/一", "a.txt", "b.txt", "c.txt", "d.txt", "e.txt")
    plant(repository, {".gitignore": "/apps/一/a.txt", "apps/.gitignore": "b.txt", "apps/一/.gitignore": "[cd].txt"})
    git(app, "add", "-f", "c.txt")
    assert searched(app) == listed_by_git(app) == {"c.txt", "e.txt"}
    assert checkpointed(app) == {"a.txt", "b.txt", "c.txt", "e.txt"}


@pytest.mark.parametrize("pattern", ["*", "data/", "/data/set", "data/set/*\n!.gitkeep", "data/**"])
def test_a_mount_that_its_parent_ignores_as_a_whole_is_searched(repository, searched, pattern):
    mount = texts(repository / "data/set", "a.txt", "sub/b.txt", "c.txt")
    plant(repository, {".gitignore": pattern, "data/set/.gitignore": "c.txt"})
    assert searched(mount) == {"a.txt", "sub/b.txt"}


def test_a_nested_repository_has_its_own_rules(repository, searched, checkpointed):
    inner = texts(repository / "lib", "a.txt", "b.txt", "c.txt")
    git(inner, "init", "--template=")
    plant(repository, {".gitignore": "a.txt", "lib/.git/info/exclude": "[bc].txt"})
    git(inner, "add", "-f", "c.txt")
    assert searched(inner) == listed_by_git(inner) == {"a.txt", "c.txt"}
    assert searched(repository) == searched(repository, "/Project/lib") == {"lib/a.txt", "lib/c.txt"}
    assert checkpointed(repository) == {"b.txt", "c.txt"}


def test_work_trees_and_submodules_are_followed_to_their_git_folders(repository, tmp_path, searched, checkpointed):
    plant(texts(repository, "a.txt"), {".gitignore": "a.txt\nvendor/", ".git/info/exclude": "b.txt"})
    git(repository, "add", "-f", "a.txt", ".gitignore")
    git(repository, "commit", "-m", "First")
    git(repository, "worktree", "add", tmp_path / "linked")
    linked = texts(tmp_path / "linked", "b.txt", "c.txt")
    assert searched(linked) == listed_by_git(linked) == {"a.txt", "c.txt"}

    git(linked, "submodule", "add", "-f", repository, "vendor/lib")
    plant(linked, {"vendor/lib/a.txt": "in the submodule", "vendor/d.txt": ""})
    assert searched(linked) == {"a.txt", "c.txt", "vendor/lib/a.txt"}
    assert checkpointed(linked) == {"a.txt", "b.txt", "c.txt", "in the submodule"}


DAMAGE = {
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:30]),
    "garbage": lambda path: path.write_bytes(b'DIRC\0\0\0\4\xff\xff\xff\xff["\\' + b"\xff" * 200 + bytes(20)),
    "nul in a path": lambda path: path.write_bytes(b"[core]\nexcludesfile = ~a\0b\n[include]\npath = \0"),
    "includes itself": lambda path: path.write_text("[include]\npath = config\npath = config"),
    "fifo": lambda path: (path.unlink(), os.mkfifo(path)),
}


@pytest.mark.parametrize("name", ["index", "config", "commondir"])
@pytest.mark.parametrize("damage", possible(*DAMAGE))
def test_damage_costs_only_the_extra_rules(repository, searched, name, damage):
    plant(texts(repository, "a.txt", "b.txt"), {".gitignore": "b.txt"})
    git(repository, "add", "a.txt")
    (repository / ".git" / name).touch()
    DAMAGE[damage](repository / ".git" / name)
    assert searched(repository) == {"a.txt"}


def test_no_program_that_the_settings_name_is_run(repository, tmp_path, searched, checkpointed):
    plant(texts(repository, "a.txt"), {".gitignore": "a.txt"})
    git(repository, "add", "-f", "a.txt")
    git(repository, "config", "core.fsmonitor", f"touch {tmp_path / 'ran'}; false")
    assert searched(repository) == checkpointed(repository) == {"a.txt"}
    assert not (tmp_path / "ran").exists()
    git(repository, "status")
    assert (tmp_path / "ran").exists()
