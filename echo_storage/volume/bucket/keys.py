"""Names that a listing would lose: SeaweedFS hides folders of two names, and XML cannot carry two characters."""

import re

_MARK = "\u2029"  # No path may hold it.
_AWKWARD = re.compile(r"[\ufffe\uffff]|(?:(?<=\.versions)|(?<=\.uploads))(?=/|\Z)")
_CODES = {"\ufffe": "e", "\uffff": "f", "": "x"}


def escaped(key: str) -> str:
    return _AWKWARD.sub(lambda found: _MARK + _CODES[found[0]], key)


def unescaped(key: str) -> str:
    for plain, code in _CODES.items() if _MARK in key else ():
        key = key.replace(_MARK + code, plain)
    return key
