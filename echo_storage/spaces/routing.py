"""From a virtual path to a space and a key in it."""

import unicodedata
from collections.abc import Callable, Sequence
from typing import TypeVar

from echo_storage.errors import AccessDeniedError, ConfigError, InvalidPathError, IsAFolderError, NotFoundError, quoted
from echo_storage.layout import Layout
from echo_storage.spaces.kinds import AgentSpace, Declared, PersonalSpace, check_id
from echo_storage.spaces.paths import VirtualPath, check_size, fold, split_path
from echo_storage.spaces.space import Space, is_per_user
from echo_storage.spaces.transfer import UPLOADS
from echo_storage.volume import join

_Read = TypeVar("_Read")


class Routes:
    def __init__(self, layout: Layout, declared: Sequence[Declared], agent: str, user: str | None) -> None:
        _check(declared, agent, user)
        self.spaces = [Space(layout, each, agent, user) for each in declared]
        self._named = {fold(space.name): space for space in self.spaces}
        self.default = next((space for space in self.spaces if isinstance(space.declared, AgentSpace)), None)
        self.personal = next((space for space in self.spaces if isinstance(space.declared, PersonalSpace)), None)
        self._host_paths = [
            (parts, space) for space in self.spaces if space.mount for parts in space.mount.host_paths if parts
        ]

    def find(self, path: VirtualPath) -> tuple[Space, str] | None:
        """The space and key of a path, or None for `/`."""
        if not (parts := split_path(path)):
            return None
        if space := self._named_space(path, parts):
            parts = parts[1:]
        elif (space := self.default) is None:
            raise InvalidPathError(f"{quoted(path)} is in no space. {self._choices()}")
        check_size(space.files.show(key := "/".join(parts)))
        return space, key if key.isascii() else _as_stored(space, parts)

    def check_start(self, path: str) -> None:
        """Refuse a pattern that starts with a host path, or with a personal space that is not here."""
        if parts := split_path(path):
            self._named_space(path, parts)

    def _named_space(self, path: VirtualPath, parts: list[str]) -> Space | None:
        space = self._named.get(fold(parts[0]))
        for host, mounted in self._host_paths:
            absolute = str(path).lstrip().startswith(("/", "\\")) or parts[0].endswith(":")
            # A folder mounted from /workspace as Workspace has the same path in both worlds.
            if absolute and parts[: len(host)] == host and not (space is mounted and len(host) == 1):
                hint = mounted.files.show(join(*parts[len(host) :]))
                raise InvalidPathError(f"That is a path on the host. Use {hint} instead.")
        if space is None and fold(parts[0]) == "user":
            hint = (
                f"The user's files are in /{self.personal.name}."
                if self.personal
                else "This chat has no personal space."
            )
            raise AccessDeniedError(f"There is no /User here. {hint}")
        return space

    def place(self, path: VirtualPath) -> tuple[Space, str]:
        """The same, for a call that cannot work on `/`."""
        if found := self.find(path):
            return found
        raise IsAFolderError(f"/ only lists the spaces. {self._choices()}")

    def readable(self, path: VirtualPath) -> tuple[Space, str]:
        space, key = self.place(path)
        space.check_readable(key)
        return space, key

    def read(self, path: VirtualPath, read: Callable[[Space, str], _Read]) -> _Read:
        """Read what is at a path or, failing that, at the only one that differs from it in spaces or Unicode form."""
        space, key = self.readable(path)
        try:
            return read(space, key)
        except NotFoundError:
            if len((near := space.near(key)).matches) != 1:
                raise near.error(self._uploaded(key)) from None
        return read(space, near.matches[0])

    def _uploaded(self, key: str) -> str | None:
        """Models often give an upload's bare name."""
        if self.personal and "/" not in key:
            for found in self.personal.near(f"{UPLOADS}/{key}").matches:
                return self.personal.files.show(found)
        return None

    def _choices(self) -> str:
        names = ", ".join(f"/{space.name}/" for space in self.spaces)
        return f"Start the path with one of: {names}" if names else "This chat has no spaces."


def _as_stored(space: Space, parts: list[str]) -> str:
    """A key in the Unicode form in which it is stored: macOS composes accents differently from keyboards."""
    key = ""
    for part in parts:
        forms = dict.fromkeys([part, unicodedata.normalize("NFC", part), unicodedata.normalize("NFD", part)])
        if len(forms) > 1:
            part = next(
                (form for form in forms if len(form.encode()) < 256 and space.files.stat(join(key, form))), part
            )
        key = join(key, part)
    return key


def _check(declared: Sequence[Declared], agent: str, user: str | None) -> None:
    check_id("agent", agent)
    if user is not None:
        check_id("user", user)
    if not all(isinstance(each, Declared) for each in declared):
        raise ConfigError("spaces must be a list of AgentSpace, PersonalSpace and OrgSpace.")
    if len({fold(each.name) for each in declared}) < len(declared):
        raise ConfigError("Two spaces have the same name, ignoring case. Rename one.")
    for kind in (AgentSpace, PersonalSpace):
        if sum(isinstance(each, kind) for each in declared) > 1:
            raise ConfigError(f"A router takes at most one {kind.__name__}.")
    for each in declared:
        if is_per_user(each) and user is None:
            raise ConfigError(f"The space {each.name} belongs to one user. Give the router a user.")
