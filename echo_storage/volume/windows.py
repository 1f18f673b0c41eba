"""All that is particular to Windows. `docs/windows.md` says what differs there, and what has been run.

`lstat`, `fstat`, `fchmod`, `utime`, `scandir`, `replace`, `unlink` and `rmdir` stand in for their namesakes in `os`,
and mean what those mean on POSIX. Other modules reach them through `system.native`.

Three habits of Windows shape the rest. A name is not always just a name: it may be a device or a stream. An open
file stands in the way of a rename, and virus scanners open every new file for a moment. And `st_ctime` is the time
of creation, so the time of the last change has to be asked for.
"""

import contextlib
import ctypes
import errno
import hashlib
import io
import ntpath
import os
import re
import stat
import struct
import sys
import tempfile
import urllib.parse
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from echo_storage.units import MB
from echo_storage.volume.base import BLOCK, RESERVED
from echo_storage.volume.failures import ChangedMeanwhileError, HeldOpenError
from echo_storage.volume.folder import Folder, Row, kind_of, row_of, temporary_name
from echo_storage.volume.locks import Wait
from echo_storage.volume.portable import PortableFolder

assert sys.platform == "win32" or not TYPE_CHECKING  # mypy reads on only under `--platform win32`.

_Result = TypeVar("_Result")
_Path = str | os.PathLike[str]

CHANGE_SECONDS = 5.0  # How long a rename or a delete waits for another program to close a file.
OPEN_SECONDS = 0.5  # The same for a read. It is shorter, since a walk may meet many such files.
COPIED_BYTES = MB  # A file up to this size is read through a copy.
COPIED_BYTES_WITHOUT_POSIX_RENAME = 64 * MB

# Windows's own constants, under its names.
_ERROR_INVALID_FUNCTION = 1
_ERROR_ACCESS_DENIED = 5
_ERROR_SHARING_VIOLATION = 32
_ERROR_LOCK_VIOLATION = 33
_ERROR_HANDLE_DISK_FULL = 39
_ERROR_NOT_SUPPORTED = 50
_ERROR_INVALID_PARAMETER = 87
_ERROR_DIR_NOT_EMPTY = 145
_ERROR_USER_MAPPED_FILE = 1224
_ERROR_DISK_QUOTA_EXCEEDED = 1295
_ERROR_PRIVILEGE_NOT_HELD = 1314
_ERROR_CANT_ACCESS_FILE = 1920
_FILE_APPEND_DATA = 0x4
_FILE_READ_ATTRIBUTES = 0x80
_DELETE = 0x10000
_GENERIC_WRITE = 0x40000000
_GENERIC_READ = 0x80000000
_FILE_SHARE_READ_WRITE_DELETE = 0x7
_CREATE_NEW = 1
_OPEN_EXISTING = 3
_OPEN_ALWAYS = 4
_FILE_FLAG_OPEN_REPARSE_POINT = 0x200000
_FILE_FLAG_BACKUP_SEMANTICS = 0x2000000  # Without it, a folder cannot be opened.
_FILE_FLAG_DELETE_ON_CLOSE = 0x4000000
_INVALID_HANDLE_VALUE = ctypes.c_void_p(-1).value
_INVALID_FILE_ATTRIBUTES = 0xFFFFFFFF
_FILE_BASIC_INFO = 0
_FILE_ATTRIBUTE_TAG_INFO = 9
_FILE_DISPOSITION_INFO_EX = 21
_FILE_RENAME_INFO_EX = 22
_DELETE_AS_POSIX = 0x1 | 0x2 | 0x10  # FILE_DISPOSITION_DELETE, _POSIX_SEMANTICS and _IGNORE_READONLY_ATTRIBUTE.
_RENAME_AS_POSIX = 0x1 | 0x2 | 0x40  # FILE_RENAME_REPLACE_IF_EXISTS, _POSIX_SEMANTICS and _IGNORE_READONLY_ATTRIBUTE.
_FILE_SUPPORTS_POSIX_UNLINK_RENAME = 0x400
_NAME_SURROGATE = 0x20000000  # The bit of a reparse tag that says that it stands for another name.
_DACL_SECURITY_INFORMATION = 0x4
_LOCKFILE_FAIL_IMMEDIATELY = 0x1
_LOCKFILE_EXCLUSIVE_LOCK = 0x2
_CREATE_NO_WINDOW = 0x8000000  # Or a host without a console would flash one for each child.
_JOB_OBJECT_EXTENDED_LIMIT_INFORMATION = 9
_JOB_OBJECT_LIMIT_PROCESS_MEMORY = 0x100
_JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION = 0x400

