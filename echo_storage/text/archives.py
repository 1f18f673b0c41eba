"""What a zip or a tar holds, and the bytes of each entry. It never writes anything, and trusts no number."""

import contextlib
import copy
import functools
import itertools
import stat
import struct
import sys
import unicodedata
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import IO, TYPE_CHECKING, Any, Literal, NamedTuple, cast

from echo_storage.errors import CorruptError, LimitError, StorageError
from echo_storage.text import encodings
from echo_storage.units import MB
from echo_storage.volume import blocks

if TYPE_CHECKING:
    from tarfile import TarInfo
    from zipfile import ZipInfo

Kind = Literal["file", "folder", "link", "special", "encrypted", "unsupported"]

_LISTED_ENTRIES = 1000
_LISTED_BYTES = 64 * MB  # To list a compressed tar is to unpack it, so a listing stops here.

_ZIP_STARTS = (b"PK\3\4", b"PK\5\6", b"PK\7\x08")
_COMPRESSORS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ\0": "lzma"}
_TAR_BLOCK = 512
_TAR_MAGIC_AT = 257

# How much may be read to learn what is in an archive. Python would read whatever its headers claim.
_ZIP_DIRECTORY_BYTES = 4 * MB
_TAR_HEADER_BYTES = 64 * 1024
_ALL_TAR_HEADER_BYTES = 32 * MB

_ENCRYPTED_FLAG = 0x1
_UTF8_FLAG = 0x800
_WINDOWS = (0, 10, 11, 14)  # As a zip names the systems FAT, NTFS (twice) and VFAT.
_UNICODE_PATH_FIELD = 0x7075
_STORED_OR_DEFLATED = (0, 8)  # Python cannot unpack the other methods in bounded memory.
_LONG_UTF8_START = 0xE0  # The least first byte of a character of three bytes.
_DOS_CODE_PAGES = {"cp1252": "cp850", "cp1251": "cp866"}  # Windows names a zip's entries in these.


class Entry(NamedTuple):
    name: str  # With forward slashes, and otherwise as the archive has it: it may lead anywhere.
    size: int  # As declared.
    kind: Kind
    open: Callable[[], IO[bytes]]

    @property
    def is_folder(self) -> bool:
        return self.kind == "folder"


class Listing(NamedTuple):
    entries: Sequence[Entry]
    complete: bool  # False if it stopped at a limit, so that there may be more.


class _Member(NamedTuple):
    name: str | bytes  # Bytes if the archive does not say how it is encoded.
    size: int
    kind: Kind
    open: Callable[[], IO[bytes]]
    from_windows: bool = False


def list_archive(
    stream: IO[bytes],
    name: str,
    candidates: Sequence[str],
    *,
    max_entries: int = _LISTED_ENTRIES,
    max_bytes: float = _LISTED_BYTES,
) -> Listing | None:
    """An archive's entries, or None if it is none. They can be opened while `stream` is, best in their order.

    It stops after `max_entries`, and in a tar also after the entry that passes `max_bytes`.
    """
    stream.seek(0)
    head = stream.read(_TAR_BLOCK)
    with _reading(name):
        if head.startswith(_ZIP_STARTS):
            found = _zip_members(stream, name)
            candidates = [_DOS_CODE_PAGES.get(candidate, candidate) for candidate in candidates]
            max_bytes = float("inf")
        elif tar := _as_tar(stream, head):
            found = _tar_members(tar, name)
        else:
            return None
        members = []
        for member in itertools.islice(found, max_entries + 1):
            members.append(member)
            max_bytes -= member.size
            if max_bytes < 0:
                break
    complete = len(members) <= max_entries and max_bytes >= 0
    return Listing(_named(members[:max_entries], candidates), complete)


def content_of(entry: Entry, name: str) -> Iterator[bytes]:
    """The bytes of a file in the archive `name`: exactly as many as it declares, or an error."""
    remaining = entry.size
    with _reading(name), entry.open() as stream:
        for block in blocks(stream):
            remaining -= len(block)
            if remaining < 0:
                raise LimitError(f"{name} holds more bytes than it declares, as a zip bomb does. Ask for another copy.")
            yield block
        if remaining:
            raise EOFError


@contextlib.contextmanager
def _reading(name: str) -> Iterator[None]:
    import lzma
    import tarfile
    import zipfile

    of_formats = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, struct.error)
    try:
        yield
    except StorageError:
        raise
    except (*of_formats, EOFError, OSError, ValueError, LookupError, OverflowError, RuntimeError):
        raise CorruptError(f"{name} is damaged or incomplete. Ask for another copy.") from None


class _Rationed:
    """A stream that gives only so many bytes, until `lift` is called. Seeking is free."""

    def __init__(self, stream: IO[bytes], name: str, *, at_once: int, in_all: int) -> None:
        self._stream = stream
        self._name = name
        self._at_once = at_once
        self._remaining = in_all
        self.last_read = b""

    def lift(self) -> None:
        self._at_once = self._remaining = sys.maxsize

    def read(self, size: int = -1) -> bytes:
        ration = min(self._at_once, self._remaining)
        if size > ration:
            raise LimitError(f"{self._name} has too many entries, or names that are too long. Ask for it in parts.")
        self.last_read = self._stream.read(size if size >= 0 else ration)
        self._remaining -= len(self.last_read)
        return self.last_read

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._stream, attribute)


