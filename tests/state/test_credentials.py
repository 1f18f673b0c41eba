import itertools

import pytest
import yaml
from cryptography.fernet import Fernet

from echo_storage import (
    AccessDeniedError,
    CheckpointStore,
    ConfigError,
    CorruptError,
    CredentialStore,
    Layout,
    LimitError,
    StorageError,
)
from tests.support import HAS_MODES, killed, snapshot

SECRET = "sk-秘密-12345"


@pytest.mark.parametrize("name", ["openai", "密钥", "123", "null", "a: b\n", "\ud800"])
def test_a_secret_comes_back_and_is_in_no_file_or_repr(layout, name):
    store = CredentialStore(layout)
    assert (store.get(name), store.delete(name), layout.home.exists()) == (None, False, False)
    store.set(name, SECRET)
    assert (CredentialStore(layout).get(name), store.names()) == (SECRET, [name])
    assert "12345" not in f"{snapshot(layout.home)} {store!r} {vars(store)}"
    if HAS_MODES:
        assert {path.stat().st_mode & 0o777 for path in layout.home.glob("credentials.*")} == {0o600}
    assert (store.delete(name), store.get(name, "none")) == (True, "none")


def test_the_argument_comes_before_the_variable(layout, monkeypatch):
    monkeypatch.setenv("ECHO_AGENT_CREDENTIAL_KEY", Fernet.generate_key().decode())
    CredentialStore(layout, key=(key := Fernet.generate_key())).set("a", SECRET)
    with pytest.raises(AccessDeniedError):
        CredentialStore(layout).get("a")
    monkeypatch.setenv("ECHO_AGENT_CREDENTIAL_KEY", key.decode() + "\n")
    assert CredentialStore(layout).get("a") == SECRET


@pytest.mark.parametrize("wrong", [Fernet.generate_key(), None], ids=["another", "none"])
def test_p7_a_wrong_key_changes_nothing_and_makes_no_key(layout, wrong):
    CredentialStore(layout, key=Fernet.generate_key()).set("a", SECRET)
    before, store = snapshot(layout.home), CredentialStore(layout, key=wrong)
    for call in (lambda: store.get("a"), lambda: store.set("b", "x"), lambda: store.delete("a")):
        with pytest.raises(AccessDeniedError):
            call()
    assert snapshot(layout.home) == before


def test_a_value_is_bound_to_its_name(layout):
    (store := CredentialStore(layout)).set("test", SECRET)
    record = yaml.safe_load(layout.credentials_file.read_text("utf-8"))
    record["credentials"]["production"] = record["credentials"]["test"]
    layout.credentials_file.write_text(yaml.safe_dump(record))
    with pytest.raises(CorruptError, match="production"):
        store.get("production")


def test_bad_input_is_refused_without_being_shown(layout):
    with pytest.raises(ConfigError) as key_error:
        CredentialStore(layout, key=SECRET)
    with pytest.raises(StorageError) as value_error:
        CredentialStore(layout).set("a", SECRET.encode())
    assert "12345" not in f"{key_error.value} {value_error.value}"
    with pytest.raises(LimitError):
        CredentialStore(layout).set("a", "x" * 2**20)


def test_rotating_a_key_that_the_host_holds(layout):
    old, new = Fernet.generate_key(), Fernet.generate_key()
    (store := CredentialStore(layout, key=old)).set("a", SECRET)
    with pytest.raises(ConfigError):
        store.rotate()
    store.rotate(new)
    assert store.get("a") == CredentialStore(layout, key=new).get("a") == SECRET
    with pytest.raises(AccessDeniedError):
        CredentialStore(layout, key=old).get("a")


def rotate(home):
    CredentialStore(Layout(home, None)).rotate()


def test_rotating_the_key_file_survives_a_kill_at_any_rename(layout):
    (store := CredentialStore(layout)).set("a", SECRET)
    first = (layout.home / "credentials.key").read_text("utf-8").split('"')[-2]
    for count in itertools.count():
        died = killed("replace", count, rotate, layout.home)
        assert store.get("a") == SECRET
        if not died:
            break
    assert count == 3 and first not in (layout.home / "credentials.key").read_text("utf-8")


def test_no_checkpoint_holds_them_even_from_a_home_inside_the_workspace(project, tmp_path):
    CredentialStore(layout := Layout(project / "home", project)).set("a", SECRET)
    store = CheckpointStore(layout)
    assert not list(store.export(store.create(), tmp_path / "out").rglob("credentials*"))


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [("credentials.yaml", "openai:", "123:"), ("credentials.key", '="', '"')],
)
def test_a_file_damaged_by_hand_is_named_and_left_alone(layout, file, old, new):
    CredentialStore(layout).set("openai", SECRET)
    path = layout.home / file
    path.write_text(path.read_text("utf-8").replace(old, new))
    before = snapshot(layout.home)
    with pytest.raises(CorruptError, match=f"{file} is damaged"):
        CredentialStore(layout).set("other", SECRET)
    assert snapshot(layout.home) == before
