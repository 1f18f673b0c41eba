"""What a command cannot see or change, as root and as an ordinary user, under overlays and on copies."""

import os
import socket
import sys
import venv
from pathlib import Path
from unittest import mock

import echo_storage as es
from tests.running.support import copying_sandbox, execute, for_each_account, output, processes_with
from tests.support import mounted, plant, router, snapshot

SECRET = "s3cr3t"


def sandboxes(**options):
    return es.Sandbox(**options), copying_sandbox(**options)


@for_each_account
def test_another_users_files_and_the_hosts_are_out_of_sight(folder):
    layout = es.Layout(folder / "home", None)
    router(layout, user="other").write("/User/theirs.txt", SECRET)
    plant(folder, {"host.txt": SECRET})
    files = router(layout)
    files.write("/User/mine.txt", "mine")
    # A command sees the host's Python, also if that is installed below /tmp.
    pythons = map(Path, (sys.prefix, sys.base_prefix))
    to_python = sorted({path.relative_to("/tmp").parts[0] for path in pythons if path.is_relative_to("/tmp")})
    for sandbox in sandboxes():
        assert output(files, "ls -A /User /tmp", sandbox).split() == ["/User:", "mine.txt", "/tmp:", *to_python]
        assert "No such file" in execute(files, f"ls {folder}", sandbox).text
        assert "No such file" in execute(files, "cat /etc/passwd", sandbox).text
    assert str(folder) not in output(files, "cat /proc/self/mountinfo /proc/1/cmdline /proc/1/environ")
    assert output(files, "ls /proc/self/fd").split() == ["0", "1", "2", "3"]
    assert "CapEff:\t0000000000000000" in output(files, "cat /proc/self/status")


@for_each_account
def test_the_home_is_masked_in_a_mount_and_in_what_else_is_shown(folder):
    private = (".echo-agent/tasks", "sub/.echo-agent/tasks", "var/home/notes", "db/agent.db", "db/agent.db-wal")
    project = plant(folder / "project", {"a.txt": "a", **dict.fromkeys(private, SECRET)})
    layout = es.Layout(
        project / "var/home", project, overrides={"storage": {"database_path": f"{project}/db/agent.db"}}
    )
    writable = mounted(layout, project)
    read_only = es.SpaceRouter(layout, spaces=[es.OrgSpace("Project", directory=project)])
    for sandbox in sandboxes():
        for files in (writable, read_only):
            assert output(files, "find /Project -type f", sandbox) == "/Project/a.txt\n"
        result = execute(writable, "rm -rf var sub; mkdir -p .echo-agent; echo x > .echo-agent/tasks", sandbox)
        assert "Not kept: /Project/.echo-agent." in result.text
        assert [(project / name).read_text() for name in private] == [SECRET] * len(private)

    plant(project, {"later/.echo-agent/tasks": SECRET})
    assert output(writable, "find /Project -type f") == "/Project/a.txt\n"
    shown = es.Sandbox(read_only=[project, layout.home])
    found = execute(router(layout), f"cd {project}; cat a.txt {' '.join(private[2:])} {private[0]}; touch b", shown)
    assert "Output:\na" in found.text
    assert SECRET not in found.text
    assert "Read-only file system" in found.text


@for_each_account
def test_a_virtual_environment_shows_no_project_and_cannot_be_changed(folder):
    layout = es.Layout(folder / "home", None)
    for number, inner in enumerate([".venv", "."]):  # The second is what `python -m venv .` makes.
        project = plant(folder / f"project{number}", {".env": SECRET})
        prefix = project / inner
        libraries = prefix / "lib/python{}.{}/site-packages".format(*sys.version_info)
        plant(libraries, {"installed.py": "print('imported')"})
        can_run_python = os.access(sys._base_executable, os.X_OK)
        if can_run_python:
            venv.create(prefix, symlinks=True)
        with (
            mock.patch.multiple(sys, prefix=str(prefix), executable=str(prefix / "bin/python")),
            mock.patch("site.PREFIXES", [str(prefix)]),
        ):
            files = router(layout)
            if can_run_python:
                assert output(files, "python -c 'import installed'") == "imported\n"
            assert "No such file" in execute(files, f"cat {project}/.env").text
            assert "Read-only file system" in execute(files, f"touch {libraries}/evil.pth").text
            planted = f"/Project/{libraries.relative_to(project)}/evil.pth"
            assert "Not kept" in execute(mounted(layout, project), f"touch {planted}").text
        assert not (libraries / "evil.pth").exists()


