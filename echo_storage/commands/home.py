"""Commands on the whole home."""

from argparse import Namespace

from echo_storage.commands.output import Outcome
from echo_storage.errors import BusyError
from echo_storage.layout import Layout


def init(layout: Layout, options: Namespace) -> Outcome:
    """Create the home and the workspace's data folder."""
    made = {"home": layout.ensure().home, "workspace": layout.workspace}
    return Outcome(made, [f"{name.capitalize()}: {path}" for name, path in made.items() if path])


def usage(layout: Layout, options: Namespace) -> Outcome:
    """Show what each component holds, beside its cap."""
    return Outcome(layout.usage())


def check(layout: Layout, options: Namespace) -> Outcome:
    """Find loose modes, plaintext secrets and missing ignore lines."""
    problems = layout.check(fix=options.fix)
    return Outcome(problems, [*map(str, problems)] or ["No problems."], not all(each.fixed for each in problems))


def sweep(layout: Layout, options: Namespace) -> Outcome:
    """Delete what is past its retention or cap."""
    from echo_storage.sweeper import Sweeper

    if not (reports := Sweeper(layout).run_once(dry_run=options.dry_run)):
        raise BusyError("Another process is sweeping this home. Try again later.")
    lines = [*reports._table().text().split("\n"), *["This was a dry run: nothing was deleted."] * options.dry_run]
    return Outcome(reports, lines, bool(reports.problems))
