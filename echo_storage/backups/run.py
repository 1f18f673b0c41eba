"""One run of a backup."""

import os

from echo_storage.backups import home, settings
from echo_storage.backups.artifacts import copy_artifacts
from echo_storage.backups.destination import open_destination
from echo_storage.backups.mirror import Mirror, Source
from echo_storage.backups.spaces import copy_spaces
from echo_storage.errors import StorageError
from echo_storage.layout import Layout, absolute
from echo_storage.layout.places import CONFIG_FILE, USERS
from echo_storage.migration import CopyReport
from echo_storage.progress import progress_bar


def backup(
    layout: Layout, folder: str | os.PathLike[str], *, include_key: bool = False, progress: bool = False
) -> CopyReport:
    """Copy a home and its bucket into a folder, which then opens as a home of its own. The service may be running.

    A later run into the same folder copies only what has changed, and removes what is gone. A run that is cut short
    leaves the backup before it in place, and the next run goes on from what it had copied.

    Args:
        layout: The home. Its workspace is not copied.
        folder: A new or empty folder outside the home, or an earlier backup of this home.
        include_key: Whether to copy `credentials.key`, with which anyone who has the backup can read the credentials.
        progress: Whether to show a progress bar.

    Returns:
        How many files were copied and how many were unchanged. Its `kept` names what was left out, such as links.

    Raises:
        ConfigError: `folder` is not a path, lies in the home, or holds the home.
        ConflictError: The folder holds something other than a backup of this home. Nothing was changed.
        NotFoundError: The home is missing, and the folder has a backup of it. Nothing was changed.
        BusyError: Another backup is writing to the folder, or a database stayed locked for 5 seconds.
        AccessDeniedError: Something may not be read, or the folder may not be written.
        CorruptError: The main database is damaged, or a later release wrote the backup or one of the stores.
        BackendError: A disk or the bucket failed, or the backup's disk is full.
    """
    with (
        open_destination(layout, absolute("folder", folder)) as destination,
        progress_bar(progress, "Backup", "files") as advance,
    ):
        try:
            mirror = destination.begin(advance)
            _copy_everything(layout, mirror, include_key=include_key)
            report = mirror.finish()
            destination.switch()
        except StorageError as error:
            error.args = (f"{error} The backup was not finished. Run it again, and it goes on from here.",)
            raise
    return report


def _copy_everything(layout: Layout, mirror: Mirror, *, include_key: bool) -> None:
    mirror.write(CONFIG_FILE, settings.config_for_backup(layout))
    home.copy_database(layout, mirror)  # First, since its chats name files, outputs and artifacts.
    home.copy_small_stores(layout, mirror)
    home.copy_credentials(layout, mirror, include_key=include_key)
    home.copy_checkpoints(layout, mirror)
    copy_spaces(layout, mirror)
    copy_artifacts(layout, mirror)
    # The users are last: one is recorded before their data is stored, and an erasure finds the data by that record.
    for folder in (layout.spill_dir, layout.data_dir / USERS):
        source = Source.shared(layout, folder)
        mirror.copy_all(source, source.volume.walk())
