"""What an agent remembers, across projects or within one."""

import copy
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import attrs

from echo_storage.errors import ConfigError, quoted, require_count, require_text
from echo_storage.layout import Layout, home_volume, workspace_volume
from echo_storage.layout.owners import MEMORY, memory_index_folder, record_user, user_folder, users_volume
from echo_storage.layout.places import WORKSPACE_MEMORY_FILE
from echo_storage.records import Record, to_json
from echo_storage.state.audit import AuditLog
from echo_storage.state.jsonfile import GitIgnoredJsonFile, JsonFile, Parsed
from echo_storage.state.keyword_search import best_by_keywords
from echo_storage.state.lru import LruCache
from echo_storage.state.memory_file import with_memory, without_memory
from echo_storage.state.vectors import VectorIndex, text_hash
from echo_storage.state.workspace_names import workspace_name
from echo_storage.text.embedder import Embed, Embedder

_FIELDS = {"items": dict}
_EMBEDDED_CHARS = 2000
_AUDITED_CHARS = 200
_AUDITED_KEYS = 100


@attrs.frozen
class Recollection:
    """A memory that a search found.

    Attributes:
        key: The key that it was set under.
        value: A copy of its value.
        score: Its cosine similarity to the query, from -1 to 1. Without an embedder, how well its keywords match,
            from 0 to 1.
    """

    key: str
    value: Any
    score: float


class _Corpus(NamedTuple):
    """The memories as texts to embed. `texts` and `keys` go by the hash that the vector index knows a memory by."""

    items: Record
    texts: dict[int, str]
    keys: dict[int, str]


_corpora = LruCache[_Corpus]()


