"""Bytes as text: decoding, paging, searching and editing. Nothing here touches storage."""
