"""Ranked search: files cut into passages, an index of them on this host, and the best for a question."""