class MemoryStore:
    """JSON values by key, which can also be searched by meaning or by keywords.

    Every call is recorded in `memory_audit.jsonl`, with its key and never its value.

    Args:
        layout: The home, and the workspace if there is one.
        scope: `"global"` for the home's `long_term.json`, or `"workspace"` for the project's `workspace_memory.json`.
        embed: A function from a list of texts to one vector for each. Without it, `search` goes by keywords.
            Whatever it raises reaches the caller unchanged.
        user: Whose own memories these are. They are kept apart from all others, in the bucket if there is one.
            Without a user, everyone who uses the home shares them.

    Raises:
        ConfigError: The scope is unknown, or is `"workspace"` and the layout has none; or `user` is empty, is not text,
            or is given with the scope `"workspace"`.
    """

    def __init__(
        self,
        layout: Layout,
        scope: Literal["global", "workspace"] = "global",
        *,
        embed: Embed | None = None,
        user: str | None = None,
    ) -> None:
        indexes = home_volume(layout, layout.embeddings_dir)
        if user is not None:
            _check_user(user, scope)
            self._file = user_memory_file(layout, user)
            indexes = indexes.child(memory_index_folder(user))
            index_name = "memory"
        elif scope == "global":
            self._file = JsonFile(home_volume(layout, layout.memory_dir), layout.long_term_memory_file.name, _FIELDS)
            index_name = "long_term"
        elif scope == "workspace":
            self._file = GitIgnoredJsonFile(workspace_volume(layout), WORKSPACE_MEMORY_FILE, _FIELDS)
            assert layout.workspace
            index_name = workspace_name(layout.workspace, indexes)
        else:
            raise ConfigError(f"scope is 'global' or 'workspace', not {quoted(scope)}.")
        self._layout = layout
        self._user = user
        self._audited_fields = {"scope": scope} if user is None else {"scope": scope, "user": user}
        self._audit_log = AuditLog(layout, "memory")
        self._embedder = Embedder(embed)
        self._vectors = VectorIndex(indexes, index_name, self._embedder)
        self._corpus_address = indexes.address(index_name)

    def get(self, key: str, default: Any = None) -> Any:
        """Recall one memory.

        Args:
            key: The key that it was set under.
            default: What to return if there is no such memory.

        Returns:
            A copy of its value, or `default`.

        Raises:
            InvalidArgumentError: `key` is empty or not text.
            CorruptError: The memory file is damaged, or a later release wrote it.
        """
        items = self._items()
        self._audit("get", key)
        return copy.deepcopy(items[key]) if key in items else default

    def set(self, key: str, value: Any) -> None:
        """Remember a value, in place of any that the key had. This rewrites the whole memory file.

        Args:
            key: Any text that is not empty.
            value: Any plain JSON.

        Raises:
            InvalidArgumentError: `key` is empty or not text, or `value` is not plain JSON.
            CorruptError: The memory file is damaged, or a later release wrote it. It is left as it is.
            BusyError: Another writer held the file for 30 seconds.
        """
        to_json(value, "The value")  # A value that is refused is not audited.
        self._audit("set", key)  # Before the change, so that none goes unrecorded.
        if self._user is not None:
            record_user(self._layout, self._user)
        self._file.edit(lambda old: with_memory(old, key, value))

    def delete(self, key: str) -> bool:
        """Forget one memory.

        Args:
            key: The key that it was set under.

        Returns:
            Whether there was such a memory.

        Raises:
            InvalidArgumentError: `key` is empty or not text.
            CorruptError: The memory file is damaged, or a later release wrote it. It is left as it is.
            BusyError: Another writer held the file for 30 seconds.
        """
        found = False

        def without_key(old: Parsed | None) -> Parsed | None:
            nonlocal found
            found = old is not None and key in old.record["items"]
            return without_memory(old, key) if old and found else None

        self._audit("delete", key)
        self._file.edit(without_key)
        return found

    def items(self) -> Sequence[tuple[str, Any]]:
        """List all the memories.

        Returns:
            Each key with a copy of its value, in the order in which the keys were first set.

        Raises:
            CorruptError: The memory file is damaged, or a later release wrote it.
        """
        items = self._items()
        self._audit_log.append(action="items", **self._audited_fields)
        return list(copy.deepcopy(items).items())

    def search(self, query: str, *, limit: int = 5) -> Sequence[Recollection]:
        """Find the memories that are nearest in meaning. What changed since the last search is embedded first.

        Without an embedder, they are ranked by keywords, as in `SpaceRouter.search`. A memory is judged by the first
        2,000 characters of its key and value.

        Args:
            query: A question or a phrase.
            limit: The most memories to return.

        Returns:
            The memories, the best first.

        Raises:
            InvalidArgumentError: `query` is empty or not text, or `limit` is not a whole number of 1 or more.
            ConfigError: `embed` did not return one vector for each text.
            MissingExtraError: There is an embedder, and the `vectors` extra is not installed.
            CorruptError: The memory file is damaged, or a later release wrote it or the index.
        """
        require_text("The query", query)
        require_count("limit", limit, 1)
        corpus = self._corpus()
        if self._embedder.is_available:
            query_vector = self._embedder.embed_one(query)
            neighbours = self._vectors.snapshot(corpus.texts).nearest(query_vector, limit)
        else:
            [neighbours] = best_by_keywords(query, {self._corpus_address: corpus.texts}, limit)
        found = []
        for neighbour in neighbours:
            key = corpus.keys[neighbour.hash]
            found.append(Recollection(key, copy.deepcopy(corpus.items[key]), neighbour.score))
        audited_keys = [recollection.key[:_AUDITED_CHARS] for recollection in found[:_AUDITED_KEYS]]
        self._audit_log.append(action="search", **self._audited_fields, keys=audited_keys)
        return found

    def _items(self) -> Record:
        """The same object for as long as the file stays the same."""
        record = self._file.load_cached()
        items: Record = record["items"] if record else {}
        return items

    def _corpus(self) -> _Corpus:
        items = self._items()
        cached = _corpora.get(self._corpus_address)
        if cached and cached.items is items:
            return cached
        corpus = _Corpus(items, texts={}, keys={})
        for key, value in items.items():
            value_text = value if isinstance(value, str) else to_json(value, "A memory").decode()
            text = f"{key}: {value_text}"
            # With the key's length, since the key "a: b" with "c" reads the same as the key "a" with "b: c".
            memory_hash = text_hash(f"{len(key)} {text}")
            corpus.texts[memory_hash] = text[:_EMBEDDED_CHARS]
            corpus.keys[memory_hash] = key
        _corpora.put(self._corpus_address, corpus)
        return corpus

    def _audit(self, action: str, key: str) -> None:
        require_text("The key", key)
        self._audit_log.append(action=action, **self._audited_fields, key=key[:_AUDITED_CHARS])


def user_memory_file(layout: Layout, user: str) -> JsonFile:
    return JsonFile(users_volume(layout), f"{user_folder(user)}/{MEMORY}", _FIELDS)


def _check_user(user: object, scope: object) -> None:
    if not isinstance(user, str) or not user:
        raise ConfigError(f"user must be non-empty text, not {quoted(user)}.")
    if scope != "global":
        raise ConfigError(f"A user's memories go with them to every project, so the scope cannot be {quoted(scope)}.")
