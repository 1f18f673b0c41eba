"""Skills on their way from a proposal to being installed. Nothing here runs one."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import attrs

from echo_storage.errors import (
    ConflictError,
    CorruptError,
    InvalidArgumentError,
    LimitError,
    NotFoundError,
    StorageError,
    quoted,
)
from echo_storage.layout import Layout, absolute, home_volume, host_volume
from echo_storage.records import MAX_YAML_BYTES, from_json, from_yaml
from echo_storage.units import MB
from echo_storage.volume import LocalVolume, blocks

Stage = Literal["evolved", "staged", "installed"]

_MANIFEST, _HANDLER, _RESULTS = "manifest.yaml", "handler.py", "eval_results.json"
_NAME = re.compile(r"\w[\w.-]{0,63}")
_LOCK, _SCRATCH = ".work/lock", ".work/scratch"
_MAX_ENTRIES, _MAX_BYTES = 10_000, 100 * MB


@attrs.frozen
class Skill:
    name: str
    stage: Stage
    path: Path
    manifest: dict[str, Any] = attrs.field(hash=False)


class SkillStore:
    """A skill is a folder: manifest.yaml with its `name`, handler.py, and optionally tests/ and eval_results.json."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._volume = layout, home_volume(layout, layout.skills_dir)

    def stage(self, source: str | os.PathLike[str]) -> Skill:
        """Move the skill of this name out of evolved/, or copy the one at this path."""
        if isinstance(source, str) and _NAME.fullmatch(source):
            source = self._layout.evolved_skills_dir / source
        path = absolute("A skill's folder", source)
        with self._scratch() as scratch:
            if path.parent == self._layout.evolved_skills_dir:
                key = f"evolved/{path.name}"
            else:
                self._copy(host_volume(self._layout, path.parent, ""), path.name, key := scratch)
            name = _inspect(self._volume.child(key, label=path.name))["name"]
            self._volume.move(key, f"staged/{name}")
            return self.get(name, "staged")

    def approve(self, name: str, *, replace: bool = False) -> Skill:
        """Install a staged skill, after checking it again. Only `replace` lets it take another's place."""
        with self._scratch() as scratch:
            staged, installed = self._existing(name, "staged"), f"installed/{name}"
            if _inspect(self._volume.child(staged))["name"] != name:
                raise CorruptError(f"The manifest of {name} gives another name now. Reject it, and stage it again.")
            if replacing := self._volume.stat(installed):
                if not replace:
                    raise ConflictError(f"The skill {name} is installed already. To replace it, set replace.")
                self._volume.move(installed, scratch)
            try:
                self._volume.move(staged, installed)
            except StorageError:
                if replacing:
                    self._volume.move(scratch, installed)
                raise
            return self.get(name)

    def reject(self, name: str) -> None:
        """Delete a staged skill."""
        self._remove(name, "staged")

    def uninstall(self, name: str) -> None:
        self._remove(name, "installed")

    def get(self, name: str, stage: Stage = "installed") -> Skill:
        key = self._existing(name, stage)
        return Skill(name, stage, self._layout.skills_dir / key, _manifest(self._volume.child(key)))

    def names(self, stage: Stage = "installed") -> Sequence[str]:
        found = self._volume.child(_checked(stage)).list()
        return sorted(each.key for each in found if each.kind == "folder" and _NAME.fullmatch(each.key))

    def _remove(self, name: str, stage: Stage) -> None:
        with self._scratch() as scratch:
            self._volume.move(self._existing(name, stage), scratch)

    def _existing(self, name: str, stage: Stage) -> str:
        if isinstance(name, str) and _NAME.fullmatch(name) and self._volume.stat(key := f"{_checked(stage)}/{name}"):
            return key
        raise NotFoundError(f"No skill {quoted(name)} is {stage}. See names().")

    def _copy(self, outside: LocalVolume, folder: str, target: str) -> None:
        _inspect(source := outside.child(folder))
        for node in source.walk():
            if node.kind == "folder":
                self._volume.mkdir(f"{target}/{node.key}")
                continue
            with node.open() as stream:
                self._volume.put(f"{target}/{node.key}", blocks(stream), mode=0o600 | source.mode(node.key) & 0o100)

    @contextlib.contextmanager
    def _scratch(self) -> Iterator[str]:
        """Under the lock, a key where a skill can be put together or taken apart unseen."""
        with self._volume.lock(_LOCK):
            self._volume.erase(_SCRATCH)
            try:
                yield _SCRATCH
            finally:
                with contextlib.suppress(StorageError):
                    self._volume.erase(_SCRATCH)


def _checked(stage: Stage) -> str:
    if stage not in ("evolved", "staged", "installed"):
        raise InvalidArgumentError(f"A stage is 'evolved', 'staged' or 'installed', not {quoted(stage)}.")
    return stage


def _inspect(folder: LocalVolume) -> dict[str, Any]:
    """The manifest of a folder that is fit to be a skill."""
    manifest, size, files = _manifest(folder), 0, set()
    for count, node in enumerate(folder.walk()):
        if node.kind not in ("file", "folder"):
            raise folder.wrong_kind(node.key, node.kind)
        if count >= _MAX_ENTRIES or (size := size + node.stat().size) > _MAX_BYTES:
            raise LimitError(f"{folder.label} has over {_MAX_ENTRIES:,} files or 100 MB, the limit for a skill.")
        files.update([node.key] * (node.kind == "file"))
    if _HANDLER not in files:
        raise CorruptError(f"{folder.label} has no {_HANDLER}. Add one.")
    if _RESULTS in files:
        from_json(folder.read(_RESULTS), folder.show(_RESULTS))
    return manifest


def _manifest(folder: LocalVolume) -> dict[str, Any]:
    manifest = from_yaml(folder.read(_MANIFEST, size=MAX_YAML_BYTES + 1), folder.show(_MANIFEST))
    if not isinstance(manifest, dict) or not isinstance(name := manifest.get("name"), str) or not _NAME.fullmatch(name):
        raise CorruptError(f"{folder.show(_MANIFEST)} needs a 'name:' of up to 64 letters, digits, '_', '-' and '.'.")
    return manifest
