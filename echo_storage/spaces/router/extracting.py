"""The router's call that unpacks an archive."""

from echo_storage.errors import conflict
from echo_storage.spaces.applied import Applied
from echo_storage.spaces.paths import VirtualPath
from echo_storage.spaces.router.base import RouterBase
from echo_storage.spaces.router.reading import open_at


class Extracting(RouterBase):
    def extract(self, path: VirtualPath, to: VirtualPath | None = None) -> Applied:
        """Unpack a zip or a tar: all of it, or nothing. It never replaces a file, and the archive stays.

        Args:
            path: The archive. A tar may be compressed with gzip, bzip2 or xz.
            to: The folder to unpack into. By default, a new one beside the archive, named after it.

        Returns:
            The new files, in `written`.

        Raises:
            NotFoundError: There is no such file.
            InvalidArgumentError: It is no zip or tar, or it holds a link, a device, a name twice or an encrypted file.
            InvalidPathError: An entry's path leads out of the folder, or is not a valid path.
            LimitError: It has over 10,000 entries, unpacks to over 512 MB or to more than it declares, or would pass
                `spaces.max_file_mb` or the space's quota.
            ConflictError: The folder beside it exists already, or `to` holds a file of an entry's name.
            CorruptError: The archive is damaged or incomplete.
            AccessDeniedError: The folder's space is read-only, or an entry's path is protected.
        """
        from echo_storage.spaces.extracting import folder_beside, unpacked
        from echo_storage.spaces.sets.change_set import list_change_sets
        from echo_storage.spaces.sets.offering import bring_in

        archive, stream = self._routes.read(path, open_at)
        with stream:
            target = self._routes.place(folder_beside(archive.path) if to is None else to)
            target.space.check_writable(target.key)
            if target.space.files.stat(target.key):
                list_change_sets(self)  # It rolls back an extraction that was killed, whose folder this may be.
            if to is None and target.space.files.stat(target.key):
                raise conflict([target.path], "already exists. Look there, or give a new folder as `to`.")
            with unpacked(stream, archive.path, target) as offers:
                return bring_in(self, offers, keep_in_draft=False)
