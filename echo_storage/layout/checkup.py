"""Finding, and putting right, what makes a home or a workspace unsafe."""

import codecs
import os
from collections.abc import Iterator
from pathlib import Path

import attrs

from echo_storage.config import plaintext_secrets
from echo_storage.errors import NotFoundError
from echo_storage.layout.places import CONFIG_FILE, PRIVATE_WORKSPACE_FOLDERS, WORKSPACE_IGNORE_FILE, Places
from echo_storage.layout.volumes import home_volume, workspace_volume
from echo_storage.volume import LocalVolume, OpenFile

_OWNER_BITS = 0o700
_OTHERS_BITS = 0o077


@attrs.frozen
class Problem:
    """Something that `Layout.check` found.

    Attributes:
        code: The kind of problem: `loose_mode`, `plaintext_secret` or `not_ignored`.
        path: The file or folder that has it.
        message: What is wrong, in a sentence.
        fixed: Whether `check(fix=True)` has put it right.
    """

    code: str
    path: Path
    message: str
    fixed: bool = False

    def __str__(self) -> str:
        text = f"{self.path}: {self.message}"
        return f"{text} (fixed)" if self.fixed else text


def find_problems(places: Places, workspace_config: object, *, fix: bool) -> Iterator[Problem]:
    yield from _loose_modes(home_volume(places, places.home), places.home, "", fix)
    if (data_dir := places.workspace_data_dir) is None:
        return
    for key in plaintext_secrets(workspace_config):
        message = f"{key} looks like a secret, in a file meant for version control. Move it to the credential store."
        yield Problem("plaintext_secret", data_dir / CONFIG_FILE, message)
    if not data_dir.is_dir():
        return
    volume = workspace_volume(places)
    for folder in PRIVATE_WORKSPACE_FOLDERS:
        yield from _loose_modes(volume, data_dir, folder, fix)
    yield from _missing_ignore_lines(volume, data_dir, fix)


def add_ignore_lines(volume: LocalVolume) -> None:
    """Make git ignore the workspace's private folders. The project's own ignore file is left alone."""

    def add(old: OpenFile | None) -> bytes | None:
        text = old.read() if old else b""
        if not (folders := _not_ignored(text)):
            return None
        line_end = b"\r\n" if b"\r\n" in text else b"\n"
        if text and not text.endswith(b"\n"):
            text += line_end
        return text + b"".join(f"/{folder}/".encode() + line_end for folder in folders)

    volume.update(WORKSPACE_IGNORE_FILE, add)


def _missing_ignore_lines(volume: LocalVolume, data_dir: Path, fix: bool) -> Iterator[Problem]:
    text = volume.read(WORKSPACE_IGNORE_FILE) if volume.stat(WORKSPACE_IGNORE_FILE) else b""
    folders = _not_ignored(text)
    if folders and fix:
        add_ignore_lines(volume)
    for folder in folders:
        yield Problem("not_ignored", data_dir / WORKSPACE_IGNORE_FILE, f"git does not ignore {folder}/.", fix)


def _not_ignored(ignore_file: bytes) -> list[str]:
    """The private folders that have no line in an ignore file."""
    ignored = {line.strip().strip(b"/") for line in ignore_file.removeprefix(codecs.BOM_UTF8).splitlines()}
    return [folder for folder in PRIVATE_WORKSPACE_FOLDERS if folder.encode() not in ignored]


def _loose_modes(volume: LocalVolume, root: Path, folder: str, fix: bool) -> Iterator[Problem]:
    """What other users may reach in a folder of `volume`, which lies at `root`."""
    if os.name != "posix":
        return
    if (entry := volume.stat(folder)) is None or entry.kind != "folder":
        return
    inside = [node.key for node in volume.walk(folder) if node.kind in ("file", "folder")]
    for key in [folder, *inside]:
        try:
            mode = volume.mode(key)
            if not mode & _OTHERS_BITS:
                continue
            if fix:
                volume.set_mode(key, mode & _OWNER_BITS)
        except NotFoundError:
            continue
        yield Problem("loose_mode", root / key, f"mode {mode:03o} lets other users in.", fix)