def _zip_members(stream: IO[bytes], name: str) -> Iterator[_Member]:
    import zipfile

    rationed = _Rationed(stream, name, at_once=_ZIP_DIRECTORY_BYTES, in_all=2 * _ZIP_DIRECTORY_BYTES)
    archive = zipfile.ZipFile(cast(IO[bytes], rationed))
    rationed.lift()
    for info in archive.infolist():
        uncut = copy.copy(info)
        uncut.file_size = sys.maxsize  # Or what lies beyond the declared size would be dropped unseen.
        opener = functools.partial(archive.open, uncut)
        yield _Member(_zip_name(info), info.file_size, _zip_kind(info), opener, info.create_system in _WINDOWS)


def _zip_kind(info: "ZipInfo") -> Kind:
    file_type = stat.S_IFMT(info.external_attr >> 16)
    if file_type == stat.S_IFLNK:
        return "link"
    if info.orig_filename.endswith("/") or file_type == stat.S_IFDIR:
        return "folder"
    if info.flag_bits & _ENCRYPTED_FLAG:
        return "encrypted"
    return "file" if info.compress_type in _STORED_OR_DEFLATED else "unsupported"


def _zip_name(info: "ZipInfo") -> str | bytes:
    if info.flag_bits & _UTF8_FLAG:
        return info.orig_filename
    raw = info.orig_filename.encode("cp437")
    extra = info.extra
    while len(extra) >= 4:  # WinRAR adds the name in UTF-8, after a version and the checksum of the other name.
        field, size = struct.unpack_from("<HH", extra)
        if field == _UNICODE_PATH_FIELD and size > 5 and extra[5:9] == struct.pack("<I", zlib.crc32(raw)):
            return extra[9 : 4 + size].decode()
        extra = extra[4 + size :]
    return raw


def _as_tar(stream: IO[bytes], head: bytes) -> IO[bytes] | None:
    """The stream, or what it unpacks to, if that is a tar."""
    import importlib

    stream.seek(0)
    for magic, module in _COMPRESSORS.items():
        if head.startswith(magic) and not head.startswith(b"ustar", _TAR_MAGIC_AT):
            stream = importlib.import_module(module).open(stream, "rb")
            head = stream.read(_TAR_BLOCK)
            stream.seek(0)
            break
    return stream if head.startswith((b"ustar\0", b"ustar  \0"), _TAR_MAGIC_AT) else None


def _tar_members(stream: IO[bytes], name: str) -> Iterator[_Member]:
    import tarfile

    rationed = _Rationed(stream, name, at_once=_TAR_HEADER_BYTES, in_all=_ALL_TAR_HEADER_BYTES)
    archive = tarfile.TarFile(fileobj=cast(IO[bytes], rationed), encoding=encodings.UTF8, errors="surrogateescape")
    for info in archive:
        if info.size < 0:
            raise tarfile.HeaderError
        opener = cast(Callable[[], IO[bytes]], functools.partial(archive.extractfile, info))
        yield _Member(info.name.encode(errors="surrogateescape"), info.size, _tar_kind(info), opener)
        if info.issparse():  # Its size does not tell how far off the next header is.
            return
    # Python takes a damaged or missing header for the end, and gzip's checksum comes after the real one.
    if rationed.last_read != bytes(_TAR_BLOCK):
        raise EOFError
    stream.read(_ALL_TAR_HEADER_BYTES)
    rationed.lift()


def _tar_kind(info: "TarInfo") -> Kind:
    if info.issym() or info.islnk():
        return "link"
    if info.isdir():
        return "folder"
    return "file" if info.isreg() and not info.issparse() else "special"


def _named(members: Sequence[_Member], candidates: Sequence[str]) -> list[Entry]:
    encoding = _encoding_of(members, candidates)
    entries = []
    for member in members:
        name = member.name.decode(encoding, errors="replace") if isinstance(member.name, bytes) else member.name
        # Only now, since half of a Chinese character may look like a backslash. macOS stores accents apart.
        name = unicodedata.normalize("NFC", name).replace("\\", "/")
        kind = "folder" if name.endswith("/") and member.kind == "file" else member.kind
        entries.append(Entry(name, member.size, kind, member.open))
    return entries


def _encoding_of(members: Sequence[_Member], candidates: Sequence[str]) -> str:
    """One for all names that do not say theirs, since a single name is too short to tell much."""
    names = [member.name for member in members if isinstance(member.name, bytes)]
    parts = dict.fromkeys(part for name in names for part in name.split(b"/") if not part.isascii())
    sample = b"\n".join(parts) + b"\n"
    if encodings.is_utf8(sample):
        # So is 图片 in GBK, as two letters of two bytes each. Windows would have flagged a name that is UTF-8.
        may_be_chance = bool(parts) and max(sample) < _LONG_UTF8_START
        if not (may_be_chance and any(member.from_windows for member in members)):
            return encodings.UTF8
    candidates = [candidate for candidate in candidates if not candidate.startswith("utf")]
    return encodings.detect(sample, candidates, may_be_utf8=not candidates) or encodings.UTF8
