import itertools

import pytest

from echo_storage import BackendError, ConflictError, CorruptError, Layout, NotFoundError, SkillStore, StorageError
from echo_storage.volume import LocalVolume
from tests.support import killed, needs_links, plant

SKILL = {"manifest.yaml": "\ufeffname: 汇总\r\n", "handler.py": "1", "tests/test_a.py": "", "eval_results.json": "{}"}


def test_only_approval_installs(layout):
    skills = SkillStore(layout)
    plant(layout.evolved_skills_dir / "draft", SKILL)
    with pytest.raises(NotFoundError):
        skills.approve("draft")
    assert skills.stage("draft").stage == "staged"
    assert [skills.names(stage) for stage in ("evolved", "staged", "installed")] == [[], ["汇总"], []]
    assert (skills.approve("汇总").path / "tests/test_a.py").exists()
    skills.uninstall("汇总")
    assert not [path for path in layout.skills_dir.rglob("*") if path.is_file()]


def test_an_outside_folder_is_copied_and_replaces_only_on_request(layout, project):
    skills = SkillStore(layout)
    skills.approve(skills.stage(plant(project, SKILL)).name)
    skills.stage(plant(project, {"handler.py": "2"}))
    with pytest.raises(ConflictError):
        skills.approve("汇总")
    assert (skills.approve("汇总", replace=True).path / "handler.py").read_text() == "2"
    skills.reject(skills.stage(project).name)
    assert (skills.names("staged"), skills.names(), (project / "handler.py").exists()) == ([], ["汇总"], True)


@pytest.mark.parametrize("where", ["outside", "evolved", "staged"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda folder: plant(folder, {"manifest.yaml": "name: ../../x"}),
        lambda folder: plant(folder, {"manifest.yaml": "- a"}),
        lambda folder: plant(folder, {"eval_results.json": "{"}),
        lambda folder: (folder / "handler.py").unlink(),
        pytest.param(lambda folder: (folder / "tests/link").symlink_to("../handler.py"), marks=needs_links),
        pytest.param(lambda folder: folder.symlink_to(folder.rename(folder.with_name(".real"))), marks=needs_links),
    ],
)
def test_a_bad_manifest_or_a_link_is_refused(layout, project, where, spoil):
    spoil(folder := plant((project if where == "outside" else layout.skills_dir / where) / "汇总", SKILL))
    with pytest.raises(StorageError):
        SkillStore(layout).approve("汇总") if where == "staged" else SkillStore(layout).stage(folder)
    assert SkillStore(layout).names("installed" if where == "staged" else "staged") == []


def stage(home, folder):
    SkillStore(Layout(home, None)).stage(folder)


def test_a_killed_copy_stages_nothing(layout, project):
    plant(project, SKILL)
    for count in itertools.count():
        if not killed("replace", count, stage, layout.home, project):
            break
        assert SkillStore(layout).names("staged") == []
    assert count >= 5 and SkillStore(layout).names("staged") == ["汇总"]


def test_a_replacement_that_fails_leaves_the_installed_skill(layout, project, monkeypatch):
    skills, real = SkillStore(layout), LocalVolume.move
    skills.approve(skills.stage(plant(project, SKILL)).name)
    skills.stage(plant(project, {"handler.py": "2"}))

    def move(volume, source, *arguments):
        if source.startswith("staged/"):
            raise BackendError("The disk failed.")
        return real(volume, source, *arguments)

    monkeypatch.setattr(LocalVolume, "move", move)
    with pytest.raises(BackendError):
        skills.approve("汇总", replace=True)
    assert [(skills.get("汇总", stage).path / "handler.py").read_text() for stage in ("installed", "staged")] == [
        "1",
        "2",
    ]


def test_a_skill_that_is_renamed_after_staging_is_not_approved(layout, project):
    skills = SkillStore(layout)
    plant(skills.stage(plant(project, SKILL)).path, {"manifest.yaml": "name: other"})
    with pytest.raises(CorruptError, match="another name"):
        skills.approve("汇总")
    assert skills.names() == []
