"""Sheets as people keep them, turned into clean tables, and SQL over those.

`job` runs in the converter's process. Its caller needs only `protocol` and `bundle`, which import nothing heavy.
"""
