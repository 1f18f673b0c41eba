"""The three kinds of space, as a host declares them."""

import os
from typing import Any

import attrs

from echo_storage.errors import ConfigError, InvalidPathError, quoted
from echo_storage.spaces.paths import split_path

Directory = str | os.PathLike[str] | None


def _check_name(space: object, field: "attrs.Attribute[str]", name: str) -> None:
    try:
        if split_path(name) == [name] and name == name.strip():
            return
    except InvalidPathError:
        pass
    raise ConfigError(f"A space's name must be one plain folder name, such as 'Workspace', not {quoted(name)}.")


def check_id(what: str, value: object) -> None:
    if not isinstance(value, str) or not value:
        raise ConfigError(f"{what} must be non-empty text, not {quoted(value)}.")


def _key() -> Any:
    return attrs.field(
        default=attrs.Factory(lambda space: space.name, takes_self=True),
        converter=attrs.Converter(lambda key, space: space.name if key is None else key, takes_self=True),  # type: ignore[call-overload]
        validator=lambda space, field, key: check_id("A space's key", key),
        kw_only=True,
    )


def _limit() -> Any:
    def check(space: object, field: "attrs.Attribute[Any]", value: object) -> None:
        if value is not None and (isinstance(value, bool) or not isinstance(value, int | float) or not value > 0):
            raise ConfigError(f"{field.name} must be a number above zero, or None, not {quoted(value)}.")

    return attrs.field(default=None, validator=check, kw_only=True)


@attrs.frozen
class AgentSpace:
    """Files that all users of one agent share or, with `per_user`, that it keeps for each user."""

    name: str = attrs.field(default="Workspace", validator=_check_name)
    key: str = _key()
    per_user: bool = attrs.field(default=False, kw_only=True)
    directory: Directory = attrs.field(default=None, kw_only=True)
    quota_mb: float | None = _limit()
    retention_days: float | None = _limit()  # Never applied to a mounted folder.

    def __attrs_post_init__(self) -> None:
        if self.per_user and self.directory is not None:
            raise ConfigError("A mounted folder is the same for every user. Drop per_user or directory.")


@attrs.frozen
class PersonalSpace:
    """One user's files, across agents. Uploads land here."""

    name: str = attrs.field(default="User", validator=_check_name)
    key: str = _key()
    quota_mb: float | None = _limit()
    retention_days: float | None = _limit()


@attrs.frozen
class OrgSpace:
    """Files for everyone, read-only unless `writable`."""

    name: str = attrs.field(validator=_check_name)
    key: str = _key()
    writable: bool = attrs.field(default=False, kw_only=True)
    directory: Directory = attrs.field(default=None, kw_only=True)
    quota_mb: float | None = _limit()


Declared = AgentSpace | PersonalSpace | OrgSpace


def is_per_user(declared: Declared) -> bool:
    return isinstance(declared, PersonalSpace) or (isinstance(declared, AgentSpace) and declared.per_user)
