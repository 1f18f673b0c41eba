"""pytest fixtures on temporary folders. pytest loads this for every project, so it imports no store."""

from collections.abc import Callable, Iterable
from typing import Any

import pytest

import echo_storage as es

__all__ = ["echo_layout", "echo_spaces", "echo_toolbox"]


@pytest.fixture
def echo_layout(tmp_path_factory: pytest.TempPathFactory) -> "es.Layout":
    """A layout with an empty home and workspace. Define a fixture of this name to use other settings.

    Args:
        tmp_path_factory: pytest's own fixture, which makes the folders.

    Returns:
        A new layout for each test. It has `storage.fsync` off, so it does not wait for the disk.
    """
    root = tmp_path_factory.mktemp("echo")
    (root / "workspace").mkdir()
    return es.Layout(root / "home", root / "workspace", overrides={"storage": {"fsync": False}})


@pytest.fixture
def echo_spaces(echo_layout: "es.Layout") -> "Callable[..., es.SpaceRouter]":
    """A function that builds routers.

    Args:
        echo_layout: The layout that they share.

    Returns:
        `echo_spaces(agent="agent", user="user", *, spaces=None)`. By default a router has `/Workspace` and, unless
        `user` is None, `/User`.
    """

    def build(
        agent: str = "agent", user: str | None = "user", *, spaces: Iterable[Any] | None = None
    ) -> "es.SpaceRouter":
        if spaces is None:
            spaces = [es.AgentSpace()] if user is None else [es.AgentSpace(), es.PersonalSpace()]
        return es.SpaceRouter(echo_layout, agent, user, spaces=spaces)

    return build


@pytest.fixture
def echo_toolbox(echo_layout: "es.Layout", echo_spaces: "Callable[..., es.SpaceRouter]") -> "es.Toolbox":
    """A toolbox with the file, spill and report tools.

    Args:
        echo_layout: The layout of its stores.
        echo_spaces: Builds its router, with the default agent, user and spaces.

    Returns:
        A new toolbox for each test, whose session is `"chat"`.
    """
    return es.Toolbox(
        "chat", files=echo_spaces(), spill=es.SpillStore(echo_layout), artifacts=es.ArtifactStore(echo_layout)
    )
