"""Secrets, encrypted at rest."""

import contextlib
import os
from collections.abc import Iterator, Sequence

from echo_storage.errors import (
    AccessDeniedError,
    ConfigError,
    CorruptError,
    InvalidArgumentError,
    LimitError,
    NotFoundError,
    require_text,
)
from echo_storage.layout import Layout, home_volume
from echo_storage.layout.places import CREDENTIALS_FILE, CREDENTIALS_KEY_FILE, CREDENTIALS_LOCK
from echo_storage.records import MAX_YAML_BYTES, Record, checked, from_json, from_yaml, to_json
from echo_storage.state.cipher import Key

KEY_VARIABLE = "ECHO_AGENT_CREDENTIAL_KEY"
_VERSION = 1


class CredentialStore:
    """Secrets by name, encrypted in the home's `credentials.yaml`.

    Args:
        layout: The home that the credentials are in.
        key: A key as `Fernet.generate_key()` gives. By default it is that in `ECHO_AGENT_CREDENTIAL_KEY` or, without
            that, the one in `credentials.key`, which the first `set` makes.

    Raises:
        ConfigError: The key is not 32 bytes in URL-safe base64.
    """

    def __init__(self, layout: Layout, *, key: str | bytes | None = None) -> None:
        self._home = home_volume(layout, layout.home, "")
        if key is None:
            key = os.environ.get(KEY_VARIABLE) or None
        self._host_key = None if key is None else Key(key)

    def get(self, name: str, default: str | None = None) -> str | None:
        """Decrypt one credential.

        Args:
            name: The name that it was set under.
            default: What to return if there is no such credential.

        Returns:
            The secret, or `default`.

        Raises:
            InvalidArgumentError: `name` is empty or not text.
            AccessDeniedError: The credentials are encrypted under another key.
            CorruptError: The credential, its file or the key file is damaged, or a later release wrote the file.
        """
        require_text("The name", name)
        if self._home.stat(CREDENTIALS_FILE) is None:
            return default
        with self._locked() as (record, key):
            if name not in record["credentials"]:
                return default
            return key.decrypt(name, record["credentials"][name])

    def set(self, name: str, value: str) -> None:
        """Encrypt and store a credential, in place of any of that name.

        Args:
            name: Any text that is not empty. It is stored unencrypted.
            value: The secret.

        Raises:
            InvalidArgumentError: `name` is empty or not text, or `value` is not text.
            LimitError: All the credentials together would pass 1 MB.
            AccessDeniedError: The credentials are encrypted under another key.
            CorruptError: Their file or the key file is damaged, or a later release wrote it.
        """
        require_text("The name", name)
        if not isinstance(value, str):  # Not `require_text`, whose message would show it.
            raise InvalidArgumentError(f"A credential must be text, not {type(value).__name__}.")
        _check_size(len(name) + len(value))
        with self._locked() as (record, key):
            record["credentials"][name] = key.encrypt(name, value)
            self._save(record)

    def delete(self, name: str) -> bool:
        """Delete one credential.

        Args:
            name: The name that it was set under.

        Returns:
            Whether there was such a credential.

        Raises:
            InvalidArgumentError: `name` is empty or not text.
            AccessDeniedError: The credentials are encrypted under another key.
            CorruptError: Their file or the key file is damaged, or a later release wrote it.
        """
        require_text("The name", name)
        if name not in self.names():
            return False
        with self._locked() as (record, _):
            found = record["credentials"].pop(name, None) is not None
            self._save(record)
        return found

    def names(self) -> Sequence[str]:
        """List the credentials. Names are not secret, so this needs no key.

        Returns:
            Their names, sorted.

        Raises:
            CorruptError: Their file is damaged, or a later release wrote it.
        """
        record = self._load()
        return sorted(record["credentials"]) if record else []

    def rotate(self, new_key: str | bytes | None = None) -> None:
        """Encrypt everything under a new key, which this object uses from then on. A crash loses nothing.

        Args:
            new_key: The new key. If you hold the key yourself, this is required, and you should have saved it first.
                With a key file it is stored there, and by default is a random one.

        Raises:
            ConfigError: `new_key` is malformed, or is required and missing.
            AccessDeniedError: The credentials are encrypted under another key than this store's.
            CorruptError: A credential, their file or the key file is damaged, or a later release wrote the file.
        """
        if self._host_key and new_key is None:
            raise ConfigError("This store's key is yours to keep. Save a new one, then give it to rotate.")
        new = Key.generate() if new_key is None else Key(new_key)
        with self._locked() as (record, old):
            record["key_id"] = new.id
            record["credentials"] = {
                name: new.encrypt(name, old.decrypt(name, encrypted))
                for name, encrypted in record["credentials"].items()
            }
            if self._host_key:
                self._save(record)
                self._host_key = new
            else:
                # At every moment, the key file holds the key that the credentials are under.
                self._save_keys([new, old])
                self._save(record)
                self._save_keys([new])

    @contextlib.contextmanager
    def _locked(self) -> Iterator[tuple[Record, Key]]:
        """Under the lock, the record and the key that it is encrypted under. If there is none, an empty record."""
        with self._home.lock(CREDENTIALS_LOCK):
            record = self._load()
            keys = [self._host_key] if self._host_key else self._load_keys()
            if record is None:
                if not keys:
                    keys = [Key.generate()]
                    self._save_keys(keys)
                record = {"version": _VERSION, "key_id": keys[0].id, "credentials": {}}
            yield record, _key_with_id(keys, record["key_id"])

    def _load(self) -> Record | None:
        try:
            data = self._home.read(CREDENTIALS_FILE, size=MAX_YAML_BYTES + 1)
        except NotFoundError:
            return None
        fields = {"key_id": str, "credentials": dict | None}
        record = checked(from_yaml(data, CREDENTIALS_FILE), CREDENTIALS_FILE, _VERSION, fields)
        if record["credentials"] is None:  # A person deleted the last line below it.
            record["credentials"] = {}
        if not all(isinstance(name, str) for name in record["credentials"]):
            raise CorruptError(f"{CREDENTIALS_FILE} is damaged: a name is not text. Repair it or move it away.")
        return record

    def _save(self, record: Record) -> None:
        import yaml

        data = yaml.safe_dump(record, sort_keys=False).encode()
        _check_size(len(data))
        self._home.put(CREDENTIALS_FILE, data, mode=0o600)

    def _load_keys(self) -> list[Key]:
        """The key file has one key, or two if a rotation was cut short."""
        try:
            data = self._home.read(CREDENTIALS_KEY_FILE)
        except NotFoundError:
            return []
        record = checked(from_json(data, CREDENTIALS_KEY_FILE), CREDENTIALS_KEY_FILE, _VERSION, {"keys": list})
        try:
            return [Key(text) for text in record["keys"]]
        except ConfigError:
            raise CorruptError(f"{CREDENTIALS_KEY_FILE} is damaged. Restore it from a backup.") from None

    def _save_keys(self, keys: list[Key]) -> None:
        record = {"version": _VERSION, "keys": [key.text for key in keys]}
        self._home.put(CREDENTIALS_KEY_FILE, to_json(record, "The keys"), mode=0o600)


def _key_with_id(keys: list[Key], key_id: str) -> Key:
    for key in keys:
        if key.id == key_id:
            return key
    raise AccessDeniedError(
        f"{CREDENTIALS_FILE} is encrypted under another key. "
        f"Give it as key=, in {KEY_VARIABLE} or in {CREDENTIALS_KEY_FILE}."
    )


def _check_size(size: int) -> None:
    if size > MAX_YAML_BYTES:
        raise LimitError(f"{CREDENTIALS_FILE} would pass 1 MB, the limit for all credentials together.")
