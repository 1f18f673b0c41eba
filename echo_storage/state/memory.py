"""What an agent remembers, across projects or within one."""

import copy
import os
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import attrs

from echo_storage.errors import ConfigError, quoted, require_count, require_text
from echo_storage.layout import Layout, home_volume
from echo_storage.names import digest
from echo_storage.records import Record, to_json
from echo_storage.state.audit import AuditLog
from echo_storage.state.jsonfile import JsonFile
from echo_storage.state.recent import Recent
from echo_storage.state.vectors import Embed, Embedder, VectorIndex, key_of

_FIELDS = {"items": dict}
_EMBEDDED_CHARS = 2000
_AUDITED_CHARS = 200


@attrs.frozen
class Recollection:
    """A memory that a search found. `score` is the cosine similarity."""

    key: str
    value: Any
    score: float


class _Searchable(NamedTuple):
    items: Record
    texts: dict[int, str]
    keys: dict[int, str]


_searchable = Recent[_Searchable]()


class MemoryStore:
    """JSON values by key. Every call is recorded in memory_audit.jsonl, with its key and never its value."""

    def __init__(
        self, layout: Layout, scope: Literal["global", "workspace"] = "global", *, embed: Embed | None = None
    ) -> None:
        if scope == "global":
            self._file = JsonFile(home_volume(layout, layout.memory_dir), layout.long_term_memory_file.name, _FIELDS)
            name = "long_term"
        elif scope == "workspace":
            self._file = JsonFile.in_workspace(layout, "memory/workspace_memory.json", _FIELDS)
            name = digest(os.path.realpath(layout.workspace or ""))
        else:
            raise ConfigError(f"scope is 'global' or 'workspace', not {quoted(scope)}.")
        self._scope, self._log, self._embedder = scope, AuditLog(layout, "memory"), Embedder(embed)
        self._index = VectorIndex(home_volume(layout, layout.embeddings_dir), name, self._embedder)
        self._address = str(layout.embeddings_dir / name)

    def get(self, key: str, default: Any = None) -> Any:
        items = self._items()
        self._audit("get", key)
        return copy.deepcopy(items[key]) if key in items else default

    def set(self, key: str, value: Any) -> None:
        to_json(value, "The value")
        self._audit("set", key)  # First, so that no change goes unrecorded.
        self._file.update(lambda old: {"items": (old["items"] if old else {}) | {key: value}})

    def delete(self, key: str) -> bool:
        """Whether there was such a key."""
        found = False

        def without(old: Record | None) -> Record | None:
            nonlocal found
            if old and (found := key in old["items"]):
                del old["items"][key]
            return old if found else None

        self._audit("delete", key)
        self._file.update(without)
        return found

    def items(self) -> Sequence[tuple[str, Any]]:
        items = self._items()
        self._log.append(action="items", scope=self._scope)
        return list(copy.deepcopy(items).items())

    def search(self, query: str, *, limit: int = 5) -> Sequence[Recollection]:
        """The memories nearest in meaning, the best first. What changed since the last search is embedded now."""
        vector, found = self._embedder([require_text("The query", query)])[0], self._texts()
        nearest = self._index.current(found.texts).nearest(vector, require_count("limit", limit, 1))
        keys = [(found.keys[number], score) for score, number in nearest]
        self._log.append(action="search", scope=self._scope, keys=[key[:_AUDITED_CHARS] for key, _ in keys[:100]])
        return [Recollection(key, copy.deepcopy(found.items[key]), score) for key, score in keys]

    def _items(self) -> Record:
        items: Record = record["items"] if (record := self._file.read()) else {}
        return items

    def _texts(self) -> _Searchable:
        items = self._items()
        if (last := _searchable.get(self._address)) and last.items is items:
            return last
        found = _Searchable(items, {}, {})
        for key, value in items.items():
            text = f"{key}: {value if isinstance(value, str) else to_json(value, 'A memory').decode()}"
            found.texts[number := key_of(f"{len(key)} {text}")] = text[:_EMBEDDED_CHARS]
            found.keys[number] = key
        return _searchable.put(self._address, found)

    def _audit(self, action: str, key: str) -> None:
        self._log.append(action=action, scope=self._scope, key=require_text("The key", key)[:_AUDITED_CHARS])
