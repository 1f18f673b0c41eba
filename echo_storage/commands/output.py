"""What a command found, for a person or as JSON."""

import json
import sys
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

import attrs

from echo_storage.display import Shown, printable
from echo_storage.text.diffing import Change


class Outcome(NamedTuple):
    """`value` is what `--json` prints. `lines` are for a person; without them, `value` shows its own table."""

    value: Any
    lines: list[str] | None = None
    failed: bool = False


def show(outcome: Outcome, *, as_json: bool) -> None:
    if as_json:
        needs_escapes = sys.stdout.encoding != "utf-8"
        print(json.dumps(outcome.value, default=_json_form, indent=1, ensure_ascii=needs_escapes))
    elif outcome.lines is None and isinstance(outcome.value, Shown):
        print(outcome.value._table().text())
    else:
        print(*map(printable, outcome.lines or ()), sep="\n")
    sys.stdout.flush()


def patch_lines(changes: Iterable[Change]) -> list[str]:
    lines = []
    for change in changes:
        lines.append(f"{change.status}: {change.path}")
        lines += change.patch.replace("\r\n", "\n").removesuffix("\n").split("\n")
    return lines


def wants_progress() -> bool:
    """Progress bars are for a person at a terminal."""
    return sys.stderr.isatty()


def _json_form(value: Any) -> object:
    if attrs.has(type(value)):
        return attrs.asdict(value, recurse=False)
    return value.isoformat() if isinstance(value, datetime) else str(value)
