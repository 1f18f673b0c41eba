"""What a command changes comes back, from every kind of space."""

import logging
import os
import random
import shutil
import subprocess

import pytest

import echo_storage as es
from echo_storage.running import mounting
from tests import bucket
from tests.running.support import after_the_command, copying_sandbox, execute, output
from tests.support import DEEP, disk_only, mounted, plant, router, snapshot


def contents(files, top):
    found = {}
    for info in files.ls(top):
        found[info.path.partition("/")[2].partition("/")[2]] = None if info.is_dir else files.read_bytes(info.path)
        if info.is_dir:
            found |= contents(files, info.path)
    return found


def random_script(rng):
    def path():
        return "/".join(rng.choice("ab中") for _ in range(rng.randint(1, 3)))

    steps = ["echo {n} > {p}", "echo {n} >> {p}", "mkdir -p {p}", "rm -rf {p}", "mv -T {p} {q}", "touch {p}"]
    steps += ["rm -rf {p}; mkdir -p {p}; echo {n} > {p}/a", "sed -i s/1/2/ {p}", "mkdir -p {p}; echo {n} > {p}/b"]
    return "; ".join(rng.choice(steps).format(n=rng.randrange(99), p=path(), q=path()) for _ in range(7)) + "; true"


@pytest.mark.parametrize("sandbox", [es.Sandbox, copying_sandbox], ids=["overlay", "copy"])
@pytest.mark.parametrize("kind", ["space", "mount", "drafts", "drafts of a mount"])
def test_commands_do_to_a_space_what_they_do_to_a_folder(kind, sandbox, on_disk, project, tmp_path):
    layout = on_disk(storage={"fsync": False})
    files = es.SpaceRouter(layout, spaces=[es.AgentSpace(directory=project if "mount" in kind else None)])
    plain = tmp_path / "plain"
    plain.mkdir()
    rng = random.Random(kind)
    for turn in range(200 if DEEP else 9):
        if "drafts" in kind and turn in (3, 6):
            files = files.draft(f"draft-{turn}")
        script = random_script(rng)
        subprocess.run(["bash", "-c", script], cwd=plain, capture_output=True)
        output(files, script, sandbox())
        assert contents(files, "/Workspace") == {name: data for name, (_, data) in snapshot(plain).items()}, script


def test_in_a_recording_and_a_draft(files):
    files.write("/User/a.txt", "a")
    files.write("/User/old/b.txt", "b")
    turn = files.record("turn")
    draft = turn.draft("draft")
    draft.delete("/User/old", recursive=True)
    draft.write("/User/c.txt", "c")
    assert output(draft, "cd /User; ls; cat *.txt >> a.txt.new; mv a.txt.new a.txt") == "a.txt\nc.txt\n"
    assert files.read_text("/User/a.txt") == "a"
    draft.commit()
    output(turn, "echo -n d >> /User/a.txt")
    assert files.read_text("/User/a.txt") == "acd"
    turn.undo()
    assert contents(files, "/User") == {"a.txt": b"a", "old": None, "old/b.txt": b"b"}


@disk_only
@pytest.mark.parametrize(
    ("command", "rival"),
    [
        ("echo ours >> d/a", lambda files: files.write("d/a", "theirs")),
        ("rm -r d", lambda files: files.write("d/a", "theirs")),
        ("rm -r d", lambda files: files.write("d/b", "theirs")),
        ("echo ours > d/b", lambda files: files.write("d/b", "theirs")),
        ("sed -i s/a/ours/ d/a", lambda files: files.delete("d/a")),
        ("echo ours >> d/a", lambda files: files.move("d", "moved")),
        ("echo ours >> d/a", lambda files: files.move("d/a", "moved")),
        ("mkdir moved; echo ours > moved/a", lambda files: files.move("d", "moved")),
    ],
)
def test_another_writers_change_is_never_lost(files, monkeypatch, command, rival):
    files.write("d/a", "a")
    left = {}
    after_the_command(monkeypatch, lambda: (rival(files), left.update(contents(files, "/Workspace"))))
    result = execute(files, f"echo done; echo work > work.txt; {command}")
    assert result.code == "conflict"
    assert "done" in result.text
    assert "while the command ran" in result.text
    assert contents(files, "/Workspace") == left
    [draft] = files.change_sets()
    assert draft.name in result.text
    assert draft.read_text("work.txt") == "work\n"


@disk_only
def test_a_change_to_other_files_is_no_conflict(files, monkeypatch):
    files.write("d/a", "a")
    after_the_command(monkeypatch, lambda: files.write("d/theirs", "theirs"))
    output(files, "echo -n b >> d/a; touch d/new")
    assert contents(files, "/Workspace") == {"d": None, "d/a": b"ab", "d/new": b"", "d/theirs": b"theirs"}


