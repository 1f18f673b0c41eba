"""What changed since an earlier walk. Every answer to that question comes from a `Baseline`.

A folder's rows (each entry's name, mode, size, times and inode) are compared with those of last time. Rows stay
plain tuples here, and are compared in their marshalled form: most of a checkpoint's time goes into them.
"""

import marshal
import stat
import time
from collections.abc import Collection, Iterable, Mapping
from typing import Final, NamedTuple, TypeVar

from echo_storage.text.ignore import IGNORE_FILE, MAX_IGNORE_BYTES, Entries
from echo_storage.volume import LocalVolume
from echo_storage.volume.folder import Folder, NamedRow, Row, is_settled
from echo_storage.volume.nodes import LocalNode
from echo_storage.walking.git import GIT_ENTRY
from echo_storage.walking.quiet import QuietFolders
from echo_storage.walking.reading import read_or_empty
from echo_storage.walking.rules import FolderRules

_Value = TypeVar("_Value")

_NAME: Final = 0  # Where a row has its name.
_MARSHAL_VERSION = 2  # Later ones share equal objects, so that equal rows may give different bytes.


class Status(NamedRow):
    """A row with its fields named, and its kind."""

    __slots__ = ()

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)


class FolderStamp(NamedTuple):
    """What a walk saw in one folder. It holds only what `marshal` can store."""

    rows: bytes  # Only those that are sure to change if their entry does.
    is_complete: bool  # No row had to be left out.
    rules: str  # A fingerprint of the patterns in force, and of the caller's settings.
    ignore_file: bytes
    has_git_entry: bool
    matched: Entries  # Those that a pattern matches.
    ignored: set[str]  # Those of them that git does not track.


class Listing:
    """An open folder, compared with how it was. Its files can be read until the walk leaves it.

    Attributes:
        prefix: What comes before a name in the keys of its entries.
        rules: The rules in force in it.
        ignored: The names that those leave out.
        stamp: How it is now.
        has_same_rules: Its patterns and the caller's settings are as they were.
        is_unchanged: So are all its entries, and which of them are ignored. This says nothing of deeper ones.
    """

    def __init__(
        self,
        volume: LocalVolume,
        folder: Folder,
        key: str,
        rows: list[Row],
        inherited: FolderRules,
        before: FolderStamp | None,
        settings: str,
    ) -> None:
        self._volume = volume
        self._folder = folder
        self._before = before
        self._unchanged: set[str] | None = None
        self.key = key
        self.prefix = key + "/" if key else ""
        self.rows = rows

        self._packed = marshal.dumps(self.rows, _MARSHAL_VERSION)
        same = before if before and before.is_complete and before.rows == self._packed else None
        if same:
            ignore_file = same.ignore_file
            has_git_entry = same.has_git_entry
        else:
            names = {row[_NAME] for row in self.rows}
            ignore_file = self._read_ignore_file() if IGNORE_FILE in names else b""
            has_git_entry = GIT_ENTRY in names
        self.rules = inherited.with_own_files(ignore_file, may_be_repository=has_git_entry)
        fingerprint = settings + self.rules.fingerprint
        self.has_same_rules = before is not None and before.rules == fingerprint

        matched = same.matched if same and self.has_same_rules else self._match()
        # git may begin or cease to track a file while nothing in its folder changes, so this is asked every time.
        self.ignored = self.rules.untracked(matched) if matched else set()
        self.stamp = FolderStamp(self._packed, True, fingerprint, ignore_file, has_git_entry, matched, self.ignored)
        self.is_unchanged = self.stamp == before

    def unchanged_names(self) -> set[str]:
        """The entries whose rows are as they were."""
        if self._unchanged is None:
            self._unchanged = {row[_NAME] for row in self._unchanged_rows()}
        return self._unchanged

    def names_ending(self, endings: tuple[str, ...]) -> set[str]:
        """For endings in ASCII. Most folders have none, which one search of the marshalled rows shows."""
        if not any(ending.encode() in self._packed for ending in endings):
            return set()
        return {row[_NAME] for row in self.rows if row[_NAME].endswith(endings)}

    def entries(self, *, but: Collection[str] = ()) -> list[Status]:
        """The entries, sorted by name."""
        return sorted(Status(*row) for row in self.rows if row[_NAME] not in but)

    def has_file(self, name: str) -> bool:
        """Whether a regular file has this name."""
        row = self._folder.row(name)
        return row is not None and Status(*row).is_file

    def file(self, name: str) -> LocalNode:
        return LocalNode(self._volume, self._folder, self.prefix + name, name, "file")

    def _unchanged_rows(self) -> Collection[Row]:
        if self._before is None:
            return ()
        if self._before.rows == self._packed:
            return self.rows
        return set(marshal.loads(self._before.rows)).intersection(self.rows)

    def _read_ignore_file(self) -> bytes:
        return read_or_empty(lambda: self.file(IGNORE_FILE).read(size=MAX_IGNORE_BYTES))

    def _match(self) -> Entries:
        if not self.rules.can_match:
            return {}
        matched = {}
        known: Collection[str] = ()
        if self._before and self.has_same_rules:
            known = self.unchanged_names()
            matched = {name: is_dir for name, is_dir in self._before.matched.items() if name in known}
        return matched | self.rules.matching({entry.name: entry.is_folder for entry in self.entries(but=known)})


