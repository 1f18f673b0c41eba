"""Bringing content into a space: uploads, copies, and moves from another space."""

import itertools
import unicodedata

from echo_storage.errors import ConflictError, InvalidPathError
from echo_storage.spaces.content import Content
from echo_storage.spaces.paths import check_size
from echo_storage.spaces.results import FileInfo
from echo_storage.spaces.space import Space
from echo_storage.text.file_names import safe_name
from echo_storage.volume import join
from echo_storage.volume.streams import spooled

UPLOADS = "uploads"


def upload(space: Space, file_name: str, content: Content) -> FileInfo:
    """Store under the first free name. The content is held, as a rival may take a name at the last moment."""
    taken: set[str] = set()
    with spooled(space.meter(f"{UPLOADS}/{safe_name(file_name)}")(content)) as held:
        for number in itertools.count(1):
            key = f"{UPLOADS}/{safe_name(file_name, number)}"
            forms = {unicodedata.normalize(form, key) for form in ("NFC", "NFD")} - {key}
            if key in taken or any(len(form.encode()) < 256 and space.files.stat(form) for form in forms):
                continue
            try:
                held.seek(0)
                return space.write(key, held, overwrite=False)
            except ConflictError:
                taken = {entry.key for entry in space.files.list(UPLOADS)}
    raise AssertionError("unreachable")


def copy(source: Space, key: str, target: Space, new_key: str, *, overwrite: bool) -> dict[str, str | None]:
    """Copy a file or a folder. Returns the keys that were copied: files with their hashes, folders with None."""
    target.check_writable(new_key)
    if (entry := source.files.stat(key)) is None:
        raise source.files.missing(key)
    if entry.kind != "folder":
        return {key: _copy_file(source, key, target, new_key, overwrite)}
    if source is target and (not key or f"{new_key}/".startswith(key + "/")):
        raise InvalidPathError(f"{source.files.show(key)} cannot be copied into itself. Choose another place.")
    if target.files.stat(new_key):
        raise target.files.taken(new_key)
    # All that can be known to fail is checked before anything is made.
    plan, total = [], 0
    for node in source.files.walk(key, select=lambda _, nodes: [each for each in nodes if not source.hides(each.key)]):
        if node.kind not in ("file", "folder"):
            raise source.files.wrong_kind(node.key, node.kind)
        check_size(target.files.show(to := join(new_key, node.key.removeprefix(key).lstrip("/"))))
        target.check_writable(to)
        plan.append((node.key, node.kind, to))
        total += node.stat().size
    target.quota.check(total)
    copied: dict[str, str | None] = {key: None}
    target.files.mkdir(new_key)
    for each, kind, to in plan:
        copied[each] = _copy_file(source, each, target, to, False) if kind == "file" else None
        if kind == "folder":
            target.files.mkdir(to)
    return copied


def move(source: Space, key: str, target: Space, new_key: str, *, overwrite: bool) -> None:
    """Copy, then delete exactly what was copied: what was written meanwhile stays, and is a conflict."""
    source.check_removable(key)
    if source.shares_files(key, target, new_key):
        raise InvalidPathError(f"{source.files.show(key)} cannot be moved onto itself. Choose another place.")
    for each, sha256 in reversed(copy(source, key, target, new_key, overwrite=overwrite).items()):
        source.delete(each, recursive=False, if_sha256=sha256)


def _copy_file(source: Space, key: str, target: Space, new_key: str, overwrite: bool) -> str | None:
    with source.files.open(key) as stream:
        return target.write(new_key, stream, overwrite=overwrite).sha256
