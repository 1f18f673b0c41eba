"""Commands on the users of a service."""

import sys
from argparse import Namespace

from echo_storage.commands.declaration import Group, command, flag, positional
from echo_storage.commands.output import Outcome, wants_progress
from echo_storage.display import printable
from echo_storage.errors import InvalidArgumentError, quoted
from echo_storage.layout import Layout
from echo_storage.users import Erasure, Users

_USER = positional("user", help="the user's id")


@command(name="list", needs_home=True)
def list_users(layout: Layout, options: Namespace) -> Outcome:
    """List the users' ids."""
    users = Users(layout).list()
    return Outcome(users, list(users) or ["No users."])


@command(_USER, needs_home=True)
def usage(layout: Layout, options: Namespace) -> Outcome:
    """Show what one user holds."""
    return Outcome(Users(layout).usage(options.user))


@command(_USER, positional("target", help="the zip to write"), needs_home=True)
def export(layout: Layout, options: Namespace) -> Outcome:
    """Write all of one user's data into a zip."""
    Users(layout).export(options.user, options.target, progress=wants_progress())
    return Outcome({"user": options.user, "target": options.target}, [f"Wrote {options.target}"])


@command(
    _USER,
    flag("--drop-checkpoints", help="also drop every checkpoint that holds the database"),
    flag("--dry-run", help="only say what would go"),
    flag("--yes", "-y", help="do not ask"),
    needs_home=True,
)
def erase(layout: Layout, options: Namespace) -> Outcome:
    """Erase one user's data for good. It shows what it will take, and asks."""
    users = Users(layout)
    if options.dry_run or not options.yes:
        plan = users.erase(options.user, drop_checkpoints=options.drop_checkpoints, dry_run=True)
        if options.dry_run:
            return Outcome(plan, [*plan._table().text().split("\n"), "This was a dry run: nothing was erased."])
        if plan.erased:  # Otherwise there is nothing to ask, but deleted words may still be in the database's files.
            _confirm(options.user, plan)
    erasure = users.erase(options.user, drop_checkpoints=options.drop_checkpoints, progress=wants_progress())
    return Outcome(erasure, [f"Erased for the user {quoted(options.user)}:", *erasure._table().text().split("\n")])


def _confirm(user: str, plan: Erasure) -> None:
    """On standard error, so that standard output has only the result."""
    print(plan._table().text(), file=sys.stderr)
    print(f"Erase this for good, for the user {printable(quoted(user))}? [y/N] ", end="", file=sys.stderr, flush=True)
    try:
        answer = input()
    except EOFError:
        answer = ""
    if answer.strip().lower() not in ("y", "yes"):
        raise InvalidArgumentError("Nothing was erased. Answer yes, or give --yes.")


GROUP = Group("users", "List the users, and measure, export or erase one.", commands=(list_users, usage, export, erase))
