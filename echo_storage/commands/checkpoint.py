"""Commands on checkpoints."""

from argparse import Namespace

from echo_storage.checkpoints import CheckpointStore
from echo_storage.commands.output import Outcome, watched
from echo_storage.layout import Layout
from echo_storage.units import human_size


def create(layout: Layout, options: Namespace) -> Outcome:
    """Take a checkpoint, and print its id."""
    made = CheckpointStore(layout).create(label=options.label, progress=watched())
    return Outcome(made, [made.id])


def list_(layout: Layout, options: Namespace) -> Outcome:
    """List this workspace's checkpoints, the newest first."""
    return Outcome(CheckpointStore(layout).list(all_workspaces=options.all))


def diff(layout: Layout, options: Namespace) -> Outcome:
    """Compare a checkpoint with another, or with the workspace now."""
    changes = CheckpointStore(layout).diff(options.id, options.other)
    lines = [
        line
        for each in changes
        for line in (f"{each.status}: {each.path}", *each.patch.replace("\r\n", "\n").removesuffix("\n").split("\n"))
    ]
    return Outcome(changes, None if options.names or not changes else lines)


def restore(layout: Layout, options: Namespace) -> Outcome:
    """Bring back a checkpoint's files, or only some paths."""
    wanted = {name: getattr(options, name) for name in ("memory", "database", "dry_run")}
    return Outcome(CheckpointStore(layout).restore(options.id, options.paths or None, progress=watched(), **wanted))


def prune(layout: Layout, options: Namespace) -> Outcome:
    """Drop checkpoints beyond the configured count and size."""
    report = CheckpointStore(layout).prune(dry_run=options.dry_run)
    verb = "Would drop" if options.dry_run else "Dropped"
    total = f"{verb} {len(report.deleted)}, freeing {human_size(report.freed_bytes)} of the checkpoints' space."
    return Outcome(report, [*report.deleted, total, *report.problems], bool(report.problems))


def verify(layout: Layout, options: Namespace) -> Outcome:
    """Read every checkpoint back, and name what is damaged."""
    problems = CheckpointStore(layout).verify(progress=watched())
    return Outcome(problems, [*problems] or ["All checkpoints are sound."], bool(problems))


def export(layout: Layout, options: Namespace) -> Outcome:
    """Write a checkpoint into a new folder, as plain files."""
    folder = CheckpointStore(layout).export(options.id, options.folder, progress=watched())
    return Outcome({"folder": folder}, [str(folder)])
