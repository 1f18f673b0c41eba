"""The router's call that finds the best passages for a question."""

import functools

from echo_storage.errors import require_count, require_text
from echo_storage.progress import Advance
from echo_storage.spaces.passages.hits import Hits
from echo_storage.spaces.paths import VirtualPath
from echo_storage.spaces.router.base import RouterBase
from echo_storage.spaces.router.reading import info_at
from echo_storage.spaces.space import Space
from echo_storage.text.embedder import Embedder


class Ranking(RouterBase):
    def search(self, query: str, path: VirtualPath = "/", *, glob: str | None = None, limit: int = 10) -> Hits:
        """Find the passages that best answer a question, in the text files and documents that `grep` would search.

        They are ranked by keywords and, if the router has `embed`, by meaning too. What is not yet indexed is
        indexed first, however long that takes. Whatever `embed` raises reaches the caller unchanged.

        Args:
            query: A question or some words, in any language. Any text is valid, and none of it is syntax.
            path: The folder or file to search. By default, every space.
            glob: Search only the files that match this, as in `glob`.
            limit: The most passages to give.

        Returns:
            A list of `SearchHit`, the best first. Its `skipped` says, by path, why something could not be searched.

        Raises:
            NotFoundError: Nothing is at `path`.
            InvalidArgumentError: `query` is not text, or `limit` is not a whole number of 1 or more.
            InvalidPathError: `path` is malformed, or `glob` holds `..` or a control character.
            ConfigError: `embed` did not return one vector for each text.
            MissingExtraError: There is an embedder, and the `vectors` extra is not installed.
        """
        from echo_storage.spaces.finding import search_starts
        from echo_storage.spaces.passages.scope import Scope
        from echo_storage.spaces.passages.searching import search

        require_text("The query", query, empty=True)
        require_count("limit", limit, 1)
        if self._routes.find(path):
            place, _ = self._routes.read(path, info_at)  # A nearly right name is forgiven, as in a read.
            path = place.path
        scopes = [Scope(start) for start in search_starts(self._routes, path, glob or "**")]
        return search(scopes, query, self._embedder, limit)

    def _index_passages(self, space: Space, key: str, advance: Advance) -> None:
        from echo_storage.spaces.finding import Start
        from echo_storage.spaces.passages.scope import EVERY_FILE, Scope
        from echo_storage.spaces.passages.searching import index_ahead

        index_ahead(Scope(Start(space, key, EVERY_FILE)), self._embedder, advance)

    @functools.cached_property
    def _embedder(self) -> Embedder:
        return Embedder(self._embed)
