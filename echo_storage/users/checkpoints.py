"""The checkpoints that hold a copy of the main database, and so of everyone's chats."""

from echo_storage.checkpoints import trees
from echo_storage.checkpoints.pruning import Pruner
from echo_storage.checkpoints.repository import Repository, open_repository
from echo_storage.checkpoints.roots import DATABASE, ScanRoots
from echo_storage.errors import BackendError, ConflictError, CorruptError, NewerFormatError, NotFoundError
from echo_storage.layout import Layout, Usage, home_volume


def holding_the_database(layout: Layout) -> list[str]:
    """Their ids, of all workspaces."""
    with open_repository(home_volume(layout, layout.checkpoints_dir), change=False) as repository:
        return _holding_the_database(repository)


def drop_with_the_database(layout: Layout, *, dry_run: bool) -> Usage:
    """Drop them, pinned ones too, and erase what only they held. Returns their number, and the bytes freed."""
    volume = home_volume(layout, layout.checkpoints_dir)
    if dry_run or not volume.list():
        return Usage(len(holding_the_database(layout)), 0)
    with open_repository(volume, change=True) as repository:
        doomed = _holding_the_database(repository)
        if needed := repository.being_restored().intersection(doomed):
            raise ConflictError(f"A restore that was cut short still needs {min(needed)}. Finish that restore.")
        size_before = repository.objects.total_bytes()
        for checkpoint_id in doomed:
            repository.drop(checkpoint_id)
        report = Pruner(repository, ScanRoots(layout), thorough=True).run(evict=False)
        if report.problems:
            raise BackendError(" ".join(report.problems))
        return Usage(len(doomed), max(size_before - repository.objects.total_bytes(), 0))


def _holding_the_database(repository: Repository) -> list[str]:
    return [checkpoint_id for checkpoint_id in repository.catalog.ids() if _may_hold_it(repository, checkpoint_id)]


def _may_hold_it(repository: Repository, checkpoint_id: str) -> bool:
    try:
        return DATABASE in trees.load_tree(repository.objects, repository.catalog.read(checkpoint_id).extras)
    except NewerFormatError:
        raise
    except CorruptError:
        return True
    except NotFoundError:  # The folder is only named like a checkpoint.
        return False