@for_each_account
def test_the_hosts_variables_are_not_passed_on(folder):
    files = router(es.Layout(folder, None))
    with mock.patch.dict(os.environ, API_KEY=SECRET):
        seen = output(files, "env; cat /proc/*/environ", es.Sandbox(env={"GIVEN": "给定"}))
    assert "GIVEN=给定" in seen
    assert SECRET not in seen


@for_each_account
def test_links_lead_nowhere_and_are_not_brought_back(folder):
    outside = plant(folder / "outside", {"secret": SECRET})
    project = plant(folder / "project", {"a.txt": "a"})
    (project / "out").symlink_to(outside)
    files = mounted(es.Layout(folder / "home", None), project)
    before = snapshot(project), snapshot(outside)
    for sandbox in sandboxes():
        assert SECRET not in execute(files, "cat out/secret; echo x > out/secret", sandbox).text
        command = f"rm -f out; mkdir out; echo x > out/secret; ln -sf {outside}/secret a.txt; mkfifo pipe"
        result = execute(files, command, sandbox)
        assert result.text.count("Not kept") == 3, result.text
        assert result.cards == ()
        assert (snapshot(project), snapshot(outside)) == before


@for_each_account
def test_read_only_places_refuse_changes(folder):
    layout = es.Layout(folder / "home", None)
    project = plant(folder / "project", {".git/HEAD": "head", "sub/.git": "gitdir: x"})
    es.SpaceRouter(layout, spaces=[es.OrgSpace("OrgDocs", writable=True)]).write("/OrgDocs/rule.txt", "rule")
    files = router(layout, extra=[es.OrgSpace("Project", directory=project, writable=True)])
    places = ["/OrgDocs/rule.txt", "/OrgDocs/new", "/Project/.git/HEAD", "/Project/sub/.git", "/new", "/usr/new"]
    for sandbox in sandboxes():
        assert output(files, "cat /OrgDocs/rule.txt /Project/.git/HEAD", sandbox) == "rulehead"
        result = execute(files, "; ".join(f"echo x >> {place}" for place in places), sandbox)
        assert result.text.count("Read-only file system") == len(places)
    assert files.read_text("/OrgDocs/rule.txt") == "rule"


@for_each_account
def test_the_network_is_off_unless_it_is_asked_for(folder):
    files = router(es.Layout(folder, None))
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        command = f"echo hello > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert "refused" in execute(files, command).text
        output(files, command, es.Sandbox(network=True))
        with server.accept()[0] as connection:
            assert connection.recv(10) == b"hello\n"


@for_each_account
def test_nothing_outlives_the_command(folder):
    layout = es.Layout(folder, None)
    files = router(layout)
    marker = f"30.{os.getpid()}"
    deep = "(for i in $(seq 30); do mkdir " + "d" * 200 + "; cd d*; done)"
    for sandbox in sandboxes():
        command = f"setsid sleep {marker} & mkdir -p shut; echo $$ > shut/a; {deep}; chmod 000 shut/a shut"
        result = execute(files, command, sandbox)
        assert processes_with(marker) == []
        assert files.read_text("shut/a").strip().isdigit()
        assert "over 1,024 bytes long" in result.text
        assert os.listdir(layout.data_dir / "staging/runs") == []
        files.delete("d" * 200, recursive=True)
        files.delete("shut", recursive=True)
