"""Secrets, encrypted at rest."""

import base64
import contextlib
import hashlib
import hmac
import os
from collections.abc import Iterator, Sequence

from echo_storage.errors import (
    AccessDeniedError,
    ConfigError,
    CorruptError,
    InvalidArgumentError,
    LimitError,
    NotFoundError,
    quoted,
    require_text,
)
from echo_storage.layout import Layout, home_volume
from echo_storage.records import MAX_YAML_BYTES, Record, checked, from_json, from_yaml, to_json

KEY_VARIABLE = "ECHO_AGENT_CREDENTIAL_KEY"
_FILE, _KEY_FILE, _LOCK = "credentials.yaml", "credentials.key", "locks/credentials"
_VERSION, _NONCE = 1, 12


class _Key:
    """A Fernet-format key. Fernet cannot bind a value to its name, so the cipher is AES-256-GCM."""

    def __init__(self, text: str | bytes) -> None:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        try:
            secret = base64.b64decode(text.strip(), b"-_", validate=True)
        except (ValueError, TypeError, AttributeError):
            secret = b""
        if len(secret) != 32:
            raise ConfigError("A credential key must be 32 bytes in URL-safe base64, as Fernet.generate_key() gives.")
        self.text = base64.urlsafe_b64encode(secret).decode()
        self.id = hmac.digest(secret, b"echo_storage key id", hashlib.sha256).hex()[:16]
        self._cipher = AESGCM(hmac.digest(secret, b"echo_storage credentials", hashlib.sha256))

    @classmethod
    def new(cls) -> "_Key":
        return cls(base64.urlsafe_b64encode(os.urandom(32)))

    def seal(self, name: str, value: str) -> str:
        nonce = os.urandom(_NONCE)
        return base64.b64encode(nonce + self._cipher.encrypt(nonce, _bytes(value), _bytes(name))).decode()

    def open(self, name: str, sealed: str) -> str:
        from cryptography.exceptions import InvalidTag

        try:
            data = base64.b64decode(sealed)
            return self._cipher.decrypt(data[:_NONCE], data[_NONCE:], _bytes(name)).decode(errors="surrogatepass")
        except (InvalidTag, ValueError, TypeError):
            raise CorruptError(f"The credential {quoted(name)} is damaged, or is another's. Set it again.") from None


class CredentialStore:
    """The key is `key`, else `ECHO_AGENT_CREDENTIAL_KEY`, else a key file that the first `set` makes."""

    def __init__(self, layout: Layout, *, key: str | bytes | None = None) -> None:
        self._home = home_volume(layout, layout.home, "")
        given = os.environ.get(KEY_VARIABLE) or None if key is None else key
        self._given = None if given is None else _Key(given)

    def get(self, name: str, default: str | None = None) -> str | None:
        require_text("The name", name)
        if self._home.stat(_FILE) is None:
            return default
        with self._opened() as (record, key):
            return key.open(name, record["credentials"][name]) if name in record["credentials"] else default

    def set(self, name: str, value: str) -> None:
        require_text("The name", name)
        if not isinstance(value, str):  # Not `require_text`, whose message would show it.
            raise InvalidArgumentError(f"A credential must be text, not {type(value).__name__}.")
        _check_size(len(name) + len(value))
        with self._opened() as (record, key):
            self._save(record, key, record["credentials"] | {name: key.seal(name, value)})

    def delete(self, name: str) -> bool:
        """Whether there was such a credential."""
        if require_text("The name", name) not in self.names():
            return False
        with self._opened() as (record, key):
            found = record["credentials"].pop(name, None) is not None
            self._save(record, key, record["credentials"])
        return found

    def names(self) -> Sequence[str]:
        """Names are not secret, so this needs no key."""
        return sorted(record["credentials"]) if (record := self._load()) else []

    def rotate(self, new_key: str | bytes | None = None) -> None:
        """Encrypt everything anew. A key that the host holds needs `new_key`, which it should have saved first."""
        if self._given and new_key is None:
            raise ConfigError("This store's key is yours to keep. Save a new one, then give it to rotate.")
        new = _Key.new() if new_key is None else _Key(new_key)
        with self._opened() as (record, old):
            sealed = {name: new.seal(name, old.open(name, each)) for name, each in record["credentials"].items()}
            if self._given:
                self._save(record, new, sealed)
                self._given = new
                return
            # At every moment, the key file holds the key that the credentials are under.
            self._save_keys(new, old)
            self._save(record, new, sealed)
            self._save_keys(new)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[tuple[Record, _Key]]:
        with self._home.lock(_LOCK):
            record, keys = self._load(), [self._given] if self._given else self._stored_keys()
            if record is None:
                if not keys:
                    self._save_keys(*(keys := [_Key.new()]))
                record = {"version": _VERSION, "key_id": keys[0].id, "credentials": {}}
            if (key := next((each for each in keys if each.id == record["key_id"]), None)) is None:
                raise AccessDeniedError(
                    f"{_FILE} is encrypted under another key. Give it as key=, in {KEY_VARIABLE} or in {_KEY_FILE}."
                )
            yield record, key

    def _load(self) -> Record | None:
        try:
            found = from_yaml(self._home.read(_FILE, size=MAX_YAML_BYTES + 1), _FILE)
        except NotFoundError:
            return None
        record = checked(found, _FILE, _VERSION, {"key_id": str, "credentials": dict | None})
        record["credentials"] = record["credentials"] or {}
        if not all(isinstance(name, str) for name in record["credentials"]):
            raise CorruptError(f"{_FILE} is damaged: a name is not text. Repair it or move it away.")
        return record

    def _save(self, record: Record, key: _Key, sealed: Record) -> None:
        import yaml

        data = yaml.safe_dump(record | {"key_id": key.id, "credentials": sealed}, sort_keys=False).encode()
        _check_size(len(data))
        self._home.put(_FILE, data, mode=0o600)

    def _stored_keys(self) -> list[_Key]:
        try:
            record = checked(from_json(self._home.read(_KEY_FILE), _KEY_FILE), _KEY_FILE, _VERSION, {"keys": list})
            return [_Key(each) for each in record["keys"]]
        except NotFoundError:
            return []
        except ConfigError:
            raise CorruptError(f"{_KEY_FILE} is damaged. Restore it from a backup.") from None

    def _save_keys(self, *keys: _Key) -> None:
        record = {"version": _VERSION, "keys": [key.text for key in keys]}
        self._home.put(_KEY_FILE, to_json(record, "The keys"), mode=0o600)


def _check_size(size: int) -> None:
    if size > MAX_YAML_BYTES:
        raise LimitError(f"{_FILE} would pass 1 MB, the limit for all credentials together.")


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
