"""The router's calls that search many files."""

from echo_storage.errors import LimitError, require_count, require_text
from echo_storage.progress import progress_bar
from echo_storage.spaces.paths import VirtualPath
from echo_storage.spaces.results import Paths
from echo_storage.spaces.router.ranking import Ranking
from echo_storage.spaces.router.reading import info_at
from echo_storage.text.encodings import canonical
from echo_storage.text.patterns import compile_pattern
from echo_storage.text.search import MAX_CONTEXT, GrepResult, OutOfTime, deadline


class Searching(Ranking):
    def glob(self, pattern: str, path: VirtualPath = "/") -> Paths:
        """Find files by name. In a mount, what git ignores is left out.

        Args:
            pattern: `*` stays in one folder, `**` crosses folders and `{a,b}` is either. Without a `/`, the
                pattern matches names at any depth.
            path: The folder to search. By default, every space.

        Returns:
            The full paths, sorted. After 10 seconds the search stops, and the list says that it is `truncated`.

        Raises:
            NotFoundError: There is no such folder.
            InvalidPathError: The pattern holds `..` or a control character.
            LimitError: The pattern is too long, or has too many alternatives.
        """
        from echo_storage.spaces.finding import Finder

        finder = Finder(self._routes, path, require_text("The pattern", pattern), until=deadline())
        paths = Paths()
        try:
            paths.extend(finder.paths())
        except OutOfTime:
            paths.truncated = True
        paths.skipped = finder.skipped
        return paths

    def grep(
        self,
        pattern: str,
        path: VirtualPath = "/",
        *,
        literal: bool = False,
        ignore_case: bool = False,
        glob: str | None = None,
        context: int = 0,
        limit: int = 1000,
        offset: int = 0,
        encoding: str | None = None,
        rendered: bool = False,
    ) -> GrepResult:
        """Find the lines that match, in text files and documents. In a mount, what git ignores is left out.

        Args:
            pattern: A regular expression in RE2's syntax, which matches inside one line.
            path: The folder or file to search. By default, every space.
            literal: Take the pattern as plain text.
            ignore_case: Match upper and lower case alike.
            glob: Search only the files that match this, as in `glob`.
            context: How many lines to give before and after each match, up to 50.
            limit: The most matches to give.
            offset: How many matches to skip, for the next page.
            encoding: The text files' encoding, if the one that is detected is wrong.
            rendered: Take a notebook, an e-mail or RTF as the text that it shows, and not as its source.

        Returns:
            The matches in order of path, whether there may be more, and the files that could not be searched.

        Raises:
            NotFoundError: Nothing is at `path`.
            InvalidArgumentError: The pattern, a count or the encoding is not valid.
            LimitError: The pattern is too long, or `context` too large.
        """
        from echo_storage.spaces.finding import Finder
        from echo_storage.text.needs import needs_of

        search = compile_pattern(pattern, literal=literal, ignore_case=ignore_case)
        if require_count("context", context) > MAX_CONTEXT:
            raise LimitError(f"context may be at most {MAX_CONTEXT} lines. Read the file for more.")
        if self._routes.find(path):
            place, _ = self._routes.read(path, info_at)  # A nearly right name is forgiven, as in a read.
            path = place.path
        return Finder(self._routes, path, glob or None, until=deadline()).grep(
            search,
            encoding=None if encoding is None else canonical(encoding),
            rendered=rendered,
            context=context,
            offset=require_count("offset", offset),
            limit=require_count("limit", limit, 1),
            needs=needs_of(pattern, literal=literal, ignore_case=ignore_case),
        )

    def index(self, path: VirtualPath = "/", *, progress: bool = False) -> None:
        """Do ahead what `grep` and `search` otherwise do as they go. It changes no result, only the time they take.

        Documents are converted, and a file that is indexed and unchanged is not read again. What cannot be read is
        passed over. The index for `grep` needs the `index` extra.

        Args:
            path: The folder or file to index. By default, every space.
            progress: Whether to show a progress bar.

        Raises:
            NotFoundError: Nothing is at `path`.
            ConfigError: The router's `embed` does not give one vector for each text.
            MissingExtraError: The router has an `embed`, and the `vectors` extra is not installed.
        """
        from echo_storage.spaces.indexing.ahead import index_for_grep, let_files_settle

        if self._routes.find(path):
            place, info = self._routes.read(path, info_at)
            starts = [(place.space, place.key)]
            is_folder = info.kind == "folder"
        else:
            starts = [(space, "") for space in self._routes.spaces]
            is_folder = True
        let_files_settle()
        for space, key in starts:
            space.check_readable(key)
            if is_folder:  # A file that grep is given by name is always read.
                with progress_bar(progress, f"Indexing /{space.name} for grep", "files") as advance:
                    index_for_grep(space, key, advance)
            with progress_bar(progress, f"Indexing /{space.name} for search", "files") as advance:
                self._index_passages(space, key, advance)
