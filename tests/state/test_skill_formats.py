import pytest

from echo_storage import CorruptError, SkillStore
from tests.support import plant


def stage(on_disk, folder, front_matter):
    return SkillStore(on_disk()).stage(plant(folder, {"SKILL.md": front_matter, "scripts/run.py": ""}))


@pytest.mark.parametrize(("name", "line_end"), [("pdf-2", "\r\n"), ("汇总", "\r")])
def test_a_folder_with_a_skill_file_is_a_skill(on_disk, tmp_path, name, line_end):
    text = f"\ufeff---\r\nname: {name}\r\ndescription: a --- b\r\nmetadata: {{v: 1.0}}\r\nmine: 1\r\n---\r\n\r\n---\r\n"
    text = text.replace("\r\n", line_end)
    assert stage(on_disk, tmp_path / name, text).manifest["description"] == "a --- b"
    assert (SkillStore(on_disk()).approve(name).path / "scripts/run.py").exists()


@pytest.mark.parametrize(
    ("folder", "fields", "message"),
    [
        *((name, f"name: {name}\ndescription: d", "'name:'") for name in ("PDF", "-a", "a-", "a--b", "a_b", "a" * 65)),
        ("other", "name: a\ndescription: d", "its folder must too"),
        ("a", "name: a", "'description:'"),
        ("a", "name: a\ndescription: ' '", "'description:'"),
        ("a", "name: a\ndescription: " + "d" * 1025, "'description:'"),
        ("a", "name: a\ndescription: d\ncompatibility: " + "c" * 501, "'compatibility:'"),
        ("a", "name: a\ndescription: d\nmetadata: [1]", "'metadata:'"),
        ("a", "name: a\ndescription: Use when: asked", "line 3"),
        ("a", "name：a", "ASCII colon"),
    ],
    ids=range(14),
)
def test_what_breaks_the_specification_is_refused(on_disk, tmp_path, folder, fields, message):
    with pytest.raises(CorruptError, match=message):
        stage(on_disk, tmp_path / folder, f"---\n{fields}\n---\n")
    assert SkillStore(on_disk()).names("staged") == []


@pytest.mark.parametrize("text", ["# Title", "---\nname: a\ndescription: d\n"])
def test_a_skill_file_needs_its_front_matter(on_disk, tmp_path, text):
    with pytest.raises(CorruptError, match="between two lines"):
        stage(on_disk, tmp_path / "a", text)


def test_only_the_front_matter_has_to_fit_the_limit(on_disk, tmp_path):
    fields, padding = "---\nname: a\ndescription: d\n", "# padding\n" * 110_000
    with pytest.raises(CorruptError, match="first 1 MB"):
        stage(on_disk, tmp_path / "long/a", f"{fields}{padding}---\n")
    assert stage(on_disk, tmp_path / "short/a", f"{fields}---\n{padding}").manifest["description"] == "d"
