"""Keep what a release stores and offers, for later ones to be tested against. A kept file never changes.

python -m tests.releases.freeze
"""

import inspect
import json
import re
import tarfile
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import attrs

import echo_storage as es
from echo_storage.commands.parser import parser
from echo_storage.config.settings import SECTIONS
from tests import documents
from tests.releases.result_types import result_types
from tests.state.test_search import letters
from tests.support import plant, router
from tests.surface import members, public_objects

HERE = Path(__file__).parent
NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


def surface():
    """Flat, so that a test can name exactly what went missing."""
    found = {}
    for name, value in public_objects().items():
        # Results are read, and never built by a caller.
        is_result = inspect.isclass(value) and attrs.has(value) and not name.endswith(("Space", "Attachment"))
        found[name] = [] if is_result or name.endswith("Error") else _parameters(value)
        found |= {f"{name}.{each}": _parameters(getattr(value, each)) for each in members(value)}
        if inspect.isclass(value) and issubclass(value, es.StorageError):
            found |= {f"{name} is {base.__name__}, with code {value.code}": [] for base in value.__mro__}
    layout = es.Layout("unused", None)
    for spec in es.Toolbox(
        "c", files=router(layout), spill=es.SpillStore(layout), artifacts=es.ArtifactStore(layout)
    ).specs:
        fields, required = spec.parameters["properties"], spec.parameters["required"]
        found[f"tool {spec.name}"] = [f"*{key}: {fields[key]['type']}" + "=" * (key not in required) for key in fields]
    found |= {
        f"setting {name}.{field.name}": [] for name, section in SECTIONS.items() for field in section.__attrs_attrs__
    }
    return found | dict(_commands("command", parser()))


def _parameters(value):
    """In order. `*` marks one that is keyword-only, and `=` one that has a default."""
    try:
        found = inspect.signature(value.__init__ if inspect.isclass(value) else value).parameters.values()
    except (TypeError, ValueError):
        return []
    return [
        "*" * (each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD))
        + each.name
        + ("" if each.default is each.empty else "=" + re.sub(r"<.*>|NOTHING", "...", repr(each.default)))
        for each in found
    ]


def _commands(name, command):
    actions = command._actions
    yield (
        name,
        [
            *(each.dest + "=" * (each.nargs in ("?", "*")) for each in actions if not each.option_strings),
            *(f"*{flag}" + "=" * (not each.required) for each in actions for flag in each.option_strings),
        ],
    )
    for each in actions:
        for word, inner in each.choices.items() if isinstance(each.choices, dict) else ():
            yield from _commands(f"{name} {word}", inner)


def fill(root):
    """A small home and workspace with every format in it. Returns the refs that a host would have kept."""
    layout = es.Layout(root / "home", root / "project").ensure()
    plant(
        layout.workspace,
        {"计划.md": "第一版", "d/large": bytes(2**20 + 1), ".echo-agent/knowledge/local_docs/b.md": "bbb"},
    )
    (layout.workspace / "link").symlink_to("计划.md")
    spaces = [es.AgentSpace(quota_mb=1), es.PersonalSpace(), es.OrgSpace("OrgDocs", writable=True)]
    files = es.SpaceRouter(layout, "analyst", "u1", spaces=spaces)
    tools = es.Toolbox(
        "chat", files=files, spill=es.SpillStore(layout), artifacts=es.ArtifactStore(layout), audit=es.AuditLog(layout)
    )
    refs = {"card": tools.call("write_file", {"path": "报告.md", "content": "old"}).cards[0].ref}
    files.write("报告.md", "new")
    files.write("/OrgDocs/a", "org")
    files.read_text(files.upload("a.pdf", documents.pdf("page")).path)
    refs["spill"] = es.SpillStore(layout).save(tools.session, "exec", "output").ref
    for name in ("draft.md", "final.md"):
        draft = es.ArtifactStore(layout).append(
            tools.session, es.ArtifactStore(layout).create(tools.session, name).id, name
        )
    refs |= {"report": tools.call("artifact_finalize", {"artifact_id": draft.id}).cards[0].ref, "state": tools.state}
    es.CredentialStore(layout).set("service", "not a real secret")
    for scope in ("global", "workspace"):
        es.MemoryStore(layout, scope).set("语言", scope)
    es.MemoryStore(layout, embed=letters).search("语言")
    es.KnowledgeBase(layout, embed=letters).add("a.md", "aaa")
    es.Cache(layout).set("key", [1])
    es.Logs(layout).write_trace("Turn 1", [1])
    es.SessionStore(layout).set("会话", [1])
    es.TaskList(layout).add("写报告")
    plant(layout.evolved_skills_dir / "a", {"manifest.yaml": "name: a", "handler.py": ""})
    es.SkillStore(layout).approve(es.SkillStore(layout).stage("a").name)
    with es.Database(layout) as database:
        database.add_message("chat", "user", "你好")
        database.add_tool_call("chat", "ls", {})
        database.save_job("daily", "0 12 * * *", NOON)
        database.add_cost("model", 1, at=NOON)
        database.request_approval("chat", "delete")
    store = es.CheckpointStore(layout)
    store.delete(store.create())
    first = store.create({"step": 1})
    plant(layout.workspace, {"计划.md": "第二版"})
    store.restore(first)
    es.Sweeper(layout).run_once()
    return refs


def _anonymous(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


def keep(name, facts):
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in facts.items())
    with (HERE / name).open("x") as file:
        file.write("{\n" + lines + "\n}\n")


if __name__ == "__main__":
    keep(f"{es.__version__}.json", surface())
    keep(f"{es.__version__}.types.json", result_types())
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(HERE / f"{es.__version__}.tar.gz", "x:gz") as archive:
        Path(scratch, "refs.json").write_text(json.dumps(fill(Path(scratch))))
        archive.add(scratch, ".", filter=_anonymous)
    print("Add the SHA-256 of the three new files to FROZEN in test_releases.py.")
