"""The one walk that searches and checkpoints share: its way through folders, what it ignores, and what changed."""

from echo_storage.walking.changes import Baseline, FolderStamp, Listing, Status
from echo_storage.walking.quiet import QuietFolders, Seen
from echo_storage.walking.reading import raise_if_shortage
from echo_storage.walking.rules import FolderRules
from echo_storage.walking.walk import Visitor, walk_changes, walk_files
from echo_storage.walking.watching import Watcher, watcher_of

__all__ = [
    "Baseline",
    "FolderRules",
    "FolderStamp",
    "Listing",
    "QuietFolders",
    "Seen",
    "Status",
    "Visitor",
    "Watcher",
    "raise_if_shortage",
    "walk_changes",
    "walk_files",
    "watcher_of",
]
