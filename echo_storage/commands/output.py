"""What a command found, for a person or as JSON."""

import json
import sys
from datetime import datetime
from typing import Any, NamedTuple

import attrs

from echo_storage.display import Shown, printable


class Outcome(NamedTuple):
    """`lines` are for a person. Without them, `value` shows its own table."""

    value: Any
    lines: list[str] | None = None
    failed: bool = False


def show(outcome: Outcome, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(outcome.value, default=_plain, indent=1, ensure_ascii=sys.stdout.encoding != "utf-8"))
    elif outcome.lines is None and isinstance(outcome.value, Shown):
        print(outcome.value._table().text())
    else:
        print(*map(printable, outcome.lines or ()), sep="\n")
    sys.stdout.flush()


def watched() -> bool:
    """Whether to draw progress bars."""
    return sys.stderr.isatty()


def _plain(value: Any) -> object:
    if attrs.has(type(value)):
        return attrs.asdict(value, recurse=False)
    return value.isoformat() if isinstance(value, datetime) else str(value)
