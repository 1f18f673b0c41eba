"""Keeping fsspec from taking a name that exists, such as `report[1].txt`, for a pattern."""

import contextlib
import glob
from typing import Any, NamedTuple

from echo_storage.errors import BackendError, BusyError, needing

with needing("fsspec"):
    from fsspec.implementations.local import LocalFileSystem, trailing_sep
    from fsspec.spec import AbstractFileSystem
    from fsspec.utils import other_paths, stringify_path

__all__: list[str] = []  # Nothing here is public.


class Transfer(NamedTuple):
    """The first two arguments of fsspec's `copy`, `get` and `put`."""

    sources: Any
    targets: Any


class NamesFirstFileSystem(AbstractFileSystem):  # type: ignore[misc]
    """A file system on which a path is a pattern only if nothing has that name."""

    def expand_path(
        self,
        path: Any,
        recursive: bool = False,
        maxdepth: int | None = None,
        assume_literal: bool = False,
        **options: Any,
    ) -> list[str]:
        """Turn names and patterns into full paths. A name that exists stands for itself.

        Args:
            path: A path, a pattern, or a list of them.
            recursive: Whether to add everything below each folder.
            maxdepth: How many levels to go down. By default, all.
            assume_literal: Whether to take nothing for a pattern.
            **options: Passed on to `glob` and `find`.

        Returns:
            The paths, sorted.

        Raises:
            FileNotFoundError: No path is left.
            ValueError: `maxdepth` is less than 1.
        """
        if maxdepth is not None and maxdepth < 1:
            raise ValueError("maxdepth must be at least 1")
        paths = [self._strip_protocol(each) for each in _as_list(path)]
        found: set[str] = set()
        for each in paths:
            if not assume_literal and self._is_pattern(each):
                with contextlib.suppress(FileNotFoundError):  # Another of the paths may still match.
                    found.update(super().expand_path([each], recursive, maxdepth, **options))
            elif recursive:
                found.update(self.find(each, maxdepth=maxdepth, withdirs=True, **options))
            else:
                found.add(each)
        if not found:
            raise FileNotFoundError(paths)
        return sorted(found)

    def glob(self, path: Any, maxdepth: int | None = None, **options: Any) -> Any:
        """Find the paths that match a pattern. Its leading names stand for themselves if they exist and have no `*`.

        Args:
            path: The pattern, such as `/User/data[1]/*.csv`.
            maxdepth: How many levels `**` goes down. By default, all.
            **options: fsspec's own, such as `detail`.

        Returns:
            The paths, sorted. With `detail`, a dictionary from each to its `info`.
        """
        path = stringify_path(path)
        names = self._strip_protocol(path).split("/")
        for count in range(len(names), 0, -1):
            start = "/".join(names[:count])
            if "*" in start or not glob.has_magic(start) or self._is_pattern(start):
                continue
            if count == len(names):
                return {start: self.info(start)} if options.get("detail") else [start]
            ending = "/" if trailing_sep(path) else ""
            path = "/".join([glob.escape(start), *names[count:]]) + ending
            break
        return super().glob(path, maxdepth=maxdepth, **options)

    def _is_pattern(self, path: str) -> bool:
        if not glob.has_magic(path):
            return False
        try:
            self.info(path)
        except (BackendError, BusyError):
            raise  # `exists` would answer no, and other files would then be taken for this one.
        except OSError:
            return True
        return False


class LocalFiles(NamesFirstFileSystem, LocalFileSystem):  # type: ignore[misc]
    """The host's side of `get` and `put`."""


def plan_transfer(
    origin: NamesFirstFileSystem,
    source: Any,
    destination: AbstractFileSystem,
    target: Any,
    recursive: bool,
    maxdepth: int | None,
) -> Transfer:
    """Pair each source with its target, where fsspec would take a name for a pattern. It expands no pair of lists."""
    given = _as_list(source)
    both_are_lists = isinstance(source, list) and isinstance(target, list)
    if both_are_lists or not any(glob.has_magic(each) for each in given):
        return Transfer(source, target)

    sources = origin.expand_path(given, recursive=recursive, maxdepth=maxdepth)
    is_single = not isinstance(source, list | tuple)
    if is_single and (not recursive or maxdepth is not None):
        sources = [each for each in sources if not origin.isdir(each)]
    if not sources:
        return Transfer([], [])
    if isinstance(target, list):
        return Transfer(sources, target)

    target = stringify_path(target)
    if not is_single:
        keeps_name = False
    elif origin._is_pattern(origin._strip_protocol(source)):
        keeps_name = len(sources) == 1
    else:
        into_folder = trailing_sep(target) or destination.isdir(target)
        keeps_name = into_folder and not trailing_sep(stringify_path(source))
    targets = other_paths(sources, destination._strip_protocol(target), exists=keeps_name, flatten=not is_single)
    return Transfer(sources, targets)


def _as_list(paths: Any) -> list[str]:
    single = stringify_path(paths)
    if isinstance(single, str):
        return [single]
    return [stringify_path(each) for each in paths]
