"""Names on disk: for ids, which may be any text, and as forgiving file systems read them."""

import hashlib
import json
import re
import unicodedata

from echo_storage.errors import require_text

GIT = (".git", "git~1")
_PLAIN_ID = re.compile("[a-z0-9][a-z0-9_-]{0,99}")
_DEVICE = re.compile("con|prn|aux|nul|(com|lpt)[0-9]")
ID_NAME = re.compile(_PLAIN_ID.pattern + "|[a-z0-9-]{1,64}~[0-9a-f]{32}")
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


def disk_name(name: str) -> str:
    """A name as the most forgiving file system reads it, so that no other spelling gets past a rule."""
    return (name if name.isascii() else unicodedata.normalize("NFC", _INVISIBLE.sub("", name))).casefold().rstrip(". ")


def digest(*ids: str) -> str:
    """A name that differs whenever the ids do, even on a disk that is blind to case."""
    return hashlib.sha256(json.dumps(ids).encode()).hexdigest()[:32]


def id_name(any_id: str) -> str:
    """A plain id as it is, and any other as a name that no disk takes for a path, a device or another id."""
    if _PLAIN_ID.fullmatch(require_text("The id", any_id)) and not _DEVICE.fullmatch(any_id):
        return any_id
    return re.sub("[^a-z0-9]+", "-", any_id[:32].lower()) + "~" + digest(any_id)


def session_hash(session: str) -> str:
    return hashlib.sha256(require_text("The session", session).encode(errors="surrogatepass")).hexdigest()
