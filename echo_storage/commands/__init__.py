"""The maintenance commands: a thin shell over the library."""

import contextlib
import io
import logging
import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from echo_storage.commands.declaration import Command
from echo_storage.commands.output import show
from echo_storage.commands.parser import parser
from echo_storage.display import printable
from echo_storage.errors import NotFoundError, StorageError
from echo_storage.layout import Layout

_INTERRUPTED = 130  # What a shell reports after Ctrl-C.


def main(arguments: Sequence[str] | None = None) -> int:
    """0 if all is well, 1 after an error or a problem found, and 2 for a wrong command."""
    options = parser().parse_args(arguments)
    logging.basicConfig(format="warning: %(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _run(options.command, options)
    except StorageError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
    except BrokenPipeError:
        with contextlib.suppress(OSError):  # Or Python complains once more as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        print(f"error: {error.strerror}", file=sys.stderr)
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 1


def _run(command: Command, options: Namespace) -> int:
    layout = Layout(getattr(options, "home", None), getattr(options, "workspace", "."))
    # A mistyped folder must not pass for a sound, empty one.
    if command.needs_workspace and layout.workspace and not layout.workspace.is_dir():
        raise NotFoundError(f"The workspace {layout.workspace} is not a folder.")
    if command.needs_home and "home" in options and not layout.home.is_dir():
        raise NotFoundError(f"The home {layout.home} is not a folder. To make it, run init.")

    outcome = command.run(layout, options)
    if outcome is None:
        return 0
    show(outcome, as_json="json" in options)
    return 1 if outcome.failed else 0
