"""Names that a listing would lose: SeaweedFS hides folders of two names, and XML cannot carry two characters."""

import re

_ESCAPE = "\u2029"  # No path may hold it.
# Either of the two characters, or the empty place at the end of a name that ends in .versions or .uploads.
_AWKWARD = re.compile(r"[\ufffe\uffff]|(?:(?<=\.versions)|(?<=\.uploads))(?=/|\Z)")
_CODES = {"\ufffe": "e", "\uffff": "f", "": "x"}


def escaped(key: str) -> str:
    return _AWKWARD.sub(lambda found: _ESCAPE + _CODES[found[0]], key)


def unescaped(key: str) -> str:
    if _ESCAPE in key:
        for plain, code in _CODES.items():
            key = key.replace(_ESCAPE + code, plain)
    return key


def parent_of(key: str) -> str:
    return key.rpartition("/")[0]


def name_of(key: str) -> str:
    _folder, _, name = key.rpartition("/")
    return name