class Baseline:
    """The stamps of an earlier walk, and those of this one as it goes. The caller keeps them in between.

    `settings` stands for all else by which the caller judges an entry. When it differs, no folder is unchanged.
    With `quiet`, the walk passes over the folders that a watcher vouches for.
    """

    def __init__(
        self, before: Mapping[str, FolderStamp], settings: str = "", *, quiet: QuietFolders | None = None
    ) -> None:
        self._before = before
        self._settings = settings
        self._quiet = quiet
        self._started_ns = time.time_ns()
        self._stamps: dict[str, FolderStamp] = {}
        self._restless: set[str] = set()

    @property
    def passed_over(self) -> Collection[str]:
        """The keys of the folders that the visitor was not shown, because all in them is as it was."""
        return self._quiet.passed_over if self._quiet else ()

    def completed(self, found: dict[str, _Value], before: Mapping[str, _Value]) -> dict[str, _Value]:
        """After the walk: what it found for each folder, and what the last had for those that were passed over."""
        return self._quiet.completed(found, before) if self._quiet else found

    def stamps(self) -> dict[str, FolderStamp]:
        return self.completed(self._stamps, self._before)

    def arrive(self, folder: Folder, key: str, inherited: FolderRules) -> None:
        if self._quiet:
            self._quiet.enter(folder, key, inherited)

    def pass_over(self, key: str, inherited: FolderRules) -> bool:
        return self._quiet is not None and self._quiet.pass_over(key, inherited)

    def compare(self, volume: LocalVolume, folder: Folder, key: str, inherited: FolderRules) -> Listing:
        rows = self._quiet.rows(folder, key) if self._quiet else folder.rows()
        return Listing(volume, folder, key, rows, inherited, self._before.get(key), self._settings)

    def depart(self, listing: Listing, subfolders: Iterable[str]) -> None:
        if self._quiet:
            self._quiet.leave(listing.key, listing.stamp.rows, subfolders, look_again=listing.key in self._restless)

    def remember(self, listing: Listing, *, look_again: Collection[str] = ()) -> None:
        """Note a folder for the next walk, to which the entries in `look_again` count as changed in any case."""
        self._stamps[listing.key] = listing.stamp
        if look_again:
            self._restless.add(listing.key)
        if listing.is_unchanged and not look_again:
            return
        doubtful = set(look_again)
        for entry in listing.entries(but=listing.unchanged_names()):
            # A file that is too new may change again without a trace. A subfolder is listed in any case.
            if not entry.is_folder and not is_settled(entry, self._started_ns):
                doubtful.add(entry.name)
        if doubtful:
            trusted = marshal.dumps([row for row in listing.rows if row[_NAME] not in doubtful], _MARSHAL_VERSION)
            self._stamps[listing.key] = listing.stamp._replace(rows=trusted, is_complete=False)
