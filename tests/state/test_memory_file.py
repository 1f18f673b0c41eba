"""A memory is changed within the file's bytes, however the file was arranged."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echo_storage import ConfigError, MemoryStore
from echo_storage.state import memory_file
from echo_storage.state.jsonfile import Parsed
from echo_storage.state.memory_file import with_memory, without_memory

KEYS = st.sampled_from(["a", "b", "名", 'a": ', '\n  "a": ', "items", "\ud800", "}}"])
VALUES = st.recursive(
    st.none() | st.integers(0, 1) | KEYS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)
ARRANGEMENTS = {
    "as 0.1 writes": lambda record: json.dumps(record, indent=1, ensure_ascii=False) + "\n",
    "escaped": lambda record: json.dumps(record, indent=1) + "\n",
    "on one line": json.dumps,
    "by an editor": lambda record: "\ufeff" + json.dumps(record, indent=2).replace("\n", "\r\n"),
    "with a note": lambda record: json.dumps(record | {"note": {"a": 0}}, indent=1) + "\n",
}


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
@settings(max_examples=settings().max_examples // 2)
@given(st.dictionaries(KEYS, VALUES, max_size=4), st.lists(st.tuples(KEYS, VALUES, st.booleans()), max_size=4))
def test_the_bytes_always_spell_the_memories(arrangement, items, changes):
    data = ARRANGEMENTS[arrangement]({"version": 1, "items": items}).encode(errors="backslashreplace")
    expected = json.loads(data)
    content = Parsed(data, json.loads(data))
    for key, value, deletes in changes:
        if deletes and key in expected["items"]:
            content = without_memory(content, key)
            del expected["items"][key]
        else:
            content = with_memory(content, key, value)
            expected["items"][key] = value
        assert json.loads(content.data) == content.record == expected
        assert list(json.loads(content.data)["items"]) == list(expected["items"])


def test_a_set_encodes_no_other_memory(on_disk, monkeypatch):
    memory = MemoryStore(on_disk())
    memory.set("a", 1)
    monkeypatch.setattr(memory_file, "_written_anew", None)
    for key, value in (("b", {"a": 1}), ("c", 3), ("a", "first"), ("c", "last")):
        memory.set(key, value)
    assert json.loads(on_disk().long_term_memory_file.read_bytes())["items"] == {
        "a": "first",
        "b": {"a": 1},
        "c": "last",
    }


def test_changing_a_value_after_it_was_set_changes_no_memory(on_disk):
    value = ["kept"]
    MemoryStore(on_disk()).set("a", value)
    value.append("later")
    assert MemoryStore(on_disk()).get("a") == ["kept"]


def test_each_user_has_memories_of_their_own(layout):
    stores = {user: MemoryStore(layout, user=user) for user in ("u1", "U1", None)}
    assert not layout.home.exists()
    for user, store in stores.items():
        store.set("name", user)
    assert stores["U1"].delete("name")
    assert [store.items() for store in stores.values()] == [[("name", "u1")], [], [("name", None)]]
    assert (layout.data_dir / "users").exists() == (layout.config.storage.url is None)


@pytest.mark.parametrize("arguments", [{"user": ""}, {"user": 7}, {"user": "u1", "scope": "workspace"}])
def test_a_user_that_cannot_work_is_refused(on_disk, arguments):
    with pytest.raises(ConfigError):
        MemoryStore(on_disk(), **arguments)