_BASIC_INFO = struct.Struct("<4qI4x")  # FILE_BASIC_INFO
_HANDLE_INFO = struct.Struct("<I3q6I")  # BY_HANDLE_FILE_INFORMATION
_TAG_INFO = struct.Struct("<2I")  # FILE_ATTRIBUTE_TAG_INFO
_RENAME_INFO = struct.Struct("IPI")  # FILE_RENAME_INFO, up to the name
_OVERLAPPED = struct.Struct("PPQP")
_JOB_LIMITS = struct.Struct("2qI2NIN2I6Q4N")  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION
_TICKS_BEFORE_1970 = 116_444_736_000_000_000  # Times are in ticks of 100 ns since 1601.

_IN_USE = (_ERROR_SHARING_VIOLATION, _ERROR_LOCK_VIOLATION, _ERROR_USER_MAPPED_FILE)
_UNSUPPORTED = (_ERROR_INVALID_FUNCTION, _ERROR_NOT_SUPPORTED, _ERROR_INVALID_PARAMETER)
# Python gives all of these EINVAL, which would blame the name.
_ERRNOS = {
    _ERROR_HANDLE_DISK_FULL: errno.ENOSPC,
    _ERROR_DISK_QUOTA_EXCEEDED: errno.ENOSPC,
    _ERROR_PRIVILEGE_NOT_HELD: errno.EPERM,
    _ERROR_CANT_ACCESS_FILE: errno.EACCES,
}

if sys.platform == "win32":
    import msvcrt
    from ctypes.wintypes import BOOL, DWORD, HANDLE, INT, LPCWSTR, LPVOID, WIN32_FIND_DATAW

    # Our own instances, so that these signatures meet no other library's.
    _kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
    _advapi32 = ctypes.WinDLL("advapi32", use_last_error=True)

    def _declare(function: Any, result: type, *arguments: type) -> None:
        function.restype = result
        function.argtypes = arguments

    _declare(_kernel32.AssignProcessToJobObject, BOOL, HANDLE, HANDLE)
    _declare(_kernel32.CloseHandle, BOOL, HANDLE)
    _declare(_kernel32.CreateFileW, HANDLE, LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE)
    _declare(_kernel32.CreateJobObjectW, HANDLE, LPVOID, LPCWSTR)
    _declare(_kernel32.FindClose, BOOL, HANDLE)
    _declare(_kernel32.FindFirstFileW, HANDLE, LPCWSTR, LPVOID)
    _declare(_kernel32.FlushFileBuffers, BOOL, HANDLE)
    _declare(_kernel32.GetCurrentProcess, HANDLE)
    _declare(_kernel32.GetFileAttributesW, DWORD, LPCWSTR)
    _declare(_kernel32.GetFileInformationByHandle, BOOL, HANDLE, LPVOID)
    _declare(_kernel32.GetFileInformationByHandleEx, BOOL, HANDLE, INT, LPVOID, DWORD)
    _declare(_kernel32.GetVolumeInformationByHandleW, BOOL, HANDLE, LPVOID, DWORD, *[LPVOID] * 4, DWORD)
    _declare(_kernel32.LockFileEx, BOOL, HANDLE, DWORD, DWORD, DWORD, DWORD, LPVOID)
    _declare(_kernel32.SetFileAttributesW, BOOL, LPCWSTR, DWORD)
    _declare(_kernel32.SetFileInformationByHandle, BOOL, HANDLE, INT, LPVOID, DWORD)
    _declare(_kernel32.SetInformationJobObject, BOOL, HANDLE, INT, LPVOID, DWORD)
    _declare(_kernel32.UnlockFileEx, BOOL, HANDLE, DWORD, DWORD, DWORD, LPVOID)
    _declare(_advapi32.GetFileSecurityW, BOOL, LPCWSTR, DWORD, LPVOID, DWORD, LPVOID)
    _declare(_advapi32.SetFileSecurityW, BOOL, LPCWSTR, DWORD, LPVOID)


# Names

_MAX_NAME_UNITS = 255  # In UTF-16.
_MAX_DATABASE_PATH = 259 - len("-journal")
_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f]')
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|\Z)", re.IGNORECASE)
_LITERAL = "\\\\?\\"  # A path that starts so has no limit of 260 characters, and is taken as it is spelled.


def is_special(name: str) -> bool:
    """Whether Windows would refuse `name`, or read it as a drive, a stream, a device or another name."""
    return bool(_FORBIDDEN.search(name) or _DEVICE.match(name)) or name.endswith((".", " "))


def allowed_name(name: str) -> str:
    """The nearest name that is not special."""
    name = _FORBIDDEN.sub("_", name).rstrip(". ")
    return "_" + name if not name or _DEVICE.match(name) else name


def check_name(name: str) -> None:
    if is_special(name):
        raise OSError(errno.EINVAL, "Windows does not allow this name", name)
    if len(_utf16(name)) > 2 * _MAX_NAME_UNITS:
        raise OSError(errno.ENAMETOOLONG, "The name is too long", name)


