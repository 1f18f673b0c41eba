"""The commands' syntax."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from echo_storage import __version__
from echo_storage.commands import checkpoint, home, org, serving
from echo_storage.display import printable


class _Parser(argparse.ArgumentParser):
    """Every level takes the common options, so that they may stand anywhere."""

    _intermixing = False

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)  # An abbreviation would break when an option is added.
        self.add_argument("--home", metavar="DIR", default=argparse.SUPPRESS, help="default: ~/.echo-agent")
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
    top = _Parser(prog="python -m echo_storage", description="Look after an agent's storage.")
    top.add_argument("--version", action="version", version=__version__)
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    _add(commands, home.init)
    _add(commands, home.usage)
    _add(commands, home.check, fix="mend what can be mended")
    _add(commands, home.sweep, dry_run="only say what would go")
    _checkpoint(commands.add_parser("checkpoint", help="Take, compare, restore and drop checkpoints."))
    _org(commands.add_parser("org", help="Look after an org space by hand."))
    mcp = _add(commands, serving.mcp)
    mcp.add_argument("--agent", metavar="NAME", required=True)
    mcp.add_argument("--user", metavar="ID", help="adds the personal space /User")
    mcp.add_argument("--mount", metavar="NAME=DIR", type=_mount, action="append", default=[], help="a writable folder")
    mcp.add_argument("--org", metavar="NAME", action="append", default=[], help="a read-only org space")
    return top


def _checkpoint(group: argparse.ArgumentParser) -> None:
    commands = group.add_subparsers(required=True, metavar="COMMAND")
    _add(commands, checkpoint.create).add_argument("--label", default="")
    _add(commands, checkpoint.list_, all="of every workspace")
    _add(commands, checkpoint.diff, "id", "other?", names="without the patches")
    _add(
        commands,
        checkpoint.restore,
        "id",
        "paths*",
        memory="rewind the memories too",
        database="rewind the main database too",
        dry_run="only say what would change",
    )
    _add(commands, checkpoint.prune, dry_run="only say what would go")
    _add(commands, checkpoint.verify)
    _add(commands, checkpoint.export, "id", "folder")


def _org(group: argparse.ArgumentParser) -> None:
    group.add_argument("name", metavar="NAME", help="the space's key, which is its name unless the host gave another")
    commands = group.add_subparsers(required=True, metavar="COMMAND")
    _add(commands, org.ls, "path?")
    _add(commands, org.put, "source", "path?")
    _add(commands, org.get, "path", "target?", force="replace files that are there")
    _add(commands, org.rm, "path").add_argument(
        "-r", "--recursive", action="store_true", help="a folder with all in it"
    )


def _add(commands: Any, run: Callable[..., object], *positional: str, **flags: str) -> argparse.ArgumentParser:
    """A command named and described by its function. `?` and `*` after a name are argparse's `nargs`."""
    command: argparse.ArgumentParser = commands.add_parser(
        run.__name__.rstrip("_"), help=run.__doc__, description=run.__doc__
    )
    command.set_defaults(run=run)
    for each in positional:
        name = each.rstrip("?*")
        command.add_argument(name, metavar=name.upper(), nargs=each.removeprefix(name) or None)
    for name, meaning in flags.items():
        command.add_argument("--" + name.replace("_", "-"), action="store_true", help=meaning)
    return command


def _mount(text: str) -> tuple[str, str]:
    name, _, folder = text.partition("=")
    if not folder:
        raise argparse.ArgumentTypeError("give NAME=DIR")
    return name, folder
