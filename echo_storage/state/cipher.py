"""The encryption of one credential."""

import base64
import hashlib
import hmac
import os
from typing import Self

from echo_storage.errors import ConfigError, CorruptError, quoted

_KEY_BYTES = 32
_NONCE_BYTES = 12


class Key:
    """A key in Fernet's format. Fernet cannot bind a value to its name, so the cipher is AES-256-GCM.

    Attributes:
        text: The key as it is saved.
        id: What tells it from other keys, and gives nothing of it away.
    """

    def __init__(self, text: str | bytes) -> None:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        try:
            secret = base64.b64decode(text.strip(), b"-_", validate=True)
        except (ValueError, TypeError, AttributeError):
            secret = b""
        if len(secret) != _KEY_BYTES:
            raise ConfigError("A credential key must be 32 bytes in URL-safe base64, as Fernet.generate_key() gives.")
        self.text = base64.urlsafe_b64encode(secret).decode()
        self.id = hmac.digest(secret, b"echo_storage key id", hashlib.sha256).hex()[:16]
        self._cipher = AESGCM(hmac.digest(secret, b"echo_storage credentials", hashlib.sha256))

    @classmethod
    def generate(cls) -> Self:
        return cls(base64.urlsafe_b64encode(os.urandom(_KEY_BYTES)))

    def encrypt(self, name: str, value: str) -> str:
        """The nonce and the ciphertext, in base64. They decrypt only under the same name."""
        nonce = os.urandom(_NONCE_BYTES)
        ciphertext = self._cipher.encrypt(nonce, _encode(value), _encode(name))
        return base64.b64encode(nonce + ciphertext).decode()

    def decrypt(self, name: str, encrypted: str) -> str:
        from cryptography.exceptions import InvalidTag

        try:
            data = base64.b64decode(encrypted)
            nonce = data[:_NONCE_BYTES]
            ciphertext = data[_NONCE_BYTES:]
            return self._cipher.decrypt(nonce, ciphertext, _encode(name)).decode(errors="surrogatepass")
        except (InvalidTag, ValueError, TypeError):
            raise CorruptError(f"The credential {quoted(name)} is damaged, or is another's. Set it again.") from None


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
