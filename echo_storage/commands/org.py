"""Commands on an org space. Paths are inside the space, with or without its name in front."""

import logging
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from echo_storage.commands.output import Outcome, watched
from echo_storage.display import printable
from echo_storage.errors import ConflictError
from echo_storage.layout import Layout, absolute, host_volume
from echo_storage.progress import progress_bar
from echo_storage.spaces import OrgSpace, SpaceRouter
from echo_storage.spaces.mounts import Mount
from echo_storage.spaces.paths import fold, split_path
from echo_storage.text.file_names import safe_name
from echo_storage.volume import Node, Volume, blocks, join


def ls(layout: Layout, options: Namespace) -> Outcome:
    """List a folder."""
    files, path = _open(layout, options)
    return Outcome(files.ls(path))


def put(layout: Layout, options: Namespace) -> Outcome:
    """Copy a local file or folder in. What it replaces stays in the space's history."""
    (files, path), given = _open(layout, options), absolute("The source", options.source)
    if (options.path or "/").endswith("/") or (files.exists(path) and files.stat(path).is_dir):
        path += "/" + given.name
    real = given.resolve()
    local, written = host_volume(layout, real.parent, str(real.parent)), []
    keys = list(_public_files(layout, local, real)) if real.is_dir() else [real.name]
    with progress_bar(watched() and len(keys) > 1, "Copying", "files", len(keys)) as advance:
        for key in keys:
            with local.open(key) as stream:
                written.append(files.write(path + key.removeprefix(real.name), stream))
            advance(1)
    return Outcome(written, [each.path for each in written])


def get(layout: Layout, options: Namespace) -> Outcome:
    """Copy a file or folder out, by default into this folder."""
    (files, path), target = _open(layout, options), absolute("The target", options.target or ".")
    info = files.stat(path)
    if target.is_dir() or (options.target or "").endswith("/"):
        target /= info.path.rpartition("/")[2]
    paths, written = files.glob("**", path) if info.is_dir else [info.path], list[Path]()
    local = host_volume(layout, target.parent, str(target.parent))
    with progress_bar(watched() and len(paths) > 1, "Copying", "files", len(paths)) as advance:
        for each in paths:
            if local.stat(key := target.name + each.removeprefix(info.path)) and not options.force:
                raise ConflictError(f"{local.show(key)} already exists. To replace it, add --force.")
            with files.open(each) as stream:
                local.put(key, blocks(stream), if_absent=not options.force)
            written.append(target.parent / key)
            advance(1)
    return Outcome(written, [*map(str, written)])


def rm(layout: Layout, options: Namespace) -> Outcome:
    """Delete a file or folder. It stays in the space's history."""
    files, path = _open(layout, options)
    files.delete(path, recursive=options.recursive)
    return Outcome({"deleted": path}, [f"Deleted {path}"])


def _public_files(layout: Layout, local: Volume, folder: Path) -> Iterator[str]:
    """Everyone can read an org space, so what a mount would protect stays out of it."""
    mount = Mount(layout, folder, "to copy from")

    def wanted(node: Node) -> bool:
        if left := node.kind not in ("file", "folder") or mount.protects(node.key.removeprefix(folder.name + "/")):
            logging.getLogger("echo_storage").warning(
                "%s is left out: it is a link, or git's or the agent's.", printable(node.key)
            )
        return not left

    nodes = local.walk(folder.name, select=lambda _, nodes: [*filter(wanted, nodes)])
    return (node.key for node in nodes if node.kind == "file")


def _open(layout: Layout, options: Namespace) -> tuple[SpaceRouter, str]:
    name, parts = safe_name(options.name), split_path(options.path or "/")  # A key may be any text.
    files = SpaceRouter(layout, spaces=[OrgSpace(name, key=options.name, writable=True)])
    named = bool(parts) and options.path.startswith("/") and fold(parts[0]) == fold(name)
    return files, "/" + join(name, *parts[named:])
