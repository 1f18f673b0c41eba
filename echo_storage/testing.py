"""pytest fixtures on temporary folders. pytest loads this for every project, so it imports no store."""

from collections.abc import Callable, Iterable
from typing import Any

import pytest

import echo_storage as es

__all__ = ["echo_layout", "echo_spaces", "echo_toolbox"]


@pytest.fixture
def echo_layout(tmp_path_factory: pytest.TempPathFactory) -> "es.Layout":
    """A layout with an empty home and workspace. It does not wait for the disk."""
    root = tmp_path_factory.mktemp("echo")
    (root / "workspace").mkdir()
    return es.Layout(root / "home", root / "workspace", overrides={"storage": {"fsync": False}})


@pytest.fixture
def echo_spaces(echo_layout: "es.Layout") -> "Callable[..., es.SpaceRouter]":
    """Builds routers on `echo_layout`: `echo_spaces(agent="agent", user="user", spaces=None)`."""

    def build(
        agent: str = "agent", user: str | None = "user", *, spaces: Iterable[Any] | None = None
    ) -> "es.SpaceRouter":
        usual: list[Any] = [es.AgentSpace()] if user is None else [es.AgentSpace(), es.PersonalSpace()]
        return es.SpaceRouter(echo_layout, agent, user, spaces=usual if spaces is None else spaces)

    return build


@pytest.fixture
def echo_toolbox(echo_layout: "es.Layout", echo_spaces: "Callable[..., es.SpaceRouter]") -> "es.Toolbox":
    """Every tool, over `echo_spaces()`."""
    return es.Toolbox(
        "chat", files=echo_spaces(), spill=es.SpillStore(echo_layout), artifacts=es.ArtifactStore(echo_layout)
    )
