"""A host's mistake is named, and changes nothing."""

import socket

import pytest

from echo_storage import (
    AuditLog,
    Cache,
    ConfigError,
    Database,
    InvalidArgumentError,
    InvalidPathError,
    KnowledgeBase,
    Layout,
    Logs,
    MemoryStore,
    SkillStore,
    SpillStore,
    Sweeper,
    Toolbox,
)
from echo_storage.integrations.definitions import openai_tools
from tests import bucket
from tests.support import router, snapshot


def unencrypted(layout):
    with socket.create_server(("127.0.0.1", 0)) as own:
        storage = bucket.storage(own.getsockname()[1], "prefix", allow_http=False)
        return SpillStore(Layout(layout.home, overrides={"storage": storage})).sweep()


MISTAKES = {
    "'tool' or 'memory'": (ConfigError, lambda layout: AuditLog(layout, "tools")),
    "of its own": (InvalidArgumentError, lambda layout: AuditLog(layout).append(time="now")),
    "'models' or 'web'": (ConfigError, lambda layout: Cache(layout, "model")),
    "'global' or 'workspace'": (ConfigError, lambda layout: MemoryStore(layout, "user")),
    "migrations must map": (ConfigError, lambda layout: Database(layout, migrations=["SELECT 1"])),
    "cost must be a number": (InvalidArgumentError, lambda layout: Database(layout).add_cost("m", float("nan"))),
    "input_tokens must be": (InvalidArgumentError, lambda layout: Database(layout).add_cost("m", 1, input_tokens=-1)),
    "text or bytes": (InvalidArgumentError, lambda layout: KnowledgeBase(layout).add("a.md", "\ud800")),
    "A stage is": (InvalidArgumentError, lambda layout: SkillStore(layout).names("../..")),
    "above zero": (ConfigError, lambda layout: Logs(layout).watchdog(seconds=0)),
    "map each agent": (ConfigError, lambda layout: Sweeper(layout, spaces=["analyst"])),
    "name must be text": (InvalidPathError, lambda layout: router(layout).upload(None, b"x")),
    "'chat' or 'responses'": (
        InvalidArgumentError,
        lambda layout: openai_tools(Toolbox("chat", files=router(layout)), api="completions"),
    ),
    "allow_http": (ConfigError, unencrypted),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_bad_argument_is_named(on_disk, words):
    layout, (kind, call) = on_disk(), MISTAKES[words]
    Database(layout).add_cost("m", 1)
    before = snapshot(layout.home)
    with pytest.raises(kind, match=words):
        call(layout)
    assert snapshot(layout.home) == before
