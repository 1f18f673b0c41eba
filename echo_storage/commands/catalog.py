"""Every command, in the order of the help. To add one, declare it with `@command` and list it here."""

from echo_storage.commands import backup, changes, checkpoint, home, org, serving, users
from echo_storage.commands.declaration import Command, Group

COMMANDS: tuple[Command | Group, ...] = (
    home.init,
    home.usage,
    home.check,
    home.sweep,
    backup.backup,
    Group(
        "checkpoint",
        "Take, compare, restore and drop checkpoints.",
        commands=(
            checkpoint.create,
            checkpoint.list_checkpoints,
            checkpoint.diff,
            checkpoint.restore,
            checkpoint.pin,
            checkpoint.unpin,
            checkpoint.adopt,
            checkpoint.prune,
            checkpoint.verify,
            checkpoint.export,
        ),
    ),
    Group(
        "changes",
        "Look at change sets, and commit, discard or undo them.",
        commands=(
            changes.list_sets,
            changes.show,
            changes.commit,
            changes.discard,
            changes.undo,
            changes.redo,
        ),
    ),
    Group(
        "org",
        "Look after an org space by hand.",
        arguments=(org.SPACE_KEY,),
        commands=(
            org.ls,
            org.put,
            org.get,
            org.rm,
        ),
    ),
    users.GROUP,
    serving.mcp,
)