def long_path(path: _Path) -> str:
    """The spelling of a path that works at any length, whatever the system's settings."""
    path = os.fspath(path).replace("/", "\\")
    if path.startswith((_LITERAL, "\\\\.\\")):
        return path
    drive, rest = ntpath.splitdrive(path)
    # `abspath` would also drop the dot that ends a name.
    path = ntpath.normpath(path) if drive and rest.startswith("\\") else ntpath.abspath(path)
    return _LITERAL + ("UNC" + path[1:] if path.startswith("\\\\") else path)


def listed_name(path: str) -> str | None:
    """The name that a listing shows for the last part of a path, which may be short or in another case.

    None if nothing is there. The path must hold no wildcard.
    """
    found = WIN32_FIND_DATAW()
    search = _kernel32.FindFirstFileW(long_path(path), ctypes.byref(found))
    if search == _INVALID_HANDLE_VALUE:
        error = _last_error(path)
        if isinstance(error, FileNotFoundError):
            return None
        raise error
    _kernel32.FindClose(search)
    return str(found.cFileName)


def database_uri(path: Path) -> str:
    """SQLite refuses the usual URI of a file on a share, and passes a long path on as it is."""
    if path.drive.startswith("\\\\") or len(str(path)) > _MAX_DATABASE_PATH:
        return "file:" + urllib.parse.quote(long_path(path), safe="", errors="surrogatepass")
    return path.as_uri()


def _utf16(text: str) -> bytes:
    return text.encode("utf-16-le", "surrogatepass")


# Handles and errors


def _last_error(path: str | None = None) -> OSError:
    code = ctypes.get_last_error()
    if code in _ERRNOS:
        return OSError(_ERRNOS[code], ctypes.FormatError(code), path)
    return OSError(None, ctypes.FormatError(code), path, code)


def _check(succeeded: int) -> None:
    if not succeeded:
        raise _last_error()


def _open(path: str, access: int, disposition: int = _OPEN_EXISTING, flags: int = _FILE_FLAG_OPEN_REPARSE_POINT) -> int:
    """A handle that lets others read, write, rename and delete. Python's own forbid the last two."""
    flags |= _FILE_FLAG_BACKUP_SEMANTICS
    handle: int = _kernel32.CreateFileW(path, access, _FILE_SHARE_READ_WRITE_DELETE, None, disposition, flags, None)
    if handle == _INVALID_HANDLE_VALUE:
        raise _last_error(path)
    return handle


@contextlib.contextmanager
def _opened(
    path: str, access: int, disposition: int = _OPEN_EXISTING, flags: int = _FILE_FLAG_OPEN_REPARSE_POINT
) -> Iterator[int]:
    handle = _open(path, access, disposition, flags)
    try:
        yield handle
    finally:
        _kernel32.CloseHandle(handle)


def _information(handle: int, kind: int, layout: struct.Struct) -> tuple[int, ...]:
    buffer = ctypes.create_string_buffer(layout.size)
    _check(_kernel32.GetFileInformationByHandleEx(handle, kind, buffer, layout.size))
    return layout.unpack(buffer)


def _set_information(handle: int, kind: int, data: bytes) -> None:
    _check(_kernel32.SetFileInformationByHandle(handle, kind, data, len(data)))


def _patiently(call: Callable[[], _Result], seconds: float) -> _Result:
    """Repeat a call while a file is in use. Windows also says "denied" of one that is being replaced or deleted."""
    wait = Wait(seconds)
    while True:
        try:
            return call()
        except OSError as error:
            if error.winerror not in (*_IN_USE, _ERROR_ACCESS_DENIED) or wait.is_over():
                raise
        with contextlib.suppress(TimeoutError):
            wait.pause()


def _change(call: Callable[[], None], *paths: str) -> None:
    """Rename or delete, as soon as no one else has the files open. The last path is that of the file to do away with.

    Whoever has that open may be saving it, and the caller has kept only what it held before.
    """
    target = paths[-1]
    looks: list[object] = []

    def attempt() -> None:
        if looks and looks[0] != _content_stamp(target):
            with contextlib.suppress(FileNotFoundError), _opened(target, _DELETE):
                pass  # While it is still in use, this fails, and the wait goes on.
            raise ChangedMeanwhileError(errno.EBUSY, "Another program has written to the file")
        try:
            call()
        except OSError:
            if not looks:
                looks.append(_content_stamp(target))
            raise

    try:
        _patiently(attempt, CHANGE_SECONDS)
    except OSError as error:
        if error.winerror in _IN_USE or (error.winerror == _ERROR_ACCESS_DENIED and all(map(_may_delete, paths))):
            raise HeldOpenError(errno.EBUSY, "The file is open in another program") from None
        raise


def _content_stamp(path: str) -> object:
    """Without the time of change, which our own attempts move."""
    try:
        status = lstat(path)
    except OSError:
        return None
    return (status.st_ino, status.st_size, status.st_mtime_ns) if kind_of(status) == "file" else None


def _may_delete(path: str) -> bool:
    """Whether the access list permits it. Then a refusal was for an open handle."""
    try:
        with _opened(path, _DELETE):
            return True
    except OSError as error:
        return error.winerror != _ERROR_ACCESS_DENIED


