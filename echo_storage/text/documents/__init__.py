"""Documents as text. The converter's process imports this too, so it loads nothing but the list of formats."""

from echo_storage.text.documents.formats import Refusal, format_of

__all__ = ["Refusal", "format_of"]
