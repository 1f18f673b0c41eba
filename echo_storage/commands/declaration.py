"""A command is declared once, as a function with its arguments above it."""

from argparse import Namespace
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from echo_storage.commands.output import Outcome
from echo_storage.layout import Layout

Run = Callable[[Layout, Namespace], Outcome | None]


class Argument(NamedTuple):
    """What argparse's `add_argument` is given."""

    names: tuple[str, ...]
    settings: Mapping[str, Any]


class Command(NamedTuple):
    name: str
    summary: str | None
    arguments: tuple[Argument, ...]
    run: Run
    needs_workspace: bool
    needs_home: bool


class Group(NamedTuple):
    """Commands under one word, such as `checkpoint create`. Its `arguments` stand before the command's name."""

    name: str
    summary: str
    commands: tuple[Command, ...]
    arguments: tuple[Argument, ...] = ()


def command(
    *arguments: Argument, name: str | None = None, needs_workspace: bool = True, needs_home: bool = False
) -> Callable[[Run], Command]:
    """Declare a command, whose help is its function's docstring. It exists once it is listed in `catalog.COMMANDS`.

    Args:
        arguments: What it takes, besides `--home`, `--workspace` and `--json`.
        name: What it is called, if not as its function.
        needs_workspace: Refuse to run if the workspace is not a folder.
        needs_home: Refuse to run if `--home` is given and is not a folder.
    """
    return lambda run: Command(name or run.__name__, run.__doc__, arguments, run, needs_workspace, needs_home)


def positional(name: str, *, nargs: str | None = None, help: str | None = None) -> Argument:
    return Argument((name,), {"metavar": name.upper(), "nargs": nargs, "help": help})


def flag(*names: str, help: str) -> Argument:
    return Argument(names, {"action": "store_true", "help": help})


def option(*names: str, **settings: Any) -> Argument:
    """An option that takes a value."""
    return Argument(names, settings)
