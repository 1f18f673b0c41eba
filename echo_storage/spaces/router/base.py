"""What every part of the router shares."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import attrs

from echo_storage.errors import ConfigError, quoted
from echo_storage.layout import Layout
from echo_storage.layout.owners import SpaceName, record_user
from echo_storage.spaces.folders import owner_folder
from echo_storage.spaces.keys import parent_of
from echo_storage.spaces.kinds import AgentSpace, Declared, check_together
from echo_storage.spaces.opening import open_space
from echo_storage.spaces.paths import VirtualPath
from echo_storage.spaces.prompt import describe
from echo_storage.spaces.results import FileEvent
from echo_storage.spaces.routing import Routes
from echo_storage.spaces.space import Space

Embed = Callable[[list[str]], Any]  # One vector for each text.


class RouterBase:
    def __init__(
        self,
        layout: Layout,
        agent: str = "default",
        user: str | None = None,
        *,
        spaces: Iterable[Declared] | None = None,
        on_change: Callable[[FileEvent], object] | None = None,
        embed: Embed | None = None,
    ) -> None:
        declared = [AgentSpace()] if spaces is None else list(spaces)
        check_together(declared, agent, user)
        if on_change is not None and not callable(on_change):
            raise ConfigError(f"on_change must be a function, not {quoted(on_change)}.")
        if embed is not None and not callable(embed):
            raise ConfigError(f"embed must be a function, not {quoted(embed)}.")
        self._embed = embed
        self._layout = layout
        self._agent = agent
        self._user = user
        opened = [open_space(layout, space, owner_folder(space, agent, user), on_change) for space in declared]
        self._routes = Routes(opened if user is None else _recording_the_user(layout, opened, agent, user))

    def __repr__(self) -> str:
        return f"SpaceRouter(agent={self.agent!r}, user={self.user!r}, spaces={[each.name for each in self.spaces]})"

    @property
    def layout(self) -> Layout:
        """The layout that the router was built on."""
        return self._layout

    @property
    def agent(self) -> str:
        """The id of the agent."""
        return self._agent

    @property
    def user(self) -> str | None:
        """The id of the user whom the agent acts for, if there is one."""
        return self._user

    @property
    def spaces(self) -> Sequence[Declared]:
        """The spaces, as they were declared."""
        return tuple(space.declared for space in self._routes.spaces)

    def system_prompt(self, language: str = "en") -> str:
        """Tell a model what goes where, what is read-only and where uploads are.

        Args:
            language: `"en"` or `"zh"`, with or without a region.

        Returns:
            A Markdown section for the system prompt. It names no path of the host.

        Raises:
            InvalidArgumentError: The language is another.
        """
        return describe(self._routes, language)

    def resolve(self, path: VirtualPath) -> str:
        """Find the full path that a path stands for, whether or not anything is there.

        Args:
            path: A path as a model may type it, such as `notes\\\\plan.md`.

        Returns:
            The full path, such as `/Workspace/notes/plan.md`.

        Raises:
            InvalidPathError: The path is malformed, is too long, is the host's, or is in no space.
            AccessDeniedError: It starts with `/User`, and there is no such space.
        """
        place = self._routes.find(path)
        return place.path if place else "/"


def _recording_the_user(layout: Layout, spaces: list[Space], agent: str, user: str) -> list[Space]:
    """The same spaces, in which a write first makes sure that the user is on record."""
    names = {parent_of(space.address): SpaceName(agent, space.name) for space in spaces if space.writable}
    record = functools.partial(record_user, layout, user, names)
    return [attrs.evolve(space, gates=(record,)) if space.writable else space for space in spaces]
