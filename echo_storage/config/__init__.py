"""Settings: what they are, and how their layers merge."""

from echo_storage.config.layers import load_config, plaintext_secrets
from echo_storage.config.settings import Config

__all__ = ["Config", "load_config", "plaintext_secrets"]
