"""Names on disk: for ids, which may be any text, and as forgiving file systems read them."""

import hashlib
import json
import re
import unicodedata

from echo_storage.errors import require_text

GIT = (".git", "git~1")
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


def disk_name(name: str) -> str:
    """A name as the most forgiving file system reads it, so that no other spelling gets past a rule."""
    return (name if name.isascii() else unicodedata.normalize("NFC", _INVISIBLE.sub("", name))).casefold().rstrip(". ")


def digest(*ids: str) -> str:
    """A name that differs whenever the ids do, even on a disk that is blind to case."""
    return hashlib.sha256(json.dumps(ids).encode()).hexdigest()[:32]


def session_hash(session: str) -> str:
    return hashlib.sha256(require_text("The session", session).encode(errors="surrogatepass")).hexdigest()
