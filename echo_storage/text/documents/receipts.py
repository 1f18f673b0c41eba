"""How the converting process says what it did: one marked line on its standard error.

An exit code proves nothing, because the program that was started may not be Python at all.
"""

import json
from typing import Literal, NamedTuple

_MARK = b"echo-storage converter: "

# "refused" and "too_large" are facts about the document. "out_of_memory" may also be one about the machine.
# "error" is a `StorageError` that a job raised, and "missing" a library that is not installed.
Outcome = Literal["converted", "refused", "too_large", "out_of_memory", "error", "missing", "failed"]


class Receipt(NamedTuple):
    outcome: Outcome
    reason: str = ""
    output_bytes: int = 0
    error_class: str = ""

    def line(self) -> bytes:
        return b"\n" + _MARK + json.dumps(self).encode() + b"\n"


def find_receipt(errors: bytes) -> Receipt | None:
    for line in reversed(errors.splitlines()):
        if line.startswith(_MARK):
            try:
                return Receipt(*json.loads(line.removeprefix(_MARK)))
            except (ValueError, TypeError):
                return None
    return None
