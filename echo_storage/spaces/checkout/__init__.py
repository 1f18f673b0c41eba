"""Handing a space's files to other programs as real folders, and bringing back what they changed."""
