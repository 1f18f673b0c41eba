"""The router's calls that change files. Each only makes a list of steps, and hands it to `apply`."""

from echo_storage.errors import NotFoundError, conflict, require_text
from echo_storage.spaces import planning, purging
from echo_storage.spaces.applying import apply
from echo_storage.spaces.content import Content
from echo_storage.spaces.history import Version, mode_of
from echo_storage.spaces.paths import VirtualPath, check_names_a_file
from echo_storage.spaces.results import FileInfo
from echo_storage.spaces.router.base import RouterBase
from echo_storage.spaces.router.reading import info_at
from echo_storage.spaces.steps import Expect, MakeFolder, Put, Remove
from echo_storage.spaces.transfer import Transfer
from echo_storage.units import utc
from echo_storage.volume import Entry


class Writing(RouterBase):
    def write(
        self, path: VirtualPath, content: Content, *, overwrite: bool = True, if_sha256: str | None = None
    ) -> FileInfo:
        """Store a file, whole or not at all, and make its folders. What it replaces goes to history.

        Args:
            path: The file.
            content: Text, bytes, a stream or an iterable of bytes. Text is stored as UTF-8, unless it replaces a
                file: then it takes that file's encoding, BOM and line ends.
            overwrite: Replace a file that is there.
            if_sha256: Write only if the file is there with this hash, as a read or a write gave it.

        Returns:
            The file, with the `sha256` of what was stored.

        Raises:
            ConflictError: The file is there despite `overwrite=False`, or does not have `if_sha256`.
            AccessDeniedError: The space is read-only, or the path is protected or a link.
            LimitError: The file would pass `spaces.max_file_mb`, or the space its quota.
            NotTextError: Text would replace a document or another file that is not text.
            EncodingError: The file's encoding cannot hold the text.
        """
        space, key = place = self._routes.place(path)
        check_names_a_file(path)
        if overwrite:
            return _put(planning.write(space, key, content, planning.expecting(if_sha256)))
        if if_sha256 is not None:
            raise conflict([place.path], "cannot both be new and have a hash. Drop overwrite=False or if_sha256.")
        return _put(planning.write(space, key, content, Expect.NO_FILE))

    def edit(
        self,
        path: VirtualPath,
        old: str,
        new: str,
        *,
        replace_all: bool = False,
        encoding: str | None = None,
        if_sha256: str | None = None,
    ) -> FileInfo:
        """Replace exact text in a file. Every other byte stays as it was, and concurrent edits all land.

        Args:
            path: The file.
            old: The text to replace. Its line ends match either kind.
            new: The text to put there. It takes the file's encoding and line ends.
            replace_all: Replace every occurrence. Otherwise `old` must occur once.
            encoding: The file's encoding, if the one that is detected is wrong.
            if_sha256: Edit only if the file has this hash.

        Returns:
            The file, with the `sha256` of what was stored.

        Raises:
            NotFoundError: There is no such file.
            InvalidArgumentError: `old` is empty, is not in the file, or is in it more than once.
            ConflictError: The file does not have `if_sha256`.
            AccessDeniedError: The space is read-only, or the path is protected or a link.
            LimitError: The file would pass `spaces.max_file_mb`, or the space its quota.
            NotTextError: The file is a document, or is not text.
            EncodingError: The file's encoding cannot hold `new`.
        """
        space, key = self._routes.place(path)
        require_text("old", old, empty=True)
        require_text("new", new, empty=True)
        expected = planning.expecting(if_sha256)
        step = planning.edit(space, key, old, new, replace_all=replace_all, encoding=encoding, expected=expected)
        try:
            return _put(step)
        except NotFoundError:
            raise space.similar_names(key).error() from None

    def mkdir(self, path: VirtualPath) -> FileInfo:
        """Make a folder and those above it. One that exists is no error.

        Args:
            path: The folder.

        Returns:
            The folder.

        Raises:
            NotAFolderError: A file is in the way.
            AccessDeniedError: The space is read-only, or the path is protected.
        """
        space, key = self._routes.place(path)
        apply([MakeFolder(space, key)])
        return info_at(space, key)

    def copy(self, src: VirtualPath, dst: VirtualPath, *, overwrite: bool = False) -> FileInfo:
        """Copy a file or a folder, also to another space. If a folder's copy fails midway, the same call finishes it.

        Args:
            src: What to copy.
            dst: The new path itself, not the folder to put it in.
            overwrite: Let a file replace a file. Nothing replaces a folder.

        Returns:
            The copy.

        Raises:
            NotFoundError: Nothing is at `src`.
            ConflictError: Something is at `dst`.
            InvalidPathError: Something would be copied onto or into itself, or a path would become too long.
            AccessDeniedError: `dst` is read-only or protected, or `src` holds a link.
            LimitError: A file would pass `spaces.max_file_mb`, or the space its quota.
        """
        transfer, entry = self._transfer(src, dst, overwrite)
        # The very same path twice is plainly meant. Two names for one file would leave the caller sure of a copy.
        if overwrite and entry.kind != "folder" and not self._is_typed_alike(src, dst):
            transfer.check_apart("copied onto")
        transfer.copy(entry)
        return info_at(transfer.target, transfer.new_key)

    def move(self, src: VirtualPath, dst: VirtualPath, *, overwrite: bool = False) -> FileInfo:
        """Move or rename a file or a folder.

        Within a space on disk this is atomic. Otherwise it copies, and then deletes exactly what it copied. If that
        fails midway, files may be in both places, and the same call finishes it.

        Args:
            src: What to move.
            dst: The new path itself, not the folder to put it in.
            overwrite: Let a file replace a file. Nothing replaces a folder.

        Returns:
            The entry at its new path.

        Raises:
            NotFoundError: Nothing is at `src`.
            ConflictError: Something is at `dst`, or a file was written while it was being moved to another space.
            InvalidPathError: `src` is a space or would move into itself, or a path would become too long.
            AccessDeniedError: Either place is read-only or protected.
            LimitError: The other space would pass its quota.
        """
        transfer, entry = self._transfer(src, dst, overwrite)
        if typed := self._routes.find(dst, as_typed=True):
            transfer = transfer.in_the_case_of(typed.key)
        transfer.move(entry)
        if transfer.source is transfer.target:
            return transfer.target.info(entry._replace(key=transfer.new_key))
        return info_at(transfer.target, transfer.new_key)

    def delete(self, path: VirtualPath, *, recursive: bool = False, if_sha256: str | None = None) -> None:
        """Delete a file, a link or a folder. Files go to history.

        Args:
            path: What to delete.
            recursive: Also delete a folder that is not empty.
            if_sha256: Delete only a file with this hash.

        Raises:
            NotFoundError: Nothing is there.
            ConflictError: The folder is not empty, or what is there is not a file with `if_sha256`.
            InvalidPathError: The path is a space.
            AccessDeniedError: The space is read-only, or the path is or holds something protected.
        """
        space, key = place = self._routes.place(path)
        is_folder = space.check_removable(key).kind == "folder"
        if is_folder and if_sha256 is not None:
            raise conflict([place.path], "is a folder, not the file that was read. Look again.")
        if is_folder and recursive:
            apply(planning.remove_tree(space, key))
        else:
            apply([Remove(space, key, planning.expecting(if_sha256))])

    def revert(self, path: VirtualPath, version: Version | str | None = None) -> FileInfo:
        """Bring back an earlier version of a file, also of one that was deleted.

        What it replaces becomes a version in turn, so a revert can be reverted.

        Args:
            path: The file, such as `/User/report.md`.
            version: An entry of `history(path)`, or its id. By default, the newest.

        Returns:
            The file, with the `sha256` of what was brought back.

        Raises:
            NotFoundError: There is no such version, or it has expired.
            AccessDeniedError: The space is read-only.
            LimitError: The space would pass its quota.
        """
        space, key = self._routes.readable(path)
        version_id = space.history.choose(key, version)
        with space.history.open(key, version_id) as stream:
            mode = None if space.files.stat(key) else mode_of(version_id)
            return _put(Put(space, key, stream, mode=mode, restores=True))

    def purge(self, path: VirtualPath) -> None:
        """Erase a file or a folder for good, with its history and all converted text that is cached for its space.

        Everyone's drafts lose their changes to it, and no change set can bring it back.
        A bucket with versioning keeps its own old versions. A warning is then logged.

        Args:
            path: What to erase; it need not exist any more. For a space, all of this owner's files in it. For the
                root of a mount, only the history.

        Raises:
            AccessDeniedError: The space is read-only, the path is or holds something protected, or this is a draft.
        """
        purging.purge(*self._routes.place(path))

    def _is_typed_alike(self, one: VirtualPath, other: VirtualPath) -> bool:
        return self._routes.find(one, as_typed=True) == self._routes.find(other, as_typed=True)

    def _transfer(self, src: VirtualPath, dst: VirtualPath, overwrite: bool) -> tuple[Transfer, Entry]:
        source, key = self._routes.readable(src)
        entry = source.files.stat(key)
        if entry is None:
            raise source.similar_names(key).error()
        if entry.kind != "folder":
            check_names_a_file(dst)
        target, new_key = self._routes.place(dst)
        return Transfer(source, key, target, new_key, overwrite), entry


def _put(step: Put) -> FileInfo:
    effect = apply([step])[-1]
    assert effect.after
    return FileInfo(effect.path, effect.after.size, utc(effect.modified), "file", effect.after.sha256)
