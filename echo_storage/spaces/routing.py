"""From a virtual path to a space and a key in it."""

import unicodedata
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from echo_storage.errors import AccessDeniedError, InvalidPathError, IsAFolderError, NotFoundError, quoted
from echo_storage.spaces.kinds import AgentSpace, PersonalSpace
from echo_storage.spaces.paths import VirtualPath, check_size, fold, split_path
from echo_storage.spaces.space import Space
from echo_storage.spaces.uploads import UPLOADS
from echo_storage.text.clipping import size_of
from echo_storage.text.file_names import MAX_NAME_BYTES
from echo_storage.volume import join
from echo_storage.volume.real_names import fold_case

_Read = TypeVar("_Read")


class Place(NamedTuple):
    space: Space
    key: str

    @property
    def path(self) -> str:
        return self.space.files.show(self.key)


class Routes:
    def __init__(self, spaces: Sequence[Space]) -> None:
        self.spaces = spaces
        self.default = next((space for space in spaces if isinstance(space.declared, AgentSpace)), None)
        self.personal = next((space for space in spaces if isinstance(space.declared, PersonalSpace)), None)
        self._named = {fold(space.name): space for space in spaces}

    def find(self, path: VirtualPath, *, as_typed: bool = False) -> Place | None:
        """The space and key of a path, or None for `/`. Whatever exists has the key that a listing would show.

        With `as_typed`, the key keeps the caller's spelling. No rule may be applied to that.
        """
        parts = split_path(path)
        if not parts:
            return None
        if space := self._named_space(path, parts):
            parts = parts[1:]
        elif self.default:
            space = self.default
        else:
            raise InvalidPathError(f"{quoted(path)} is in no space. {self._choices()}")
        key = "/".join(parts)
        check_size(space.files.show(key))
        return Place(space, key if as_typed else as_stored(space, key))

    def place(self, path: VirtualPath) -> Place:
        """The same, for a call that cannot work on `/`."""
        if found := self.find(path):
            return found
        raise IsAFolderError(f"/ only lists the spaces. {self._choices()}")

    def readable(self, path: VirtualPath) -> Place:
        place = self.place(path)
        place.space.check_readable(place.key)
        return place

    def read(self, path: VirtualPath, read: Callable[[Space, str], _Read]) -> tuple[Place, _Read]:
        """Read what is at a path or, failing that, at the only one that differs from it in spaces or Unicode form."""
        space, key = place = self.readable(path)
        try:
            return place, read(space, key)
        except NotFoundError:
            similar = space.similar_names(key)
            if len(similar.matches) != 1:
                raise similar.error(self._uploaded(key)) from None
        [key] = similar.matches
        return Place(space, key), read(space, key)

    def check_start(self, path: str) -> None:
        """Refuse a pattern that starts with a host path, or with a personal space that is not here."""
        if parts := split_path(path):
            self._named_space(path, parts)

    def _named_space(self, path: VirtualPath, parts: list[str]) -> Space | None:
        first = fold(parts[0])
        named = self._named.get(first)
        for space in self.spaces:
            if space.mount:
                _refuse_host_path(space, space.mount.host_paths, path, parts, is_named=space is named)
        if named is None and first == "user":
            if self.personal:
                raise AccessDeniedError(f"There is no /User here. The user's files are in /{self.personal.name}.")
            raise AccessDeniedError("There is no /User here. This chat has no personal space.")
        return named

    def _uploaded(self, key: str) -> str | None:
        """Models often give an upload's bare name."""
        if self.personal is None or "/" in key:
            return None
        matches = self.personal.similar_names(f"{UPLOADS}/{key}").matches
        return self.personal.files.show(matches[0]) if matches else None

    def _choices(self) -> str:
        names = ", ".join(f"/{space.name}/" for space in self.spaces)
        return f"Start the path with one of: {names}" if names else "This chat has no spaces."


def _refuse_host_path(
    space: Space, host_paths: Sequence[Sequence[str]], path: VirtualPath, parts: list[str], *, is_named: bool
) -> None:
    """A model may copy a mounted folder's real path from a shell's output."""
    is_absolute = str(path).lstrip().startswith(("/", "\\")) or parts[0].endswith(":")
    if not is_absolute:
        return
    for host_path in host_paths:
        # A folder mounted from /workspace as Workspace has the same path in both worlds.
        same_in_both = is_named and len(host_path) == 1
        if host_path and not same_in_both and _is_spelling_of(space, parts[: len(host_path)], host_path):
            virtual = space.files.show(join(*parts[len(host_path) :]))
            raise InvalidPathError(f"That is a path on the host. Use {virtual} instead.")


def _is_spelling_of(space: Space, parts: list[str], host_path: Sequence[str]) -> bool:
    if len(parts) != len(host_path):
        return False
    if space.files.ignores_case():
        return fold_case("/".join(parts)) == fold_case("/".join(host_path))
    return parts == list(host_path)


def as_stored(space: Space, key: str) -> str:
    """A key as its folders list it, and so in its stored Unicode form: macOS composes accents unlike keyboards."""
    key = space.files.real_key(key)
    if key.isascii():
        return key
    stored = ""
    for name in key.split("/"):
        stored = _stored_form(space, stored, name)
    return key if stored == key else space.files.real_key(stored)


def _stored_form(space: Space, folder: str, name: str) -> str:
    forms = dict.fromkeys([name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)])
    if len(forms) > 1:
        for form in forms:
            if size_of(form) <= MAX_NAME_BYTES and space.files.stat(join(folder, form)):
                return join(folder, form)
    return join(folder, name)
