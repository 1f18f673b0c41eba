"""Backing up a home, and its bucket, while they are in use.

A run builds a whole new home inside the backup's folder, from hard links to the backup before and copies of what has
changed. Only then does it take the old one's place. `docs/backup.md` gives the order in which the stores are read.

run                       The public call.
destination, exchange     The backup's folder: whose it is, and putting the new home in place.
mirror, ledger            The new home while it is built, and what is known of each copied file.
home, settings            The stores that are always on the local disk, and the backup's own config file.
spaces, artifacts         The stores whose files point at each other, and that no lock holds still.
"""

from echo_storage.backups.run import backup

__all__ = ["backup"]
