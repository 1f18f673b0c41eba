"""One space, bound to its owner: where its files are, and every change to them."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import IO

from echo_storage.errors import AccessDeniedError, ConflictError, InvalidPathError, NotFoundError, NotTextError
from echo_storage.layout import Layout, home_volume, host_volume, shared_volume
from echo_storage.names import digest
from echo_storage.records import check_format
from echo_storage.spaces.content import Content, Meter
from echo_storage.spaces.conversions import Conversions
from echo_storage.spaces.history import History
from echo_storage.spaces.kinds import AgentSpace, Declared, OrgSpace, PersonalSpace
from echo_storage.spaces.mounts import Mount
from echo_storage.spaces.paths import check_size
from echo_storage.spaces.quota import Quota
from echo_storage.spaces.results import FileInfo
from echo_storage.spaces.similar_names import SimilarNames
from echo_storage.text.documents import format_of
from echo_storage.text.editing import rewrite, splice
from echo_storage.text.media import extension
from echo_storage.text.source import Text, plain_text
from echo_storage.units import MB, limit, utc
from echo_storage.volume import Entry, Guard, OpenFile, Volume
from echo_storage.volume.streams import sha256_of

FORMAT = 1
SHARED, FILES, HISTORY, TEXT = "shared", "files", "history", "text"


def group_folder(declared: Declared, agent: str) -> str:
    """The folder that holds one folder for each owner of a space."""
    if isinstance(declared, AgentSpace):
        return "agent-" + digest(agent, declared.key)
    return ("personal-" if isinstance(declared, PersonalSpace) else "org-") + digest(declared.key)


def is_per_user(declared: Declared) -> bool:
    return isinstance(declared, PersonalSpace) or (isinstance(declared, AgentSpace) and declared.per_user)


class Space:
    def __init__(self, layout: Layout, declared: Declared, agent: str, user: str | None) -> None:
        self.declared, self.name, self._config = declared, declared.name, layout.config
        self.writable = not isinstance(declared, OrgSpace) or declared.writable
        directory = None if isinstance(declared, PersonalSpace) else declared.directory
        self.mount = None if directory is None else Mount(layout, directory, self.name)
        self._all = (home_volume if self.mount else shared_volume)(layout, layout.spaces_dir)
        self._format_recorded: bool | None = None
        self.files: Volume
        if self.mount:
            self.files = host_volume(layout, self.mount.root, f"/{self.name}")
            self._address = self.mount.root.as_posix().rstrip("/")
            self._own = self._all.child(f"mount-{digest(self._address)}/{SHARED}", label=f"/{self.name}")
        else:
            owner = digest(user) if user and is_per_user(declared) else SHARED
            self._address = f"{group_folder(declared, agent)}/{owner}"
            self._own = self._all.child(self._address, label=f"/{self.name}")
            self.files = self._own.child(FILES, label=f"/{self.name}", tree=True)
        self.history = History(self._own.child(HISTORY, label=f"/{self.name}"))
        self._conversions = Conversions(self._own.child(TEXT), limit(self._config.text.cache_max_mb, MB))
        self.quota = Quota(
            self._own.child("quota", label=f"The quota of /{self.name}", durable=False), self.files, declared.quota_mb
        )

    def hides(self, key: str) -> bool:
        return self.mount is not None and self.mount.hides(key)

    def shares_files(self, key: str, other: "Space", other_key: str) -> bool:
        """Whether the other place is this one or in it: two spaces may have one key, or overlapping mounts."""
        return f"{other._address}/{other_key}/".startswith(f"{self._address}/{key}/")

    def check_readable(self, key: str) -> None:
        if self._format_recorded is None:
            self._format_recorded = check_format(self._all, FORMAT, create=False)
        if self.hides(key):
            raise self.files.missing(key)

    def check_writable(self, key: str) -> None:
        if not self.writable:
            raise AccessDeniedError(f"/{self.name} is read-only. Write in another space.")
        if self.mount:
            self.mount.check_writable(self.files, key)
        if not self._format_recorded:
            self._format_recorded = check_format(self._all, FORMAT, create=True)

    def check_removable(self, key: str) -> Entry:
        """What is at `key`, if it may be moved away or deleted."""
        self.check_writable(key)
        if not key:
            raise InvalidPathError(f"/{self.name} is a space, which cannot be moved or deleted. Name something in it.")
        if (entry := self.files.stat(key)) is None:
            raise self.near(key).error()
        if self.mount and entry.kind == "folder":
            self.mount.check_tree(self.files, key)
        return entry

    def info(self, entry: Entry, sha256: str | None = None) -> FileInfo:
        return FileInfo(self.files.show(entry.key), entry.size, utc(entry.modified), entry.kind, sha256)

    @contextlib.contextmanager
    def text(self, stream: IO[bytes], key: str, encoding: str | None, sha256: str | None = None) -> Iterator[Text]:
        """A text file or a document, as text. `sha256` is the stream's, if that is known."""
        name = self.files.show(key)
        if (kind := format_of(stream, extension(key))) is None:
            yield plain_text(stream, name, self._config.text.encodings, encoding)
            return
        with self._conversions.open(stream, kind, name, sha256 or sha256_of(stream)) as converted:
            if self.files.stat(key) is None:  # It was purged while it was being converted.
                self._conversions.erase()
            yield Text(converted, name)

    def near(self, key: str) -> SimilarNames:
        return SimilarNames(self.files, key, self.hides)

    def contents(self, key: str, size: int) -> Iterator[Callable[[], IO[bytes]]]:
        """Openers for what has been at `key` and might be of this size."""
        if (entry := self.files.stat(key)) and entry.kind == "file":
            yield lambda: self.files.open(key)
        for version in self.history.versions(key, below=False):
            if version.size == size:
                yield functools.partial(self.history.open, key, version)

    def meter(self, key: str) -> Meter:
        return Meter(self.files.show(key), limit(self._config.spaces.max_file_mb, MB))

    def write(
        self, key: str, content: Content, *, overwrite: bool, if_sha256: str | None = None, mode: int | None = None
    ) -> FileInfo:
        self.check_writable(key)
        meter = self.meter(key)
        chunks = meter(content)
        if not isinstance(content, str) or not overwrite:
            entry = self.files.put(key, chunks, if_absent=not overwrite, guard=self._guard(key, if_sha256), mode=mode)
            return self.info(entry, meter.sha256)

        def change(old: OpenFile | None) -> Iterator[bytes]:
            if old is None:
                return meter(content)
            with old.open() as stream:
                return meter(rewrite(self._editable(stream, key, None), content))

        written = self.files.update(key, change, guard=self._guard(key, if_sha256))
        assert written
        return self.info(written, meter.sha256)

    def edit(
        self, key: str, old: str, new: str, *, replace_all: bool, encoding: str | None, if_sha256: str | None
    ) -> FileInfo:
        self.check_writable(key)
        meter, name = self.meter(key), self.files.show(key)

        def change(held: OpenFile | None) -> Iterator[bytes]:
            if held is None:
                raise self.files.missing(key)
            meter.check(held.stat().size)
            with held.open() as stream:
                found = self._editable(stream, key, encoding).encoding
                stream.seek(0)
                return meter(splice(stream.read(), found, name, old, new, replace_all=replace_all))

        try:
            written = self.files.update(key, change, guard=self._guard(key, if_sha256))
        except NotFoundError:
            raise self.near(key).error() from None
        assert written
        return self.info(written, meter.sha256)

    def move(self, source: str, target: str, *, overwrite: bool) -> FileInfo:
        self.check_writable(target)
        if (entry := self.check_removable(source)).kind == "folder":
            for node in self.files.walk(source):
                check_size(self.files.show(target + node.key.removeprefix(source)))
        self.files.move(source, target, overwrite=overwrite, guard=self._guard(target))
        return self.info(entry._replace(key=target))

    def delete(self, key: str, *, recursive: bool, if_sha256: str | None = None) -> None:
        if self.check_removable(key).kind != "folder":
            self.files.delete(key, guard=self._guard(key, if_sha256))
        elif recursive:
            self.files.erase(key, guard=self._guard(key))
        else:
            self.files.delete(key)

    def purge(self, key: str) -> None:
        self.check_writable(key)
        if key and self.files.stat(key):
            self.check_removable(key)
        if key or not self.mount:
            self.files.erase(key, guard=lambda old, size: self.quota.charged(old, 0))
        self.history.erase(key)
        self._conversions.erase()  # All of it: any version of the file may have been read.

    def _editable(self, stream: IO[bytes], key: str, encoding: str | None) -> Text:
        name = self.files.show(key)
        with contextlib.suppress(NotTextError):
            if format_of(stream, extension(key)) is None:
                return plain_text(stream, name, self._config.text.encodings, encoding)
        raise NotTextError(f"{name} is not a text file, so it would be destroyed. Write a text file beside it.")

    def _guard(self, key: str, if_sha256: str | None = None) -> Guard:
        @contextlib.contextmanager
        def guard(old: OpenFile | None, size: int) -> Iterator[None]:
            if if_sha256 is not None and (old is None or _sha256(old) != str(if_sha256).lower()):
                raise ConflictError(
                    f"{self.files.show(key)} has changed since it was read. Read it again from the start."
                )
            with self.quota.charged(old, size), self.history.keeping(old):
                yield

        return guard


def _sha256(held: OpenFile) -> str:
    with held.open() as stream:
        return sha256_of(stream)