# Looking at files


def lstat(path: _Path) -> os.stat_result:
    """It opens the entry, since a folder's listing can lag behind a file, and has no time of change."""
    path = long_path(path)
    try:
        handle = _open(path, _FILE_READ_ATTRIBUTES)
    except PermissionError:
        return _patiently(lambda: _listed_status(os.lstat(path)), OPEN_SECONDS)  # Python then asks the folder.
    try:
        return _status(handle)
    finally:
        _kernel32.CloseHandle(handle)


def fstat(fd: int) -> os.stat_result:
    return _status(msvcrt.get_osfhandle(fd))


def _status(handle: int) -> os.stat_result:
    buffer = ctypes.create_string_buffer(_HANDLE_INFO.size)
    _check(_kernel32.GetFileInformationByHandle(handle, buffer))
    _attributes, _created, _read, _written, device, size_high, size_low, links, id_high, id_low = _HANDLE_INFO.unpack(
        buffer
    )
    _created, _read, written, changed, attributes = _information(handle, _FILE_BASIC_INFO, _BASIC_INFO)
    return _stat_result(
        _mode(attributes, _reparse_tag(handle, attributes)),
        inode=id_high << 32 | id_low,
        device=device,
        links=links,
        size=size_high << 32 | size_low,
        mtime_ns=(written - _TICKS_BEFORE_1970) * 100,
        ctime_ns=((changed or written) - _TICKS_BEFORE_1970) * 100,  # FAT keeps no time of change.
    )


def _listed_status(listed: os.stat_result) -> os.stat_result:
    return _stat_result(
        _mode(listed.st_file_attributes, listed.st_reparse_tag),
        inode=listed.st_ino,
        device=listed.st_dev,
        links=1,
        size=listed.st_size,
        mtime_ns=listed.st_mtime_ns,
        ctime_ns=listed.st_mtime_ns,
    )


