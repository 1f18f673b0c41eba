"""Commands on checkpoints."""

from argparse import Namespace

from echo_storage.checkpoints import CheckpointStore
from echo_storage.commands.declaration import command, flag, option, positional
from echo_storage.commands.output import Outcome, patch_lines, wants_progress
from echo_storage.layout import Layout
from echo_storage.units import human_size


@command(option("--label", default=""), flag("--pin", help="never prune it"))
def create(layout: Layout, options: Namespace) -> Outcome:
    """Take a checkpoint, and print its id."""
    checkpoint = CheckpointStore(layout).create(label=options.label, pin=options.pin, progress=wants_progress())
    return Outcome(checkpoint, [checkpoint.id])


@command(flag("--all", help="of every workspace"), name="list")
def list_checkpoints(layout: Layout, options: Namespace) -> Outcome:
    """List this workspace's checkpoints, the newest first."""
    return Outcome(CheckpointStore(layout).list(all_workspaces=options.all))


@command(positional("id"), positional("other", nargs="?"), flag("--names", help="without the patches"))
def diff(layout: Layout, options: Namespace) -> Outcome:
    """Compare a checkpoint with another, or with the workspace now."""
    changes = CheckpointStore(layout).diff(options.id, options.other)
    if options.names or not changes:
        return Outcome(changes)
    return Outcome(changes, patch_lines(changes))


@command(
    positional("id"),
    positional("paths", nargs="*"),
    flag("--memory", help="rewind the memories too"),
    flag("--database", help="rewind the main database too"),
    flag("--dry-run", help="only say what would change"),
)
def restore(layout: Layout, options: Namespace) -> Outcome:
    """Bring back a checkpoint's files, or only some paths."""
    report = CheckpointStore(layout).restore(
        options.id,
        options.paths or None,
        memory=options.memory,
        database=options.database,
        dry_run=options.dry_run,
        progress=wants_progress(),
    )
    return Outcome(report)


@command(positional("id"))
def pin(layout: Layout, options: Namespace) -> Outcome:
    """Keep a checkpoint from being pruned."""
    checkpoint = CheckpointStore(layout).pin(options.id)
    return Outcome(checkpoint, [f"{checkpoint.id} is pinned."])


@command(positional("id"))
def unpin(layout: Layout, options: Namespace) -> Outcome:
    """Let a checkpoint be pruned again."""
    checkpoint = CheckpointStore(layout).unpin(options.id)
    return Outcome(checkpoint, [f"{checkpoint.id} is not pinned."])


@command(positional("old_workspace"), needs_home=True)
def adopt(layout: Layout, options: Namespace) -> Outcome:
    """Give a renamed project the checkpoints and the file history of its old path."""
    adopted = CheckpointStore(layout).adopt(options.old_workspace, progress=wants_progress())
    return Outcome(adopted, None if adopted else ["That path has no checkpoints. Any file history was adopted."])


@command(flag("--dry-run", help="only say what would go"))
def prune(layout: Layout, options: Namespace) -> Outcome:
    """Drop checkpoints beyond the configured count and size."""
    report = CheckpointStore(layout).prune(dry_run=options.dry_run)
    verb = "Would drop" if options.dry_run else "Dropped"
    total = f"{verb} {len(report.deleted)}, freeing {human_size(report.freed_bytes)} of the checkpoints' space."
    return Outcome(report, [*report.deleted, total, *report.problems], failed=bool(report.problems))


@command(needs_home=True)
def verify(layout: Layout, options: Namespace) -> Outcome:
    """Read every checkpoint back, and name what is damaged."""
    problems = CheckpointStore(layout).verify(progress=wants_progress())
    return Outcome(problems, list(problems) or ["All checkpoints are sound."], failed=bool(problems))


@command(positional("id"), positional("folder"))
def export(layout: Layout, options: Namespace) -> Outcome:
    """Write a checkpoint into a new folder, as plain files."""
    folder = CheckpointStore(layout).export(options.id, options.folder, progress=wants_progress())
    return Outcome({"folder": folder}, [str(folder)])
