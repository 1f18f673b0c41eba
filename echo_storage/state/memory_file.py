"""Changing one memory in a file's bytes, without encoding all the others again.

The file is plain JSON in which each memory starts a line, indented by two spaces. One that a person or another program
has arranged otherwise is written anew wherever its bytes leave any doubt.
"""

import json
import re
from typing import Any

from echo_storage.records import Record, to_json
from echo_storage.state.jsonfile import VERSION, Parsed

_START = b'{\n "version": 1,\n "items": {\n  "'
_NEW_LINE = b"\n  "
_END = b"\n }\n}\n"
_ANY_END = re.compile(rb"\s*\}\s*\}\s*\Z")
_END_BYTES = 64
_encode = json.JSONEncoder(ensure_ascii=False).encode


def with_memory(old: Parsed | None, key: str, value: Any) -> Parsed:
    # Read back, so that the record holds what the bytes say, and nothing that the caller can still change.
    memory = json.loads(to_json({key: value}, "The value"))
    if old is None:
        return _written_anew({"version": VERSION, "items": memory})
    [key] = memory
    items = old.record["items"]
    record = old.record | {"items": items | memory}
    data = None
    if items and list(record) == ["version", "items"]:
        line = _line(key, memory[key])
        data = _replaced(old.data, key, items[key], line) if key in items else _appended(old.data, line)
    return Parsed(data, record) if data else _written_anew(record)


def without_memory(old: Parsed, key: str) -> Parsed:
    items = old.record["items"].copy()
    del items[key]
    return _written_anew(old.record | {"items": items})


def _appended(data: bytes, line: bytes) -> bytes | None:
    end = _ANY_END.search(data, max(len(data) - _END_BYTES, 0))
    if end is None:
        return None
    return b"".join([memoryview(data)[: end.start()], b",", line, _END])


def _replaced(data: bytes, key: str, old_value: Any, line: bytes) -> bytes | None:
    label = _NEW_LINE + _utf8(f"{_encode(key)}: ")
    start = data.find(label)
    if start < 0 or not data.startswith(_START) or not data.endswith(_END) or data.rfind(label) != start:
        return None
    end = data.find(b"," + _NEW_LINE + b'"', start)
    if end < 0:
        end = len(data) - len(_END)
    try:
        if json.loads(data[start + len(label) : end]) != old_value:
            return None
    except ValueError:
        return None
    view = memoryview(data)
    return b"".join([view[:start], line, view[end:]])


def _written_anew(record: Record) -> Parsed:
    fields = [f"\n {_encode(name)}: {_encode(value)}," for name, value in record.items() if name != "items"]
    lines = b",".join([_line(key, value) for key, value in record["items"].items()])
    start = _utf8("{" + "".join(fields) + '\n "items": {')
    return Parsed(b"".join([start, lines, _END]), record)


def _line(key: str, value: Any) -> bytes:
    return _NEW_LINE + _utf8(f"{_encode(key)}: {_encode(value)}")


def _utf8(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # Which is how JSON spells a lone surrogate too.