@disk_only
def test_a_rename_is_no_conflict(files, monkeypatch):
    for name in "abcd":
        files.write(name, name)
    output(files, "mv a renamed; mkdir new; mv b new; echo -n + >> new/b; ln c linked")
    after_the_command(monkeypatch, lambda: files.write("theirs", "theirs"))
    output(files, "mv d beside")
    expected = {"renamed": b"a", "new": None, "new/b": b"b+", "c": b"c", "linked": b"c", "beside": b"d"}
    assert contents(files, "/Workspace") == expected | {"theirs": b"theirs"}


@pytest.mark.parametrize("sandbox", [es.Sandbox, copying_sandbox], ids=["overlay", "copy"])
def test_a_file_that_is_moved_to_where_it_cannot_be_kept_stays(on_disk, project, sandbox):
    kept = {"large": "x" * 2000, "folder/a": "a", "b": "b"}
    plant(project, {**kept, "unwanted": "c"})
    files = es.SpaceRouter(
        on_disk(spaces={"max_file_mb": 0.001}), user="u", spaces=[es.AgentSpace(directory=project), es.PersonalSpace()]
    )
    result = execute(files, r"mv large renamed; mv folder $'bad\xff'; mv b '/User/a\b'; rm unwanted", sandbox())
    assert "Not kept: /Workspace/large. It was moved" in result.text
    assert {path: files.read_text(path) for path in files.glob("*")} == {f"/Workspace/{k}": v for k, v in kept.items()}


def test_a_second_command_fetches_only_what_has_changed_in_the_bucket(s3, on_disk, tmp_path):
    with bucket.Proxy(s3.port) as proxy:
        files = router(on_disk(storage=bucket.storage(proxy.port, tmp_path.name)))
        for number in range(12):
            files.write(f"{number}", "old")
        first = proxy.count(lambda: output(files, "true"))
        second = proxy.count(lambda: output(files, "true"))
        assert first - second >= 12
        for text in ("new", "wen"):  # Of one size, and within a second.
            files.write("0", text)
            assert proxy.count(lambda: output(files, "true")) == second + 1
            assert output(files, "cat 0") == text
        files.delete("1")
        files.write("1/inner", "inner")
        assert output(files, "cat 1/inner", copying_sandbox()) == "inner"


def test_files_are_copied_where_an_overlay_cannot_be_mounted(on_disk, monkeypatch, caplog):
    files = router(on_disk())
    monkeypatch.setattr(mounting.Mounts, "_path_of", lambda self, live: "/proc" if self._overlays else "/usr")
    with caplog.at_level(logging.INFO):
        output(files, "echo once >> a.txt")
    assert "copies the files" in caplog.text
    assert files.read_text("a.txt") == "once\n"


def test_it_never_runs_without_a_working_bubblewrap(on_disk, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(es.ConfigError, match="apt install bubblewrap"):
        es.Sandbox()
    script = '#!/bin/sh\n[ "$1" = --version ] && echo bubblewrap 0.11.0 || { echo "no /host/path" >&2; exit 1; }'
    (plant(tmp_path, {"bwrap": script}) / "bwrap").chmod(0o755)
    result = execute(router(on_disk()), f"echo > {tmp_path}/ran")
    assert result.code == "config"
    assert "/host/path" not in result.text
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["usr", "tmp", "etc", "proc"])
def test_a_space_named_like_a_system_folder_is_refused(on_disk, name):
    with pytest.raises(es.ConfigError, match="system folder"):
        es.Toolbox("chat", files=es.SpaceRouter(on_disk(), spaces=[es.AgentSpace(name)]), runner=es.Sandbox())


@pytest.mark.parametrize(
    "options",
    [
        {"timeout": 0},
        {"memory_mb": "2G"},
        {"network": "no"},
        {"read_only": ["/"]},
        {"read_only": ["missing"]},
        {"env": {"A": 1}},
        {"env": {"A": "\0--bind"}},
    ],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(es.ConfigError):
        es.Sandbox(**options)


def test_files_are_copied_where_a_whiteout_cannot_be_made(on_disk, project, monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    plant(project, {"a.txt": "a", ".echo-agent/notes": "private"})
    monkeypatch.setattr(os, "mknod", refuse)
    assert output(mounted(on_disk(), project), "ls -A") == "a.txt\n"


def test_a_closed_draft_takes_no_work(on_disk):
    files = router(on_disk())
    draft = files.draft("draft")
    draft.write("a.txt", "a")
    draft.commit()
    assert execute(draft, "echo b > b.txt").code == "access_denied"
    with pytest.raises(es.AccessDeniedError), draft.checkout() as box:
        box.path("b.txt").write_text("b")
    assert not files.exists("b.txt")


def test_a_repository_that_comes_or_goes_between_commands(on_disk, project):
    files = mounted(on_disk(), project)
    output(files, "true")
    plant(project, {"sub/.git/HEAD": "head"})
    assert "Read-only file system" in execute(files, "echo >> runs; echo x > sub/.git/HEAD").text
    shutil.rmtree(project / "sub")
    assert output(files, "ls -A") == "runs\n"
    assert files.read_text("runs") == "\n"
