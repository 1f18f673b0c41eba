"""The command that backs up a home."""

from argparse import Namespace

from echo_storage.commands.declaration import command, flag, positional
from echo_storage.commands.output import Outcome, wants_progress
from echo_storage.layout import Layout


@command(
    positional("folder", help="a new or empty folder, or an earlier backup of this home"),
    flag("--include-key", help="also copy the key that decrypts the credentials"),
    needs_home=True,
)
def backup(layout: Layout, options: Namespace) -> Outcome:
    """Copy the home and its bucket into a folder that opens as a home."""
    from echo_storage import backups

    report = backups.backup(layout, options.folder, include_key=options.include_key, progress=wants_progress())
    notes = [f"{path}: {reason}" for path, reason in report.kept.items()]
    return Outcome(report, [*notes, f"Files copied: {report.copied:,}. Unchanged: {report.unchanged:,}."])
