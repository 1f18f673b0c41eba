"""Workbooks, Word and PowerPoint files and PDFs, as text."""

from echo_storage.text.documents.converting import convert
from echo_storage.text.documents.formats import Refusal, format_of

__all__ = ["Refusal", "convert", "format_of"]
