"""Skills on their way from a proposal to being installed. Nothing here runs one."""

import contextlib
import os
import stat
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
from echo_storage.layout.places import EVOLVED_SKILLS, INSTALLED_SKILLS, SKILLS_WORK, STAGED_SKILLS
from echo_storage.records import from_json
from echo_storage.state.skill_formats import HANDLER, NAME, check_folder_name, is_agent_skill, read_manifest
from echo_storage.units import MB
from echo_storage.volume import LocalVolume, blocks

Stage = Literal["evolved", "staged", "installed"]

_STAGE_FOLDERS = {"evolved": EVOLVED_SKILLS, "staged": STAGED_SKILLS, "installed": INSTALLED_SKILLS}
_LOCK = f"{SKILLS_WORK}/lock"
_SCRATCH = f"{SKILLS_WORK}/scratch"
_RESULTS = "eval_results.json"
_MAX_ENTRIES = 10_000
_MAX_BYTES = 100 * MB


@attrs.frozen
class Skill:
    """A skill at one stage.

    Attributes:
        name: The name of its folder.
        stage: `"evolved"`, `"staged"` or `"installed"`.
        path: Its folder.
        manifest: What its `manifest.yaml` says, or the front matter of its `SKILL.md`.
    """

    name: str
    stage: Stage
    path: Path
    manifest: dict[str, Any] = attrs.field(hash=False)


