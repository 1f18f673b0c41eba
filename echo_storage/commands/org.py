"""Commands on an org space. Paths are inside the space, with or without its name in front."""

import logging
from argparse import Namespace
from pathlib import Path

from echo_storage.commands.declaration import command, flag, positional
from echo_storage.commands.output import Outcome, wants_progress
from echo_storage.display import printable
from echo_storage.errors import ConflictError
from echo_storage.layout import Layout, absolute, host_volume
from echo_storage.progress import progress_bar
from echo_storage.spaces import OrgSpace, SpaceRouter
from echo_storage.spaces.mounts import Mount
from echo_storage.spaces.paths import fold, split_path
from echo_storage.text.file_names import safe_name
from echo_storage.volume import Node, Volume, blocks, join
from echo_storage.volume.real_names import real_path

log = logging.getLogger("echo_storage")

SPACE_KEY = positional("name", help="the space's key, which is its name unless the host gave another")


@command(positional("path", nargs="?"))
def ls(layout: Layout, options: Namespace) -> Outcome:
    """List a folder."""
    return Outcome(_router(layout, options).ls(_full_path(options)))


@command(positional("source"), positional("path", nargs="?"))
def put(layout: Layout, options: Namespace) -> Outcome:
    """Copy a local file or folder in. What it replaces stays in the space's history."""
    target = _full_path(options)
    files = _router(layout, options)
    given = absolute("The source", options.source)
    is_written_as_folder = not options.path or options.path.endswith("/")
    if is_written_as_folder or (files.exists(target) and files.stat(target).is_dir):
        target += "/" + given.name

    source = real_path(given)
    local = host_volume(layout, source.parent, str(source.parent))
    keys = _public_files(layout, local, source) if source.is_dir() else [source.name]
    written = []
    with progress_bar(wants_progress() and len(keys) > 1, "Copying", "files", len(keys)) as advance:
        for key in keys:
            with local.open(key) as stream:
                written.append(files.write(target + key.removeprefix(source.name), stream))
            advance(1)
    return Outcome(written, [info.path for info in written])


@command(positional("path"), positional("target", nargs="?"), flag("--force", help="replace files that are there"))
def get(layout: Layout, options: Namespace) -> Outcome:
    """Copy a file or folder out, by default into this folder."""
    files = _router(layout, options)
    source = files.stat(_full_path(options))
    given = options.target or "."
    target = absolute("The target", given)
    if target.is_dir() or given.endswith("/"):
        target /= source.path.rpartition("/")[2]

    paths = files.glob("**", source.path) if source.is_dir else [source.path]
    local = host_volume(layout, target.parent, str(target.parent))
    written = []
    with progress_bar(wants_progress() and len(paths) > 1, "Copying", "files", len(paths)) as advance:
        for path in paths:
            key = target.name + path.removeprefix(source.path)
            if local.stat(key) and not options.force:
                raise ConflictError(f"{local.show(key)} already exists. To replace it, add --force.")
            with files.open(path) as stream:
                local.put(key, blocks(stream), if_absent=not options.force)
            written.append(target.parent / key)
            advance(1)
    return Outcome(written, [str(path) for path in written])


@command(positional("path"), flag("-r", "--recursive", help="a folder with all in it"))
def rm(layout: Layout, options: Namespace) -> Outcome:
    """Delete a file or folder. It stays in the space's history."""
    path = _full_path(options)
    _router(layout, options).delete(path, recursive=options.recursive)
    return Outcome({"deleted": path}, [f"Deleted {path}"])


def _public_files(layout: Layout, local: Volume, folder: Path) -> list[str]:
    """Everyone can read an org space, so what a mount would protect stays out of it."""
    mount = Mount(layout, folder, "to copy from", writable=False)

    def public(_folder: str, nodes: list[Node]) -> list[Node]:
        kept = []
        for node in nodes:
            if node.kind in ("file", "folder") and not mount.protects(node.key.removeprefix(folder.name + "/")):
                kept.append(node)
            else:
                log.warning("%s is left out: it is a link, or git's or the agent's.", printable(node.key))
        return kept

    return [node.key for node in local.walk(folder.name, select=public) if node.kind == "file"]


def _router(layout: Layout, options: Namespace) -> SpaceRouter:
    return SpaceRouter(layout, spaces=[OrgSpace(_space_name(options), key=options.name, writable=True)])


def _space_name(options: Namespace) -> str:
    """A key may be any text, but a space's name must be fit for a path."""
    return safe_name(options.name)


def _full_path(options: Namespace) -> str:
    name = _space_name(options)
    path = options.path or "/"
    parts = split_path(path)
    if path.startswith("/") and parts and fold(parts[0]) == fold(name):
        parts = parts[1:]
    return "/" + join(name, *parts)
