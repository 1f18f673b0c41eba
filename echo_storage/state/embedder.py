"""The embedder, which the small stores share with the spaces."""

from echo_storage.text.embedder import Embed, Embedder

__all__ = ["Embed", "Embedder"]
