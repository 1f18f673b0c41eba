"""Folder names for ids, which may be any text."""

import hashlib
import json

from echo_storage.errors import require_text


def digest(*ids: str) -> str:
    """A name that differs whenever the ids do, even on a disk that is blind to case."""
    return hashlib.sha256(json.dumps(ids).encode()).hexdigest()[:32]


def session_hash(session: str) -> str:
    return hashlib.sha256(require_text("The session", session).encode(errors="surrogatepass")).hexdigest()
