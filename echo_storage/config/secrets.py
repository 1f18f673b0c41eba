"""Spotting secrets that are written out in a config file."""

import re
from collections.abc import Iterable, Iterator, Mapping

from echo_storage.config.values import snake

_SECRET_KEY = re.compile(r"(^|[_-])(secret|password|passwd|token|api_?key|access_key|private_key|secret_key)$")


def plaintext_secrets(content: object, prefix: str = "") -> Iterator[str]:
    """The dotted keys that look as if they held a secret, and not a reference to one."""
    for key, value in _children(content):
        if _names_a_secret(key) and _is_written_out(value):
            yield f"{prefix}{key}"
        yield from plaintext_secrets(value, f"{prefix}{key}.")


def _children(content: object) -> Iterable[tuple[object, object]]:
    if isinstance(content, Mapping):
        return content.items()
    if isinstance(content, list):
        return enumerate(content)
    return ()


def _names_a_secret(key: object) -> bool:
    return _SECRET_KEY.search(str(snake(key)).lower().replace("-", "_")) is not None


def _is_written_out(value: object) -> bool:
    return isinstance(value, str) and value != "" and not value.startswith("$")
