"""Names that a model almost got right."""

import re
import unicodedata
from collections.abc import Callable

from echo_storage.errors import NotFoundError, StorageError
from echo_storage.spaces.keys import name_of
from echo_storage.text.clipping import one_line
from echo_storage.volume import Volume, join

_NAMED = 5
_CLOSE_NAMED = 3
_MAX_COMPARED = 5000
_INVISIBLE = re.compile("[\u200b-\u200d\u2060\ufeff]")
_BESIDE_CHINESE = r"(?<=[\u2e80-\U0003ffff]) | (?=[\u2e80-\U0003ffff])"  # Compiled on first use: it takes 10 ms.
_QUOTES = str.maketrans("‘’“”", "''\"\"")


def loose(name: str) -> str:
    """One spelling for a name's Unicode forms, its kinds of space, and the spaces that models add around Chinese."""
    plain = _INVISIBLE.sub("", unicodedata.normalize("NFKC", name)).translate(_QUOTES)
    return re.sub(_BESIDE_CHINESE, "", " ".join(plain.split()))


class SimilarNames:
    """What there is in place of a key that does not exist. Nothing that is `hidden` is ever named."""

    def __init__(self, volume: Volume, key: str, hidden: Callable[[str], bool]) -> None:
        self._volume = volume
        self._key = key
        self._hidden = hidden
        self.matches = [""]  # The keys that differ from it only as `loose` forgives, found one part at a time.
        self._close: list[str] = []
        for part in key.split("/"):
            candidates = dict(each for folder in self.matches for each in self._candidates(folder, part))
            wanted = loose(part)
            self.matches = sorted(inner for inner, name in candidates.items() if loose(name) == wanted)
            if not self.matches:
                self._close = _closest(wanted, list(candidates))
                break

    def error(self, elsewhere: str | None = None) -> StorageError:
        """The error for the missing key, with what may have been meant. `elsewhere` is a path to name first."""
        paths = [self._volume.show(key) for key in self.matches or self._close]
        if elsewhere:
            paths.insert(0, elsewhere)
        message = str(self._volume.missing(self._key))
        if paths:
            message += f" Did you mean {' or '.join(map(one_line, paths[:_NAMED]))}?"
        return NotFoundError(message)

    def _candidates(self, folder: str, name: str) -> list[tuple[str, str]]:
        """What the name finds, or else all that is in the folder. Each is its listed key, and the name to compare."""
        exact = join(folder, name)
        try:
            listed = self._volume.real_key(exact)
            if self._volume.stat(listed):
                found = [(listed, name)]
            else:
                found = [(entry.key, name_of(entry.key)) for entry in self._volume.list(folder)]
        except StorageError:
            return []
        return [(key, compared) for key, compared in found if not self._hidden(key)]


def _closest(wanted: str, keys: list[str]) -> list[str]:
    import difflib

    wanted = wanted.casefold()
    by_name = {loose(name_of(key)).casefold(): key for key in sorted(keys)[:_MAX_COMPARED]}
    closest = []
    for name in difflib.get_close_matches(wanted, by_name, 4 * _NAMED):
        # Stems are compared too, or every short name would resemble every other of its extension.
        if difflib.SequenceMatcher(None, _stem(wanted), _stem(name)).ratio() > 0.5:
            closest.append(by_name[name])
    return closest[:_CLOSE_NAMED]


def _stem(name: str) -> str:
    stem, _, _ = name.rpartition(".")
    return stem or name
