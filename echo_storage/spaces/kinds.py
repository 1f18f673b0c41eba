"""The three kinds of space, as a host declares them."""

import os
from collections.abc import Sequence
from typing import Any

import attrs

from echo_storage.errors import ConfigError, InvalidPathError, quoted
from echo_storage.spaces.paths import fold, split_path

Directory = str | os.PathLike[str] | None


def _check_name(space: object, field: "attrs.Attribute[str]", name: str) -> None:
    try:
        if split_path(name) == [name] and name == name.strip():
            return
    except InvalidPathError:
        pass
    raise ConfigError(f"A space's name must be one plain folder name, such as 'Workspace', not {quoted(name)}.")


def _check_id(what: str, value: object) -> None:
    if not isinstance(value, str) or not value:
        raise ConfigError(f"{what} must be non-empty text, not {quoted(value)}.")


def _key() -> Any:
    """A field that is the space's name unless it is given."""
    return attrs.field(
        default=attrs.Factory(lambda space: space.name, takes_self=True),
        converter=attrs.Converter(lambda key, space: space.name if key is None else key, takes_self=True),  # type: ignore[call-overload]
        validator=lambda space, field, key: _check_id("A space's key", key),
        kw_only=True,
    )


def _limit() -> Any:
    def check(space: object, field: "attrs.Attribute[Any]", value: object) -> None:
        is_positive = isinstance(value, int | float) and not isinstance(value, bool) and value > 0
        if value is not None and not is_positive:
            raise ConfigError(f"{field.name} must be a number above zero, or None, not {quoted(value)}.")

    return attrs.field(default=None, validator=check, kw_only=True)


@attrs.frozen
class AgentSpace:
    """An agent's working files. A path that names no space is in this one, and a router has at most one.

    Args:
        name: The folder that the model sees, matched ignoring case.
        key: What the files are stored under; by default, the name. The space can be renamed while this stays.
        per_user: Keep files apart for each user. By default, all users of the agent share them.
        directory: An existing folder of the host to mount, in place of storage in the home or the bucket.
        quota_mb: The most that each owner's live files may take.
        retention_days: A sweeper that is told of this space deletes files that were not written for so long.
            It never applies to a mounted folder.

    Raises:
        ConfigError: An argument cannot work, or `per_user` is given with `directory`.
    """

    name: str = attrs.field(default="Workspace", validator=_check_name)
    key: str = _key()
    per_user: bool = attrs.field(default=False, kw_only=True)
    directory: Directory = attrs.field(default=None, kw_only=True)
    quota_mb: float | None = _limit()
    retention_days: float | None = _limit()

    def __attrs_post_init__(self) -> None:
        if self.per_user and self.directory is not None:
            raise ConfigError("A mounted folder is the same for every user. Drop per_user or directory.")


@attrs.frozen
class PersonalSpace:
    """One user's private files, which all of their agents share. Uploads land here. A router has at most one.

    Args:
        name: The folder that the model sees, matched ignoring case.
        key: What the files are stored under; by default, the name.
        quota_mb: The most that each user's live files may take.
        retention_days: A sweeper that is told of this space deletes files that were not written for so long.

    Raises:
        ConfigError: An argument cannot work.
    """

    name: str = attrs.field(default="User", validator=_check_name)
    key: str = _key()
    quota_mb: float | None = _limit()
    retention_days: float | None = _limit()


@attrs.frozen
class OrgSpace:
    """Files that every user and agent shares. A router may have any number of these.

    Args:
        name: The folder that the model sees, matched ignoring case.
        key: What the files are stored under; by default, the name. Two customers can each have an `OrgDocs`.
        writable: Allow changes. By default, the space is read-only.
        directory: An existing folder of the host to mount, in place of storage in the home or the bucket.
        quota_mb: The most that the live files may take.

    Raises:
        ConfigError: An argument cannot work.
    """

    name: str = attrs.field(validator=_check_name)
    key: str = _key()
    writable: bool = attrs.field(default=False, kw_only=True)
    directory: Directory = attrs.field(default=None, kw_only=True)
    quota_mb: float | None = _limit()


Declared = AgentSpace | PersonalSpace | OrgSpace


def is_per_user(declared: Declared) -> bool:
    return isinstance(declared, PersonalSpace) or (isinstance(declared, AgentSpace) and declared.per_user)


def is_writable(declared: Declared) -> bool:
    return not isinstance(declared, OrgSpace) or declared.writable


def directory_of(declared: Declared) -> Directory:
    return None if isinstance(declared, PersonalSpace) else declared.directory


def check_together(declared: Sequence[Declared], agent: str, user: str | None) -> None:
    """Refuse spaces that cannot be in one router."""
    _check_id("agent", agent)
    if user is not None:
        _check_id("user", user)
    if not all(isinstance(space, Declared) for space in declared):
        raise ConfigError("spaces must be a list of AgentSpace, PersonalSpace and OrgSpace.")
    if len({fold(space.name) for space in declared}) < len(declared):
        raise ConfigError("Two spaces have the same name, ignoring case. Rename one.")
    for kind in (AgentSpace, PersonalSpace):
        if sum(isinstance(space, kind) for space in declared) > 1:
            raise ConfigError(f"A router takes at most one {kind.__name__}.")
    for space in declared:
        if is_per_user(space) and user is None:
            raise ConfigError(f"The space {space.name} belongs to one user. Give the router a user.")
