"""The host's function from texts to vectors, with checks on what it returns."""

from collections.abc import Callable
from typing import Any

from echo_storage.errors import ConfigError, import_extra

Embed = Callable[[list[str]], Any]  # One vector for each text, as lists or as an array.
Array = Any  # Of numpy, which is an extra and is imported on first use.

_PROBE_TEXT = "What is this embedder? 这是哪个模型？0123456789"
# Services and graphics cards do not repeat themselves to the last digit. This is a share of the squared length.
_PROBE_TOLERANCE = 0.002


class Embedder:
    """Calls the host's function. Whatever that raises comes through unchanged."""

    def __init__(self, function: Embed | None) -> None:
        self._function = function
        self._probe: Array | None = None

    @property
    def is_available(self) -> bool:
        return self._function is not None

    @property
    def probe(self) -> Array:
        """The vector of one fixed sentence, which tells one embedder from another."""
        if self._probe is None:
            self._probe = self.embed_one(_PROBE_TEXT)
        return self._probe

    def embed(self, texts: list[str]) -> Array:
        """A matrix with one row for each text."""
        if self._function is None:
            raise ConfigError("A search by meaning needs embed=, a function from a list of texts to their vectors.")
        numpy = import_extra("numpy", "vectors")
        answer = self._function(texts)
        try:
            vectors = numpy.ascontiguousarray(answer, numpy.float32)
        except (TypeError, ValueError):
            raise _wrong_answer() from None
        has_a_row_each = vectors.ndim == 2 and len(vectors) == len(texts) and vectors.size > 0
        if not has_a_row_each or not numpy.isfinite(vectors).all():
            raise _wrong_answer()
        return vectors

    def embed_one(self, text: str) -> Array:
        return self.embed([text])[0]

    def matches(self, probe: Array) -> bool:
        """Whether vectors that were stored with this probe came from the same model."""
        if probe is self._probe:
            return True
        if len(probe) != len(self.probe):
            return False
        squared_distance = ((probe - self.probe) ** 2).sum()
        if squared_distance > _PROBE_TOLERANCE * (probe**2).sum():
            return False
        self._probe = probe  # The next search then needs only the test of identity above.
        return True


def _wrong_answer() -> ConfigError:
    return ConfigError("embed must return one vector of finite numbers for each text, all of one length.")
