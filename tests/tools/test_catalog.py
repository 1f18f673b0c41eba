import json

import pytest

from echo_storage import ConfigError, SkillStore
from echo_storage.integrations import schemas
from echo_storage.tools.catalog import TOOLS

ROOM_FOR_LATER_TOOLS = 450


def names(model):
    return {spec.name for spec in model.tools.specs}


def test_optional_tools_are_asked_for_and_exclude_beats_include(new_model):
    default = names(new_model(include=()))
    assert len(default) == 14
    assert names(new_model(include=["copy_file", "diff_file"], exclude="diff_file")) - default == {"copy_file"}
    assert names(new_model()) - default == {tool.name for tool in TOOLS if tool.opt_in}
    for include in (["copy"], "everything", None):
        with pytest.raises(ConfigError):
            new_model(include=include)


def test_a_host_that_excludes_the_writing_tools_gains_no_new_one(new_model):
    model = new_model(artifacts=None, exclude=["write_file", "edit_file", "move_file", "delete_file"])
    assert [spec.name for spec in model.tools.specs if not spec.read_only] == []
    assert "save_as" not in json.dumps([spec.parameters for spec in model.tools.specs])


def size_of(specs):
    fields = [{"name": each.name, "description": each.description, "parameters": each.parameters} for each in specs]
    return len(json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode())


def test_the_specs_stay_within_their_budgets(new_model):
    assert size_of(new_model(include=()).tools.specs) < 8000
    every_name = [tool.name for tool in TOOLS]  # Also those that need a runner or skills.
    assert size_of(tool.spec(every_name) for tool in TOOLS) < 12_000 - ROOM_FOR_LATER_TOOLS


def objects_in(schema):
    if "properties" in schema:
        yield schema
        for field in schema["properties"].values():
            yield from objects_in(field)
    if "items" in schema:
        yield from objects_in(schema["items"])


def test_every_object_is_closed_and_a_call_of_nulls_is_a_call_without_them():
    for tool in TOOLS:
        schema = tool.spec(()).parameters
        for each in objects_in(schema):
            assert each["additionalProperties"] is False
            for name, field in each["properties"].items():
                assert ("null" in field["type"]) == (name not in each["required"])
        required = dict.fromkeys(schema["required"], "1")
        nulls = dict.fromkeys(schemas.strict(schema)["required"])
        assert tool.parameters.convert(nulls | required).keys() == required.keys()


@pytest.mark.parametrize("kind", ["draft", "record"])
def test_the_tools_work_on_a_change_set(new_model, disk, quick, kind):
    disk.write("d/a", "one\n")
    disk.write("d/b", "b\n")
    files = getattr(disk, kind)("turn")
    model = new_model(files, skills=SkillStore(quick))
    model.does("edit_file", path="d/a", old_string="one ", new_string="two ")
    model.does("write_file", path="d/a", content="three\n", append=True)
    assert model.does("diff_file", path="d/a").endswith(" two\n+three")
    assert model.does("grep", pattern="three", output_mode="count") == "/Workspace/d/a:1"
    model.call("download_file", path="d").cards[0].open().close()
    assert "with 2 files" in model.does("delete_folder", path="d")
    assert "Brought back 2 files" in model.does("revert_file", path="d")
    assert [(change.path, change.status) for change in files.changes()] == [("/Workspace/d/a", "modified")]
    assert files.read_text("d/a") == "two\nthree\n"
    assert disk.read_text("d/a") == ("one\n" if kind == "draft" else "two\nthree\n")
