"""The argument parser, built from the commands' declarations."""

import argparse
from collections.abc import Iterable
from typing import Any, NoReturn

from echo_storage import __version__
from echo_storage.commands.catalog import COMMANDS
from echo_storage.commands.declaration import Command, Group
from echo_storage.display import printable
from echo_storage.layout import WORKSPACE_DATA


class _Parser(argparse.ArgumentParser):
    """Every level takes the common options, so that they may stand anywhere."""

    _intermixing = False

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)  # An abbreviation would break when an option is added.
        # Without defaults, or a later level's would replace what was given at an earlier one.
        self.add_argument("--home", metavar="DIR", default=argparse.SUPPRESS, help=f"default: ~/{WORKSPACE_DATA}")
        self.add_argument("--workspace", metavar="DIR", default=argparse.SUPPRESS, help="default: this folder")
        self.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print JSON")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """In a command without subcommands, let options stand between the other arguments."""
        if self._subparsers or self._intermixing:
            return super().parse_known_args(args, namespace)
        self._intermixing = True  # Python before 3.13 calls this method again from there.
        try:
            return self.parse_known_intermixed_args(args, namespace)
        finally:
            self._intermixing = False

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {printable(message)}. See {self.prog} --help\n")


def parser() -> argparse.ArgumentParser:
    """Its result has the `Command` that was chosen as `command`."""
    top = _Parser(prog="python -m echo_storage", description="Look after an agent's storage.")
    top.add_argument("--version", action="version", version=__version__)
    _add_commands(top, COMMANDS)
    return top


def _add_commands(parent: argparse.ArgumentParser, entries: Iterable[Command | Group]) -> None:
    choices = parent.add_subparsers(required=True, metavar="COMMAND")
    for entry in entries:
        child = choices.add_parser(entry.name, help=entry.summary, description=entry.summary)
        for argument in entry.arguments:
            child.add_argument(*argument.names, **argument.settings)
        if isinstance(entry, Group):
            _add_commands(child, entry.commands)
        else:
            child.set_defaults(command=entry)
