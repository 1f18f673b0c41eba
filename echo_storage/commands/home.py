"""Commands on the whole home."""

from argparse import Namespace

from echo_storage.commands.declaration import command, flag
from echo_storage.commands.output import Outcome
from echo_storage.errors import BusyError
from echo_storage.layout import Layout


@command(needs_workspace=False)
def init(layout: Layout, options: Namespace) -> Outcome:
    """Create the home and the workspace's data folder."""
    layout.ensure()
    folders = {"home": layout.home, "workspace": layout.workspace}
    return Outcome(folders, [f"{name.capitalize()}: {path}" for name, path in folders.items() if path])


@command()
def usage(layout: Layout, options: Namespace) -> Outcome:
    """Show what each component holds, beside its cap."""
    return Outcome(layout.usage())


@command(flag("--fix", help="mend what can be mended"), needs_home=True)
def check(layout: Layout, options: Namespace) -> Outcome:
    """Find loose modes, plaintext secrets and missing ignore lines."""
    problems = layout.check(fix=options.fix)
    lines = [str(problem) for problem in problems]
    return Outcome(problems, lines or ["No problems."], failed=not all(problem.fixed for problem in problems))


@command(flag("--dry-run", help="only say what would go"))
def sweep(layout: Layout, options: Namespace) -> Outcome:
    """Delete what is past its retention or cap."""
    from echo_storage.sweeper import Sweeper

    reports = Sweeper(layout).run_once(dry_run=options.dry_run)
    if not reports:
        raise BusyError("Another process is sweeping this home. Try again later.")
    lines = reports._table().text().split("\n")
    if options.dry_run:
        lines.append("This was a dry run: nothing was deleted.")
    return Outcome(reports, lines, failed=bool(reports.problems))
