"""The files that one search looks at in one space."""

from collections.abc import Callable

from echo_storage.spaces.finding import Start, is_folder
from echo_storage.spaces.history import History
from echo_storage.spaces.indexing.inventory import Inventory, Version, inventory_of, version_of
from echo_storage.spaces.keys import is_within
from echo_storage.text import globs

EVERY_FILE = globs.parse_glob("**")


class Scope:
    """What is there at the moment when it is made. The rules are grep's."""

    def __init__(self, start: Start) -> None:
        self.start = start
        self.space = start.space
        self._is_folder = is_folder(start)
        self._top = start.key if self._is_folder else start.key.rpartition("/")[0]
        self.inventory = inventory_of(self.space, self._top) if self._is_folder else self._one_file()

    @property
    def is_live(self) -> bool:
        """False in a draft, where a file that is not seen may still be there for others."""
        return isinstance(self.space.history, History)

    @property
    def is_whole_space(self) -> bool:
        return self.is_live and not self.start.key and self.start.positions >= EVERY_FILE

    def versions(self) -> dict[str, Version | None]:
        """The files that match the glob, by key."""
        found = {}
        for folder, files in self.inventory.folders.items():
            matches = self._name_test(folder)
            prefix = f"{folder}/" if folder else ""
            found.update({prefix + name: version for name, version in files.items() if matches(name)})
        return found

    def has_lost(self, key: str) -> bool:
        """Whether a file is known to be gone from the space, or to be ignored now."""
        folder, _, name = key.rpartition("/")
        return name not in self.inventory.folders.get(folder, ()) and self.is_live and is_within(key, self.start.key)

    def _name_test(self, folder: str) -> Callable[[str], object]:
        positions = self.start.positions
        for name in filter(None, folder.removeprefix(self._top).split("/")):
            positions = globs.enter(positions, name)
        return globs.file_test(positions)

    def _one_file(self) -> Inventory:
        """A file that is named is searched in spite of ignore rules."""
        key = self.start.key
        nodes = self.space.files.walk(self._top, select=lambda _, nodes: [node for node in nodes if node.key == key])
        return Inventory({self._top: {node.name: version_of(node) for node in nodes}}, is_complete=True)
