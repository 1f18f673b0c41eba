"""Commands on change sets."""

from argparse import Namespace

from echo_storage.commands.declaration import command, flag, option, positional
from echo_storage.commands.output import Outcome, patch_lines
from echo_storage.display import Table
from echo_storage.errors import CorruptError, NotFoundError, quoted
from echo_storage.layout import Layout
from echo_storage.spaces import SpaceRouter
from echo_storage.spaces.folders import sets_folder
from echo_storage.spaces.routing import Routes
from echo_storage.spaces.sets.change_set import ChangeSet
from echo_storage.spaces.sets.reopening import spaces_of
from echo_storage.spaces.sets.stored import SetKey, StoredSet, nested_sets
from echo_storage.units import utc

_WHOSE = (
    option("--agent", metavar="NAME", required=True),
    option("--user", metavar="ID", help="the user whom the agent acted for"),
)
_NAME = positional("name")
_PATHS = positional("paths", nargs="*", help="only these files and folders")
_FORCE = flag("--force", help="let the set win where changes cannot be merged")


@command(*_WHOSE, name="list")
def list_sets(layout: Layout, options: Namespace) -> Outcome:
    """List an agent's change sets for one user, the newest first."""
    models = []
    problems = []
    for stored in nested_sets(layout, _outermost(options)):
        try:
            models.append(stored.current())
        except CorruptError as error:
            problems.append(str(error))
    models.sort(key=lambda model: model.created_ns, reverse=True)
    rows = [(model.name, model.state, utc(model.created_ns / 1e9)) for model in models if model.exists]
    found = [{"name": name, "state": state, "created": created} for name, state, created in rows]
    table = Table(("Name", "State", "Created"), rows, problems)
    return Outcome(found, table.text().split("\n"), failed=bool(problems))


@command(_NAME, *_WHOSE, flag("--names", help="without the patches"))
def show(layout: Layout, options: Namespace) -> Outcome:
    """Show what a draft would commit, or what an undo would take back."""
    chosen = _open(layout, options)
    changes = chosen.changes()
    found = {"name": chosen.name, "state": chosen.state, "revision": changes.revision, "changes": changes}
    lines = [f"{change.status}: {change.path}" for change in changes] if options.names else patch_lines(changes)
    return Outcome(found, [f"{chosen.name}: {chosen.state}, revision {changes.revision}", *lines])


@command(_NAME, _PATHS, *_WHOSE, _FORCE, option("--revision", help="only if the draft is still as `show` gave it"))
def commit(layout: Layout, options: Namespace) -> Outcome:
    """Make a draft's changes live."""
    draft = _open(layout, options)
    return Outcome(draft.commit(options.paths or None, force=options.force, if_revision=options.revision))


@command(_NAME, *_WHOSE)
def discard(layout: Layout, options: Namespace) -> Outcome:
    """Drop a draft's changes."""
    draft = _open(layout, options)
    draft.discard()
    return Outcome({"name": draft.name, "state": draft.state}, [f"Discarded {draft.name}."])


@command(_NAME, _PATHS, *_WHOSE, _FORCE)
def undo(layout: Layout, options: Namespace) -> Outcome:
    """Take back a recording or a committed draft."""
    return Outcome(_open(layout, options).undo(options.paths or None, force=options.force))


@command(_NAME, *_WHOSE, _FORCE)
def redo(layout: Layout, options: Namespace) -> Outcome:
    """Take back an undo."""
    return Outcome(_open(layout, options).redo(force=options.force))


def _outermost(options: Namespace) -> SetKey:
    return SetKey(sets_folder(options.agent, options.user))


def _open(layout: Layout, options: Namespace) -> ChangeSet:
    """Over the spaces that the set itself has changed, so that they need not be declared again."""
    stored = StoredSet(layout, _outermost(options).nested(options.name), options.name)
    if not stored.current().exists:
        raise NotFoundError(f"This agent and user have no change set {quoted(options.name)}. List them to find it.")
    router = SpaceRouter(layout, options.agent, options.user, spaces=[])
    router._routes = Routes(spaces_of(layout, [stored]))
    return ChangeSet(router, stored)
