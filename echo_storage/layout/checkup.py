"""Finding, and putting right, what makes a home or a workspace unsafe."""

import os
from collections.abc import Iterator
from pathlib import Path

import attrs

from echo_storage.config import plaintext_secrets
from echo_storage.errors import NotFoundError
from echo_storage.layout.places import Places
from echo_storage.layout.volumes import home_volume, workspace_volume
from echo_storage.volume import LocalVolume, OpenFile

_IGNORE_FILE = ".gitignore"
_IGNORE_LINES = (b"/memory/", b"/sessions/", b"/knowledge/local_docs/")


@attrs.frozen
class Problem:
    """Something that `Layout.check` found. `code` is `loose_mode`, `plaintext_secret` or `not_ignored`."""

    code: str
    path: Path
    message: str
    fixed: bool = False

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" + (" (fixed)" if self.fixed else "")


def find_problems(places: Places, workspace_config: object, *, fix: bool) -> Iterator[Problem]:
    if os.name == "posix":
        yield from _loose_modes(home_volume(places, places.home), places.home, [""], fix)
    if (data := places.workspace_data_dir) is None:
        return
    for key in plaintext_secrets(workspace_config):
        message = f"{key} looks like a secret, in a file meant for version control. Move it to the credential store."
        yield Problem("plaintext_secret", data / "config.yaml", message)
    if not data.is_dir():
        return
    volume = workspace_volume(places)
    if os.name == "posix":
        yield from _loose_modes(volume, data, [line.decode().strip("/") for line in _IGNORE_LINES], fix)
    missing = _missing_lines(volume.read(_IGNORE_FILE) if volume.stat(_IGNORE_FILE) else b"")
    if missing and fix:
        add_ignore_lines(volume)
    for line in missing:
        yield Problem("not_ignored", data / _IGNORE_FILE, f"git does not ignore {line.decode()[1:]}.", fix)


def add_ignore_lines(volume: LocalVolume) -> None:
    """Make git ignore the workspace's private folders. The project's own ignore file is left alone."""

    def add(old: OpenFile | None) -> bytes | None:
        text = old.read() if old else b""
        if not (missing := _missing_lines(text)):
            return None
        end = b"\r\n" if b"\r\n" in text else b"\n"
        return text + (end if text and not text.endswith(b"\n") else b"") + b"".join(line + end for line in missing)

    volume.update(_IGNORE_FILE, add)


def _missing_lines(text: bytes) -> list[bytes]:
    present = {line.strip().strip(b"/") for line in text.removeprefix(b"\xef\xbb\xbf").splitlines()}
    return [line for line in _IGNORE_LINES if line.strip(b"/") not in present]


def _loose_modes(volume: LocalVolume, root: Path, tops: list[str], fix: bool) -> Iterator[Problem]:
    for top in tops:
        if (entry := volume.stat(top)) is None or entry.kind != "folder":
            continue
        for key in [top, *(node.key for node in volume.walk(top) if node.kind in ("file", "folder"))]:
            try:
                if (mode := volume.mode(key)) & 0o077 and fix:
                    volume.set_mode(key, mode & 0o700)
            except NotFoundError:
                continue
            if mode & 0o077:
                yield Problem("loose_mode", root / key, f"mode {mode:03o} lets other users in.", fix)
