from collections.abc import Sequence
from typing import Annotated, Literal

import attrs
import jsonschema
import pytest

from echo_storage import InvalidArgumentError
from echo_storage.tools.declaration import tool
from echo_storage.tools.values import WRITES


@attrs.frozen
class Pair:
    key: Annotated[str, "The key."]
    count: Annotated[int, "How many."]


@tool("An example.", needs="files", read_only=True)
def example(
    context,
    names: Annotated[Sequence[str], "Names."] = (),
    pairs: Annotated[Sequence[Pair], "Pairs."] = (),
    mode: Annotated[Literal["fast", "slow"], "How."] = "fast",
    save_as: Annotated[str | None, "Where.", WRITES] = None,
):
    """Never called."""


@pytest.mark.parametrize("sent", [["a"], '["a"]', "a"])
def test_a_list_may_come_as_json_text_or_as_its_only_item(sent):
    assert example.parameters.convert({"names": sent}) == {"names": ["a"]}


def test_objects_in_a_list_are_checked_like_arguments():
    assert example.parameters.convert({"pairs": [{"key": "a", "count": "2"}]}) == {"pairs": [Pair("a", 2)]}
    with pytest.raises(InvalidArgumentError, match=r"count is missing. pairs\[0\] takes: key, count"):
        example.parameters.convert({"pairs": [{"key": "a"}]})


def test_every_optional_argument_may_be_null():
    schema = example.spec(()).parameters
    jsonschema.validate(dict.fromkeys(schema["properties"]), schema)


def test_a_tool_is_read_only_once_it_has_lost_its_writing_argument():
    assert not example.spec(()).read_only
    spec = example.without_writing_arguments().spec(())
    assert spec.read_only
    assert "save_as" not in spec.parameters["properties"]
