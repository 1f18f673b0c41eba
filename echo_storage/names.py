"""Names on disk: for ids, which may be any text, and as forgiving file systems read them."""

import hashlib
import json
import re
import unicodedata

from echo_storage.errors import require_text

GIT = (".git", "git~1")  # The second is its short name on Windows.
_PLAIN_ID = re.compile("[a-z0-9][a-z0-9_-]{0,99}")
_WINDOWS_DEVICE = re.compile("con|prn|aux|nul|(com|lpt)[0-9]")
ID_NAME = re.compile(_PLAIN_ID.pattern + "|[a-z0-9-]{1,64}~[0-9a-f]{32}")  # Whatever `id_name` returns.
_IGNORED_BY_HFS = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


def disk_name(name: str) -> str:
    """A name as the most forgiving file system reads it, so that no other spelling gets past a rule."""
    if not name.isascii():
        name = unicodedata.normalize("NFC", _IGNORED_BY_HFS.sub("", name))
    return name.casefold().rstrip(". ")


def digest(*ids: str) -> str:
    """A name that differs whenever the ids do, even on a disk that is blind to case."""
    return hashlib.sha256(json.dumps(ids).encode()).hexdigest()[:32]


def id_name(any_id: str) -> str:
    """A plain id as it is, and any other as a name that no disk takes for a path, a device or another id."""
    require_text("The id", any_id)
    if _PLAIN_ID.fullmatch(any_id) and not _WINDOWS_DEVICE.fullmatch(any_id):
        return any_id
    slug = re.sub("[^a-z0-9]+", "-", any_id[:32].lower())
    return f"{slug}~{digest(any_id)}"


def session_hash(session: str) -> str:
    """The hash whose start names a session's folders, as Echo Agent names them."""
    require_text("The session", session)
    return hashlib.sha256(session.encode(errors="surrogatepass")).hexdigest()