class SkillStore:
    """The home's skills, which go from `evolved/` through `staged/` to `installed/`.

    A skill is a folder. In the Agent Skills format it has `SKILL.md`, which starts with its `name` and `description`.
    Otherwise it has `manifest.yaml` with its `name`, `handler.py`, and optionally `tests/` and `eval_results.json`.

    Args:
        layout: The home that the skills are in.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._volume = home_volume(layout, layout.skills_dir)

    def stage(self, source: str | os.PathLike[str]) -> Skill:
        """Check a skill, and put it up for approval under the name that its manifest gives.

        Args:
            source: The name or path of a folder in `evolved/`, which is moved, or the path of any other, which is
                copied.

        Returns:
            The staged skill.

        Raises:
            NotFoundError: There is no such folder, or it has neither a manifest nor `SKILL.md`.
            CorruptError: Its manifest or `eval_results.json` is malformed, it has no `handler.py`, or its `SKILL.md`
                breaks the specification, as by giving another name than the folder's.
            AccessDeniedError: It is or holds a link or a special file.
            LimitError: It has over 10,000 files and folders, or over 100 MB.
            ConflictError: A skill of this name is staged already.
            ConfigError: `source` is not a path.
        """
        if isinstance(source, str) and NAME.fullmatch(source):
            source = self._layout.evolved_skills_dir / source
        path = absolute("A skill's folder", source)
        with self._locked_scratch() as scratch:
            if path.parent == self._layout.evolved_skills_dir:
                key = _key_of(path.name, "evolved")
            else:
                key = scratch
                self._copy_in(path, scratch)
            folder = self._volume.child(key, label=path.name)
            manifest = _check_skill(folder)
            if is_agent_skill(folder):
                check_folder_name(path.name, manifest["name"])
            self._volume.move(key, _key_of(manifest["name"], "staged"))
            return self.get(manifest["name"], "staged")

    def approve(self, name: str, *, replace: bool = False) -> Skill:
        """Install a staged skill, after checking it again.

        Args:
            name: The staged skill's name.
            replace: Whether it may take the place of an installed skill of that name, which is then deleted.

        Returns:
            The installed skill.

        Raises:
            NotFoundError: No skill of this name is staged, or it has lost its manifest.
            ConflictError: One of this name is installed, and `replace` is not set.
            CorruptError: It has become malformed since it was staged, or its manifest gives another name now.
            AccessDeniedError: It has gained a link or a special file.
            LimitError: It has grown to over 10,000 files and folders, or over 100 MB.
        """
        with self._locked_scratch() as scratch:
            staged = self._existing_key(name, "staged")
            installed = _key_of(name, "installed")
            if _check_skill(self._volume.child(staged))["name"] != name:
                raise CorruptError(f"The manifest of {name} gives another name now. Reject it, and stage it again.")
            is_replacing = self._volume.stat(installed) is not None
            if is_replacing:
                if not replace:
                    raise ConflictError(f"The skill {name} is installed already. To replace it, set replace.")
                self._volume.move(installed, scratch)
            try:
                self._volume.move(staged, installed)
            except StorageError:
                if is_replacing:
                    self._volume.move(scratch, installed)
                raise
            return self.get(name)

    def reject(self, name: str) -> None:
        """Delete a staged skill.

        Args:
            name: Its name.

        Raises:
            NotFoundError: No skill of this name is staged.
        """
        self._remove(name, "staged")

    def uninstall(self, name: str) -> None:
        """Delete an installed skill.

        Args:
            name: Its name.

        Raises:
            NotFoundError: No skill of this name is installed.
        """
        self._remove(name, "installed")

    def get(self, name: str, stage: Stage = "installed") -> Skill:
        """Look at one skill.

        Args:
            name: The name of its folder.
            stage: `"evolved"`, `"staged"` or `"installed"`.

        Returns:
            The skill, with its manifest.

        Raises:
            NotFoundError: There is no such skill at this stage, or it has no manifest.
            CorruptError: Its manifest is malformed.
            InvalidArgumentError: The stage is none of the three.
        """
        key = self._existing_key(name, stage)
        return Skill(name, stage, self._layout.skills_dir / key, read_manifest(self._volume.child(key)))

    def names(self, stage: Stage = "installed") -> Sequence[str]:
        """List the skills at one stage.

        Args:
            stage: `"evolved"`, `"staged"` or `"installed"`.

        Returns:
            The names of their folders, sorted.

        Raises:
            InvalidArgumentError: The stage is none of the three.
        """
        entries = self._volume.child(_folder_of(stage)).list()
        return sorted(entry.key for entry in entries if entry.kind == "folder" and NAME.fullmatch(entry.key))

    def _remove(self, name: str, stage: Stage) -> None:
        """One rename takes the skill away whole. It is then deleted with the scratch folder."""
        with self._locked_scratch() as scratch:
            self._volume.move(self._existing_key(name, stage), scratch)

    def _existing_key(self, name: str, stage: Stage) -> str:
        if isinstance(name, str) and NAME.fullmatch(name):
            key = _key_of(name, stage)
            if self._volume.stat(key):
                return key
        raise NotFoundError(f"No skill {quoted(name)} is {stage}. See names().")

    def _copy_in(self, path: Path, target: str) -> None:
        source = host_volume(self._layout, path.parent, "").child(path.name)
        _check_skill(source)  # So that nothing is copied of a folder that is far too large.
        for node in source.walk():
            key = f"{target}/{node.key}"
            if node.kind == "folder":
                self._volume.mkdir(key)
                continue
            with node.open() as stream:
                executable_bit = source.mode(node.key) & stat.S_IXUSR
                self._volume.put(key, blocks(stream), mode=0o600 | executable_bit)

    @contextlib.contextmanager
    def _locked_scratch(self) -> Iterator[str]:
        """Under the lock, a key where a skill can be put together or taken apart unseen."""
        with self._volume.lock(_LOCK):
            self._volume.erase(_SCRATCH)
            try:
                yield _SCRATCH
            finally:
                with contextlib.suppress(StorageError):
                    self._volume.erase(_SCRATCH)


def installed_folder(store: SkillStore, name: str) -> LocalVolume:
    """An installed skill's files, to read. Its errors name no path of the host."""
    return store._volume.child(store._existing_key(name, "installed"), label=name)


def _folder_of(stage: Stage) -> str:
    if not isinstance(stage, str) or stage not in _STAGE_FOLDERS:
        raise InvalidArgumentError(f"A stage is 'evolved', 'staged' or 'installed', not {quoted(stage)}.")
    return _STAGE_FOLDERS[stage]


def _key_of(name: str, stage: Stage) -> str:
    return f"{_folder_of(stage)}/{name}"


def _check_skill(folder: LocalVolume) -> dict[str, Any]:
    """Return the manifest of a folder that is fit to be a skill, and refuse any other."""
    manifest = read_manifest(folder)
    total_size = 0
    files = set()
    for count, node in enumerate(folder.walk(), 1):
        if node.kind not in ("file", "folder"):
            raise folder.wrong_kind(node.key, node.kind)
        total_size += node.stat().size
        if count > _MAX_ENTRIES or total_size > _MAX_BYTES:
            raise LimitError(f"{folder.label} has over {_MAX_ENTRIES:,} files or 100 MB, the limit for a skill.")
        if node.kind == "file":
            files.add(node.key)
    if HANDLER not in files and not is_agent_skill(folder):
        raise CorruptError(f"{folder.label} has no {HANDLER}. Add one.")
    if _RESULTS in files:
        from_json(folder.read(_RESULTS), folder.show(_RESULTS))
    return manifest
