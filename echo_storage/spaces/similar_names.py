"""Names that a model almost got right."""

import contextlib
import re
import unicodedata
from collections.abc import Callable

from echo_storage.errors import NotFoundError, StorageError
from echo_storage.text.clipping import one_line
from echo_storage.volume import Volume, join

_NAMED = 5
_MAX_COMPARED = 5000
_INVISIBLE = re.compile("[\u200b-\u200d\u2060\ufeff]")
_BESIDE_CHINESE = re.compile(r"(?<=[\u2e80-\U0003ffff]) | (?=[\u2e80-\U0003ffff])")
_QUOTES = str.maketrans("‘’“”", "''\"\"")


def loose(name: str) -> str:
    """One spelling for a name's Unicode forms, its kinds of space, and the spaces that models add around Chinese."""
    plain = _INVISIBLE.sub("", unicodedata.normalize("NFKC", name)).translate(_QUOTES)
    return _BESIDE_CHINESE.sub("", " ".join(plain.split()))


class SimilarNames:
    """What there is in place of a key that does not exist. Nothing that is `hidden` is ever named."""

    def __init__(self, volume: Volume, key: str, hidden: Callable[[str], bool]) -> None:
        self._volume, self._key, self._hidden = volume, key, hidden
        self.matches, self._close = [""], list[str]()
        for part in key.split("/"):
            names = {inner: inner.rpartition("/")[2] for folder in self.matches for inner in self._list(folder, part)}
            wanted = loose(part)
            self.matches = sorted(inner for inner, name in names.items() if loose(name) == wanted)
            if not self.matches:
                self._close = _closest(wanted, names)
                break

    def error(self, elsewhere: str | None = None) -> StorageError:
        found = [*filter(None, [elsewhere]), *map(self._volume.show, self.matches or self._close)]
        hint = f" Did you mean {' or '.join(map(one_line, found[:_NAMED]))}?" if found else ""
        return NotFoundError(f"{self._volume.missing(self._key)}{hint}")

    def _list(self, folder: str, part: str) -> list[str]:
        keys = []
        with contextlib.suppress(StorageError):
            keys = [key] if self._volume.stat(key := join(folder, part)) else [e.key for e in self._volume.list(folder)]
        return [key for key in keys if not self._hidden(key)]


def _closest(wanted: str, names: dict[str, str]) -> list[str]:
    import difflib

    keys = {loose(names[key]).casefold(): key for key in sorted(names)[:_MAX_COMPARED]}
    stem = wanted.casefold().rpartition(".")[0] or wanted.casefold()
    # Stems are compared, or every short name would resemble every other of its extension.
    close = difflib.get_close_matches(wanted.casefold(), keys, 4 * _NAMED)
    alike = (
        name for name in close if difflib.SequenceMatcher(None, stem, name.rpartition(".")[0] or name).ratio() > 0.5
    )
    return [keys[name] for name in alike][:3]
