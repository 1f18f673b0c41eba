"""What came of a command."""

from collections.abc import Mapping, Sequence

import attrs

from echo_storage.errors import ConflictError, StorageError, listed
from echo_storage.running.caps import Cap
from echo_storage.spaces import FileCard, FileInfo, SpaceRouter
from echo_storage.spaces.states import State, is_file
from echo_storage.units import utc

_MAX_CARDS = 20
_MAX_SKIPPED_NAMED = 10


@attrs.frozen
class Written:
    """`state` is what the command left. If that was `merged` with another writer's change, the file differs."""

    path: str
    base: State | None
    state: State
    merged: bool

    @property
    def is_new(self) -> bool:
        return not is_file(self.base)


@attrs.frozen
class Outcome:
    """With an `error`, no file was changed: the command passed a `cap`, or its changes could not land."""

    stdout: str
    stderr: str
    exit_code: int | None = None
    cap: Cap | None = None
    error: StorageError | None = None
    written: Sequence[Written] = ()
    removed: Sequence[str] = ()
    skipped: Mapping[str, str] = attrs.Factory(dict)

    def problems(self) -> list[str]:
        """A line for each thing that went otherwise than the command's own output suggests."""
        lines = [_explained(self.error)] if self.error else []
        named = list(self.skipped.items())[:_MAX_SKIPPED_NAMED]
        lines += [f"Not kept: {path}. {reason}" for path, reason in named]
        if more := len(self.skipped) - len(named):
            lines.append(f"{more:,} more changes were not kept.")
        return lines

    def cards(self, files: SpaceRouter) -> list[FileCard]:
        return [_card(files, file) for file in self.written[:_MAX_CARDS]]


def _explained(error: StorageError) -> str:
    """A commit's advice on a conflict is for the host. A model can neither force one nor pick paths."""
    if isinstance(error, ConflictError) and error.paths and error.draft:
        return (
            f"Another writer changed {listed(error.paths)} while the command ran, so no file was changed. "
            f"Look again, and then repeat the command. Its work is kept in the draft {error.draft}."
        )
    return str(error)


def _card(files: SpaceRouter, file: Written) -> FileCard:
    if file.merged:
        return files.download(file.path)
    return files.download(FileInfo(file.path, file.state.size, utc(0), "file", sha256=file.state.sha256))
