"""Settings: what they are, and how their layers merge."""

from echo_storage.config.layers import Layer, load_config
from echo_storage.config.secrets import plaintext_secrets
from echo_storage.config.settings import Config

__all__ = ["Config", "Layer", "load_config", "plaintext_secrets"]
