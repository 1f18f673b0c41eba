"""The maintenance commands: a thin shell over the library."""

import contextlib
import io
import logging
import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from echo_storage.commands import checkpoint, home
from echo_storage.commands.output import show
from echo_storage.commands.parser import parser
from echo_storage.display import printable
from echo_storage.errors import NotFoundError, StorageError
from echo_storage.layout import Layout


def main(arguments: Sequence[str] | None = None) -> int:
    """0 if all is well, 1 after an error or a problem found, and 2 for a wrong command."""
    options = parser().parse_args(arguments)
    logging.basicConfig(format="warning: %(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        layout = Layout(getattr(options, "home", None), getattr(options, "workspace", "."))
        _check_named_folders(layout, options)
        outcome = options.run(layout, options)
        if outcome:
            show(outcome, as_json=hasattr(options, "json"))
        return int(bool(outcome and outcome.failed))
    except StorageError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
    except BrokenPipeError:
        with contextlib.suppress(OSError):  # Or Python complains once more as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        print(f"error: {error.strerror}", file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    return 1


def _check_named_folders(layout: Layout, options: Namespace) -> None:
    """A mistyped folder must not pass for a sound, empty one."""
    if options.run is not home.init and layout.workspace and not layout.workspace.is_dir():
        raise NotFoundError(f"The workspace {layout.workspace} is not a folder.")
    if options.run in (home.check, checkpoint.verify) and hasattr(options, "home") and not layout.home.is_dir():
        raise NotFoundError(f"The home {layout.home} is not a folder. To make it, run init.")
