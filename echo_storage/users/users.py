"""What the operator of a service does about its users."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO

from echo_storage.errors import (
    BackendError,
    ConfigError,
    InvalidArgumentError,
    StorageError,
    quoted,
    require_text,
)
from echo_storage.layout import Layout, Usage, host_volume
from echo_storage.layout.layout import absolute
from echo_storage.layout.owners import RECORD, read_record, users_volume
from echo_storage.layout.usage import Usages
from echo_storage.progress import progress_bar
from echo_storage.retention import batches
from echo_storage.spaces.keys import name_of, parent_of
from echo_storage.spaces.kinds import Declared
from echo_storage.users import erasing
from echo_storage.users.chats import UserChats, open_chats
from echo_storage.users.erasing import Erasure
from echo_storage.users.exporting import write_zip
from echo_storage.users.holdings import COMPONENTS, Holdings
from echo_storage.volume import Volume, blocks


class Users:
    """List the users of a home, and measure, export or erase all that is kept about one.

    Every call may run while the service does. Building it creates nothing, and an unknown user is an empty result.

    Args:
        layout: The home, and the bucket if its settings name one.
        spaces: Each agent's name, with the spaces that it declares. An export takes from it the names of spaces that
            only version 0.1 has written to. Nothing else needs it.

    Raises:
        ConfigError: `spaces` is not such a mapping.
    """

    def __init__(self, layout: Layout, spaces: Mapping[str, Iterable[Declared]] | None = None) -> None:
        self._layout = layout
        self._spaces = _checked_spaces({} if spaces is None else spaces)

    def list(self) -> Sequence[str]:
        """List the users who have stored something since version 0.2, and those who have a chat in the database.

        Returns:
            Their ids, sorted. A user whose record is damaged is logged and passed over.

        Raises:
            BackendError: The disk or the bucket failed.
            CorruptError: The database is damaged, or a later release wrote it or a record.
        """
        with open_chats(self._layout) as database:
            users = database.users() if database else set()
        return sorted(users.union(_recorded_users(users_volume(self._layout))))

    def usage(self, user: str) -> Mapping[str, Usage]:
        """Count what is one user's alone.

        Args:
            user: The user's id.

        Returns:
            A `Usage` for `spaces`, and for its parts `files` (the live ones), `history`, `drafts` and `documents`
            (converted text); and for `indexes`, `staging`, `spill`, `artifacts`, `memory`, `users` (the user's record
            and toolbox state) and `database`, which counts chats. It is empty for a user who has nothing.

        Raises:
            InvalidArgumentError: `user` is empty or not text.
            BackendError: The disk or the bucket failed.
            CorruptError: The database is damaged, or a later release wrote what was looked at.
        """
        with self._looking_at(user) as (holdings, database):
            found = holdings.usage()
            if database and holdings.chats:
                found["database"] = database.measure(holdings.chats)
        if not found:
            return Usages()
        return Usages({component: found.get(component, Usage(0, 0)) for component in COMPONENTS})

    def export(self, user: str, target: str | os.PathLike[str] | IO[bytes], *, progress: bool = False) -> None:
        """Write a zip of one user's data: the files under their virtual paths, and the rest as JSON.

        Args:
            user: The user's id. An unknown user gives an empty zip.
            target: A path of the host, which is replaced only by a whole zip; or a binary stream, which is left open.
            progress: Whether to show a progress bar.

        Raises:
            InvalidArgumentError: `user` is empty or not text, or `target` is neither a path nor a stream.
            BackendError: The disk or the bucket failed.
            CorruptError: Some of the user's data is damaged, or a later release wrote it.
        """
        if isinstance(target, str | os.PathLike):
            self._export_to_file(user, target, progress)
        elif _takes_bytes(target):
            with (
                self._looking_at(user) as (holdings, database),
                progress_bar(progress, "Exporting", "items") as advance,
            ):
                write_zip(target, holdings, database, self._spaces, advance)
        else:
            raise InvalidArgumentError(
                f"target must be a path or a binary stream that is open for writing, not {quoted(target)}."
            )

    def erase(
        self, user: str, *, drop_checkpoints: bool = False, dry_run: bool = False, progress: bool = False
    ) -> Erasure:
        """Erase for good all that is one user's alone, from the home and the bucket.

        End the user's sessions first: what they store meanwhile or afterwards is kept. If the call fails or is killed,
        running it again finishes it. It rewrites the whole database, whose writers wait for that.

        Args:
            user: The user's id.
            drop_checkpoints: Also drop every checkpoint that holds the database, of all workspaces, pinned or not.
            dry_run: Whether only to report what would be erased.
            progress: Whether to show a progress bar.

        Returns:
            What was erased, and where something of the user's may remain.

        Raises:
            InvalidArgumentError: `user` is empty or not text.
            BusyError: A lock, or another connection's transaction, was held for too long.
            ConflictError: The user is still writing, one of your own tables refers to their chats, or a restore that
                was cut short needs a checkpoint that is to be dropped.
            BackendError: The disk or the bucket failed.
            CorruptError: The database is damaged, or a later release wrote what was to be erased.
        """
        with self._looking_at(user) as (holdings, database), progress_bar(progress, "Erasing", "places") as advance:
            try:
                return erasing.erase(
                    holdings, database, drop_checkpoints=drop_checkpoints, dry_run=dry_run, advance=advance
                )
            except StorageError as error:
                if dry_run:
                    raise
                raise type(error)(f"The erasure is not finished: {error} Running it again finishes it.") from error

    @contextlib.contextmanager
    def _looking_at(self, user: str) -> Iterator[tuple[Holdings, UserChats | None]]:
        require_text("The user", user)
        with open_chats(self._layout) as database:
            yield Holdings(self._layout, user, database.of(user) if database else []), database

    def _export_to_file(self, user: str, target: str | os.PathLike[str], progress: bool) -> None:
        path = absolute("target", target)
        try:
            with tempfile.TemporaryFile() as whole:
                self.export(user, whole, progress=progress)
                whole.seek(0)
                host_volume(self._layout, path.parent, str(path.parent)).put(path.name, blocks(whole), mode=0o600)
        except StorageError:
            raise
        except OSError as error:
            raise BackendError(
                f"The zip could not be put together in the temporary folder: {error.strerror}."
            ) from error


def _takes_bytes(stream: IO[bytes]) -> bool:
    try:
        stream.write(b"")
    except (AttributeError, TypeError, ValueError):  # It is no stream, or is for text, closed or read-only.
        return False
    return True


def _recorded_users(volume: Volume) -> Iterator[str]:
    def refuse(key: str, error: StorageError) -> None:
        raise error

    entries = volume.scan(enter=lambda folder: "/" not in folder, on_error=refuse)
    folders = (parent_of(entry.key) for entry in entries if name_of(entry.key) == RECORD)
    for batch in batches(folders):
        records = volume.map(lambda folder: read_record(volume, folder), batch)
        yield from (record["user"] for record in records if record)


def _checked_spaces(spaces: object) -> dict[str, list[Declared]]:
    if isinstance(spaces, Mapping) and all(isinstance(declared, Iterable) for declared in spaces.values()):
        by_agent = {agent: list(declared) for agent, declared in spaces.items()}
        if all(isinstance(space, Declared) for declared in by_agent.values() for space in declared):
            return by_agent
    raise ConfigError("spaces must map each agent to a list of its spaces.")