def _stat_result(
    mode: int, *, inode: int, device: int, links: int, size: int, mtime_ns: int, ctime_ns: int
) -> os.stat_result:
    times: dict[str, float] = {}
    for field, nanoseconds in (("st_atime", mtime_ns), ("st_mtime", mtime_ns), ("st_ctime", ctime_ns)):
        seconds, rest = divmod(nanoseconds, 10**9)
        times[field] = seconds + rest * 1e-9  # Rounded as Python does, so that a listing gives the same number.
        times[field + "_ns"] = nanoseconds
    whole_seconds = (mtime_ns // 10**9, mtime_ns // 10**9, ctime_ns // 10**9)
    return os.stat_result((mode, inode, device, links, 0, 0, size, *whole_seconds), times)


def _reparse_tag(handle: int, attributes: int) -> int:
    if not attributes & stat.FILE_ATTRIBUTE_REPARSE_POINT:
        return 0
    _attributes, tag = _information(handle, _FILE_ATTRIBUTE_TAG_INFO, _TAG_INFO)
    return tag


def _mode(attributes: int, reparse_tag: int) -> int:
    """A junction is a link. Other reparse points, such as OneDrive's placeholders, are plain files and folders."""
    if reparse_tag & _NAME_SURROGATE:
        return stat.S_IFLNK | 0o777
    if attributes & stat.FILE_ATTRIBUTE_DIRECTORY:
        return stat.S_IFDIR | 0o777  # On a folder, "read-only" only marks one that Explorer has customized.
    return stat.S_IFREG | (0o444 if attributes & stat.FILE_ATTRIBUTE_READONLY else 0o666)


class _Link(NamedTuple):
    """A listing's entry for a link. Python's own would call a junction a folder."""

    name: str
    path: str
    status: os.stat_result

    def is_file(self, *, follow_symlinks: bool) -> bool:
        return follow_symlinks and os.path.isfile(self.path)

    def is_dir(self, *, follow_symlinks: bool) -> bool:
        return follow_symlinks and os.path.isdir(self.path)

    def is_symlink(self) -> bool:
        return True

    def stat(self, *, follow_symlinks: bool) -> os.stat_result:
        return os.stat(self.path) if follow_symlinks else self.status


@contextlib.contextmanager
def scandir(path: _Path) -> Iterator[Iterator[os.DirEntry[str]]]:
    with os.scandir(long_path(path)) as entries:
        yield map(_entry, entries)


def _entry(entry: os.DirEntry[str]) -> os.DirEntry[str]:
    listed = entry.stat(follow_symlinks=False)  # It came with the listing.
    if listed.st_reparse_tag & _NAME_SURROGATE:
        return cast(os.DirEntry[str], _Link(entry.name, entry.path, _listed_status(listed)))
    return entry


# Opening files


def open_for_reading(path: _Path) -> int:
    return _descriptor(long_path(path), _GENERIC_READ, _OPEN_EXISTING, os.O_RDONLY)


def _descriptor(path: str, access: int, disposition: int, flags: int) -> int:
    """A binary descriptor that no child inherits. A link is refused."""
    try:
        handle = _patiently(lambda: _open_content(path, access, disposition), OPEN_SECONDS)
    except OSError as error:
        if error.winerror in _IN_USE:
            raise HeldOpenError(errno.EACCES, "The file is open in another program") from None
        raise
    try:
        return msvcrt.open_osfhandle(handle, flags | os.O_NOINHERIT)
    except BaseException:
        _kernel32.CloseHandle(handle)
        raise


def _open_content(path: str, access: int, disposition: int) -> int:
    with contextlib.ExitStack() as unless_plain:
        handle = _open(path, access, disposition)
        unless_plain.callback(_kernel32.CloseHandle, handle)
        *_times, attributes = _information(handle, _FILE_BASIC_INFO, _BASIC_INFO)
        tag = _reparse_tag(handle, attributes)
        if not tag:
            unless_plain.pop_all()
            return handle
    if tag & _NAME_SURROGATE:
        raise OSError(errno.ELOOP, "A link is never followed")
    return _open(path, access, flags=0)  # The content of a placeholder comes from the driver that made it.


class Snapshot(io.BufferedReader):
    """A private copy of a file, whose `status` is that of the original."""

    status: os.stat_result


def status_of(stream: IO[bytes]) -> os.stat_result:
    return stream.status if isinstance(stream, Snapshot) else fstat(stream.fileno())


def unobtrusive(stream: IO[bytes]) -> IO[bytes]:
    """The same bytes, from a stream that keeps no one from changing the file, unless that would take a long copy.

    No disk lets a folder be moved while a file in it is open, and only NTFS lets an open file be replaced. Moving
    the open file aside first would leave an instant, and after a crash for ever, with no file under the name.
    """
    with contextlib.ExitStack() as original:
        original.enter_context(stream)
        status = fstat(stream.fileno())
        if status.st_size <= COPIED_BYTES:
            snapshot = Snapshot(io.BytesIO(stream.read(status.st_size)))
        elif copy := _temporary_copy(stream, status.st_size):
            snapshot = Snapshot(copy)
        else:
            original.pop_all()
            return stream
    snapshot.status = status
    return snapshot


def _temporary_copy(stream: IO[bytes], size: int) -> io.FileIO | None:
    """None if there is no need for one, or no room."""
    if size > COPIED_BYTES_WITHOUT_POSIX_RENAME or _renames_as_posix(stream.fileno()):
        return None
    try:
        with tempfile.TemporaryFile() as copy:
            while block := stream.read(BLOCK):
                copy.write(block)
            copy.seek(0)
            return io.FileIO(os.dup(copy.fileno()))  # The system removes it when this too is closed.
    except OSError:
        stream.seek(0)  # If it was the read that failed, the caller will meet that again.
        return None


def _renames_as_posix(fd: int) -> bool:
    flags = DWORD()
    _kernel32.GetVolumeInformationByHandleW(msvcrt.get_osfhandle(fd), None, 0, None, None, ctypes.byref(flags), None, 0)
    return bool(flags.value & _FILE_SUPPORTS_POSIX_UNLINK_RENAME)


# Changing files


def fchmod(fd: int, mode: int) -> None:
    """All that a mode can say here is whether the file is read-only."""
    handle = msvcrt.get_osfhandle(fd)
    *_times, attributes = _information(handle, _FILE_BASIC_INFO, _BASIC_INFO)
    wanted = attributes & ~stat.FILE_ATTRIBUTE_READONLY
    if not mode & stat.S_IWUSR:
        wanted |= stat.FILE_ATTRIBUTE_READONLY
    if wanted != attributes:  # A zero leaves its field as it is.
        _set_information(handle, _FILE_BASIC_INFO, _BASIC_INFO.pack(0, 0, 0, 0, wanted or stat.FILE_ATTRIBUTE_NORMAL))


def utime(path: _Path, times: tuple[float, float]) -> None:
    """Python opens the file for this in a way that no other handle may share."""
    _patiently(lambda: os.utime(long_path(path), times), CHANGE_SECONDS)


def replace(source: _Path, target: _Path) -> None:
    old, new = long_path(source), long_path(target)
    _change(lambda: _replace(old, new), old, new)


def _replace(source: str, target: str) -> None:
    try:
        os.replace(source, target)
    except PermissionError:  # The target may be open, or read-only.
        name = _utf16(target)
        order = _RENAME_INFO.pack(_RENAME_AS_POSIX, 0, len(name)) + name + bytes(4)
        if _as_posix(source, _FILE_RENAME_INFO_EX, order):
            return
        if not _is_read_only(target):
            raise
        with _writable(target):
            os.replace(source, target)


def unlink(path: _Path) -> None:
    name = long_path(path)
    _change(lambda: _unlink(name), name)


def _unlink(path: str) -> None:
    if _as_posix(path, _FILE_DISPOSITION_INFO_EX, struct.pack("I", _DELETE_AS_POSIX)):
        return
    # Here a deleted file keeps its name until its last handle is closed, so it gets another first.
    folder, name = ntpath.split(path)
    if not name.startswith(RESERVED):
        aside = ntpath.join(folder, temporary_name())
        with contextlib.suppress(OSError):  # A full disk has no room for a name.
            os.rename(path, aside)
            try:
                _delete(aside)
                return
            except OSError:
                os.rename(aside, path)
    _delete(path)


def _delete(path: str) -> None:
    with _writable(path) if _is_read_only(path) else contextlib.nullcontext():
        os.unlink(path)


def rmdir(path: _Path) -> None:
    name = long_path(path)
    wait = Wait(OPEN_SECONDS)
    while True:
        try:
            return _change(lambda: _rmdir(name), name)
        except OSError as error:
            # A file that was deleted while someone was looking at it goes in a moment.
            if error.winerror != _ERROR_DIR_NOT_EMPTY or wait.is_over() or not _looks_empty(name):
                raise
        with contextlib.suppress(TimeoutError):
            wait.pause()


def _rmdir(path: str) -> None:
    with _writable(path) if _is_read_only(path) else contextlib.nullcontext():
        os.rmdir(path)


def _looks_empty(folder: str) -> bool:
    with os.scandir(folder) as entries:
        return all(entry.name.startswith(RESERVED) for entry in entries)


def _as_posix(path: str, kind: int, order: bytes) -> bool:
    """Rename or delete in the way that open handles do not hinder. False on a disk or a Windows that cannot."""
    with _opened(path, _DELETE) as handle:
        try:
            _set_information(handle, kind, order)
        except OSError as error:
            if error.winerror in _UNSUPPORTED:
                return False
            raise
    return True


def _attributes(path: str) -> int:
    """Those of a link itself. 0 if they cannot be had."""
    attributes: int = _kernel32.GetFileAttributesW(path)
    return 0 if attributes == _INVALID_FILE_ATTRIBUTES else attributes


def _is_read_only(path: str) -> bool:
    return bool(_attributes(path) & stat.FILE_ATTRIBUTE_READONLY)


@contextlib.contextmanager
def _writable(path: str) -> Iterator[None]:
    """For a block that does away with a read-only entry. If that fails, the entry is read-only again."""
    os.chmod(path, stat.S_IWRITE)
    try:
        yield
    except OSError:
        with contextlib.suppress(OSError):
            os.chmod(path, stat.S_IREAD)
        raise


def _carry_over(old: str, new: str) -> None:
    """Give a file's successor its access list, and hide it if that was hidden, as far as we are allowed to."""
    attributes = _attributes(old)
    if not attributes:
        return
    if hidden := attributes & (stat.FILE_ATTRIBUTE_HIDDEN | stat.FILE_ATTRIBUTE_SYSTEM):
        _kernel32.SetFileAttributesW(new, _attributes(new) | hidden)
    access_list = _access_list(old)
    if access_list and access_list != _access_list(new):
        _advapi32.SetFileSecurityW(new, _DACL_SECURITY_INFORMATION, access_list)


def _access_list(path: str) -> bytes | None:
    size = DWORD()
    _advapi32.GetFileSecurityW(path, _DACL_SECURITY_INFORMATION, None, 0, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    if size.value and _advapi32.GetFileSecurityW(path, _DACL_SECURITY_INFORMATION, buffer, size, ctypes.byref(size)):
        return buffer.raw
    return None


# Locks

_LOCK_FILE = "folders"


class LockedByte:
    """A lock on one byte of a file, which may lie past its end. It ends with its process."""

    def __init__(self, path: _Path, offset: int = 0) -> None:
        self._fd = _descriptor(long_path(path), _GENERIC_READ | _GENERIC_WRITE, _OPEN_ALWAYS, os.O_RDWR)
        self._handle = msvcrt.get_osfhandle(self._fd)
        self._offset = offset
        self._waiters = offset + 1
        self._held: set[int] = set()

    def try_lock(self, *, shared: bool = False) -> bool:
        return self._try(self._offset, shared=shared)

    def lock(self, timeout: float, *, shared: bool) -> None:
        """As with `FolderLock`, whoever has waited long goes first. Such a waiter locks the next byte to say so."""
        wait = Wait(timeout)
        while not wait.has_been_long():
            if self._try_unless_awaited(shared=shared):
                return
            with contextlib.suppress(TimeoutError):
                wait.pause()
        while not self.try_lock(shared=shared):
            if self._waiters not in self._held:
                self._try(self._waiters, shared=True)
            wait.pause()
        if self._waiters in self._held:
            self._unlock(self._waiters)

    def share_after_waiters(self, timeout: float) -> None:
        """For holders that overlap so much that a waiter would otherwise never have a turn."""
        wait = Wait(timeout)
        while not self._try_unless_awaited(shared=True):
            wait.pause()

    def release(self) -> None:
        for offset in list(self._held):  # After a mere close, the system may take its time.
            self._unlock(offset)
        os.close(self._fd)

    def _try_unless_awaited(self, *, shared: bool) -> bool:
        if not self._try(self._waiters, shared=False):
            return False
        self._unlock(self._waiters)
        return self.try_lock(shared=shared)

    def _try(self, offset: int, *, shared: bool) -> bool:
        flags = _LOCKFILE_FAIL_IMMEDIATELY if shared else _LOCKFILE_FAIL_IMMEDIATELY | _LOCKFILE_EXCLUSIVE_LOCK
        if _kernel32.LockFileEx(self._handle, flags, 0, 1, 0, _place(offset)):
            self._held.add(offset)
            return True
        if ctypes.get_last_error() != _ERROR_LOCK_VIOLATION:
            raise _last_error()
        return False

    def _unlock(self, offset: int) -> None:
        self._held.remove(offset)
        _kernel32.UnlockFileEx(self._handle, 0, 1, 0, _place(offset))


def _place(offset: int) -> object:
    return ctypes.create_string_buffer(_OVERLAPPED.pack(0, 0, offset, 0))


def try_lock(path: _Path) -> LockedByte | None:
    """Lock a file, unless it is locked."""
    with contextlib.ExitStack() as unless_locked:
        lock = LockedByte(path)
        unless_locked.callback(lock.release)
        if not lock.try_lock():
            return None
        unless_locked.pop_all()
    return lock


@contextlib.contextmanager
def _folder_lock(name: str, locks: str, timeout: float, *, shared: bool) -> Iterator[None]:
    with _named_lock(name, locks) as lock:
        lock.lock(timeout, shared=shared)
        yield


@contextlib.contextmanager
def database_gate(name: str, locks: _Path, timeout: float, *, to_delete: bool) -> Iterator[None]:
    with _named_lock(f"database {name}", locks) as lock:
        if to_delete:
            lock.lock(timeout, shared=False)
        else:
            lock.share_after_waiters(timeout)
        yield


@contextlib.contextmanager
def _named_lock(name: str, locks: _Path) -> Iterator[LockedByte]:
    """The name picks two bytes of one empty file, so no files pile up. The block takes the lock."""
    offset = 2 * int.from_bytes(hashlib.sha256(_utf16(name)).digest()[:7])
    file = ntpath.join(locks, _LOCK_FILE)
    try:
        lock = LockedByte(file, offset)
    except FileNotFoundError:
        os.makedirs(long_path(locks), 0o700, exist_ok=True)
        lock = LockedByte(file, offset)
    try:
        yield lock
    finally:
        lock.release()


def _real_path(path: str) -> str:
    """As far down as the system can tell it. Some cannot for a long path."""
    try:
        return ntpath.realpath(path)
    except OSError:
        above, name = ntpath.split(path)
        return ntpath.join(_real_path(above), name) if name else path


# Folders


class WindowsFolder(PortableFolder):
    __slots__ = ("_claim",)

    # A spare name could not be removed again while another program has the file open, and would keep its bytes.
    undoes_unsynced = False

    def __init__(self, path: str, locks: str) -> None:
        super().__init__(path, locks)
        self._claim: contextlib.ExitStack | None = None

    def close(self) -> None:
        if self._claim:
            self._claim.close()

    @classmethod
    def top(cls, path: str, locks: str) -> Folder:
        return super().top(long_path(path), locks)

    def path(self, name: str) -> str:
        if name == ".":
            return self._path
        path = ntpath.join(self._path, "") + name
        # A file `nul` or `notes.` that another program has made can be reached. We make none.
        if _FORBIDDEN.search(name) or not is_special(name) or not _attributes(path):
            check_name(name)
        return path

    def enter(self, name: str) -> Folder:
        path = self.path(name)
        attributes = _attributes(path) & (stat.FILE_ATTRIBUTE_DIRECTORY | stat.FILE_ATTRIBUTE_REPARSE_POINT)
        if attributes != stat.FILE_ATTRIBUTE_DIRECTORY and kind_of(lstat(path)) != "folder":
            raise NotADirectoryError(errno.ENOTDIR, "Not a directory")
        return WindowsFolder(path, self._locks)

    def scan(self) -> list[os.DirEntry[str]]:
        with scandir(self._path) as entries:
            return list(entries)

    def rows(self) -> list[Row]:
        rows = []
        for entry in self.scan():
            with contextlib.suppress(FileNotFoundError):
                rows.append(row_of(entry.name, lstat(entry.path)))
        return rows

    def status(self, name: str) -> os.stat_result | None:
        try:
            return lstat(self.path(name))
        except FileNotFoundError:
            return None

    def open_file(self, name: str) -> int:
        return open_for_reading(self.path(name))

    def create_file(self, name: str, mode: int) -> int:
        return _descriptor(self.path(name), _GENERIC_READ | _GENERIC_WRITE, _CREATE_NEW, os.O_RDWR)

    def open_log(self, name: str) -> int:
        return _descriptor(self.path(name), _GENERIC_READ | _GENERIC_WRITE, _OPEN_ALWAYS, os.O_APPEND)

    def open_existing_log(self, name: str) -> int:
        return _descriptor(self.path(name), _GENERIC_READ | _GENERIC_WRITE, _OPEN_EXISTING, os.O_APPEND)

    def chmod(self, name: str, mode: int, *, durable: bool = False) -> None:
        if kind_of(lstat(self.path(name))) == "file":
            os.chmod(self.path(name), mode)

    def rename(self, name: str, folder: Folder, target: str) -> None:
        old, new = self.path(name), folder.path(target)
        if name.startswith(RESERVED):
            _carry_over(new, old)
        replace(old, new)
        if old != new and old.lower() == new.lower() and name in os.listdir(self._path):
            # Some disks take a change of case for no change. No sweep removes a file of the name in between.
            between = self.path(f"renaming-{os.urandom(8).hex()}")
            replace(old, between)
            replace(between, new)

    def link(self, name: str, folder: Folder, target: str) -> None:
        try:
            super().link(name, folder, target)
        except (FileNotFoundError, FileExistsError):
            raise
        except OSError as error:  # Disks without hard links refuse in many ways. A copy meets any real fault again.
            raise OSError(errno.ENOTSUP, error.strerror) from None

    def read_link(self, name: str) -> str:
        try:
            return super().read_link(name)
        except ValueError:  # Such as a link that WSL has made.
            raise PermissionError(errno.EACCES, "Python cannot read this kind of link") from None

    def symlink(self, name: str, target: str) -> None:
        try:
            super().symlink(name, target)
        except OSError as error:
            if error.winerror not in (_ERROR_PRIVILEGE_NOT_HELD, *_UNSUPPORTED):
                raise
        if self.status(name) is None:
            raise PermissionError(errno.EPERM, "Making a link needs NTFS, and Developer Mode or an administrator")

    def unlink(self, name: str) -> None:
        unlink(self.path(name))

    def rmdir(self, name: str) -> None:
        rmdir(self.path(name))

    def sync(self) -> None:
        """Where it can be done. Windows promises nothing for a folder, so a failure tells nothing."""
        with contextlib.suppress(OSError), _opened(self._path, _FILE_APPEND_DATA) as handle:
            _kernel32.FlushFileBuffers(handle)

    def locked(self, timeout: float, *, shared: bool = False) -> AbstractContextManager[None]:
        return _folder_lock(self._lock_name(), self._locks, timeout, shared=shared)

    def claim_for_writing(self) -> None:
        self._claim = contextlib.ExitStack()
        writers = self._claim.enter_context(_named_lock(f"writers {self._lock_name()}", self._locks))
        writers.lock(CHANGE_SECONDS, shared=True)  # It waits only for one who is asking, which takes an instant.

    def is_claimed_for_writing(self) -> bool | None:
        with _named_lock(f"writers {self._lock_name()}", self._locks) as writers:
            return not writers.try_lock()

    def _lock_name(self) -> str:
        """A folder cannot be locked, so its real path names a lock instead."""
        return ntpath.normcase(_real_path(self._path))


# Other processes and libraries


def pass_files(files: Sequence[IO[bytes]]) -> tuple[Sequence[int | str], dict[str, Any]]:
    """A child inherits no descriptors, but a temporary file has a name here for as long as it is open."""
    return [file.name for file in files], {"creationflags": _CREATE_NO_WINDOW}


def open_passed(file: int | str) -> IO[bytes]:
    return open(file, "rb", opener=lambda path, flags: open_for_reading(path))


def path_of(stream: IO[bytes]) -> str:
    return stream.name


@contextlib.contextmanager
def temporary_path() -> Iterator[str]:
    """Our handle can only delete. While DuckDB writes a file, that is all that it lets another handle do."""
    path = ntpath.join(tempfile.gettempdir(), temporary_name())
    with _opened(long_path(path), _DELETE, _CREATE_NEW, _FILE_FLAG_DELETE_ON_CLOSE):
        yield path


def cap_memory(size: int) -> None:
    """Let this process commit no more than `size` bytes, and end without a dialog if it crashes."""
    flags = _JOB_OBJECT_LIMIT_PROCESS_MEMORY | _JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION
    basic_limits = (0, 0, flags, 0, 0, 0, 0, 0, 0)
    io_counters = (0,) * 6
    limits = _JOB_LIMITS.pack(*basic_limits, *io_counters, min(size, sys.maxsize), 0, 0, 0)
    job = _kernel32.CreateJobObjectW(None, None)  # It lasts as long as the process.
    _check(job)
    _check(_kernel32.SetInformationJobObject(job, _JOB_OBJECT_EXTENDED_LIMIT_INFORMATION, limits, len(limits)))
    _check(_kernel32.AssignProcessToJobObject(job, _kernel32.GetCurrentProcess()))
