"""Keep what a release stores and offers, for later ones to be tested against. A kept file never changes.

python -m tests.releases.freeze
"""

import inspect
import json
import re
import tarfile
import tempfile
from pathlib import Path

import attrs

import echo_storage as es
from echo_storage.commands.parser import parser
from echo_storage.config.settings import SECTIONS
from echo_storage.tools.catalog import TOOLS
from tests.releases.result_types import result_types
from tests.releases.sample_home import fill
from tests.surface import members, public_objects

HERE = Path(__file__).parent
RETURNED = {
    "AuditRecords",
    "CardStream",
    "ChangeSet",
    "Checkout",
    "Hits",
    "Paths",
    "SetChanges",
    "SweepReports",
    "Watchdog",
}


def surface():
    """Flat, so that a test can name exactly what went missing."""
    found = {}
    for name, value in public_objects().items():
        found[name] = _parameters(value) if _is_called(name, value) else []
        found |= {f"{name}.{each}": _parameters(getattr(value, each)) for each in members(value)}
        if inspect.isclass(value) and issubclass(value, es.StorageError):
            found |= {f"{name} is {base.__name__}, with code {value.code}": [] for base in value.__mro__}
    for tool in TOOLS:
        schema = tool.spec(offered=()).parameters
        fields, required = schema["properties"], schema["required"]
        found[f"tool {tool.name}"] = [f"*{key}: {fields[key]['type']}" + "=" * (key not in required) for key in fields]
    found |= {
        f"setting {name}.{field.name}": [] for name, section in SECTIONS.items() for field in section.__attrs_attrs__
    }
    return found | dict(_commands("command", parser()))


def _is_called(name, value):
    """Errors and results are only read, so their constructors are not public."""
    if name.endswith("Error") or name in RETURNED:
        return False
    return not (inspect.isclass(value) and attrs.has(value)) or name.endswith(("Space", "Attachment"))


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
