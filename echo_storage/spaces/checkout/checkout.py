"""Files as real folders, for the length of a block."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from echo_storage.spaces.applied import Applied
from echo_storage.spaces.checkout.copying import Copy
from echo_storage.spaces.checkout.returning import collect
from echo_storage.spaces.checkout.staging import run_folder
from echo_storage.spaces.paths import VirtualPath
from echo_storage.spaces.router.base import RouterBase
from echo_storage.spaces.routing import Routes
from echo_storage.spaces.sets.offering import bring_in
from echo_storage.spaces.space import Space
from echo_storage.text.clipping import one_line
from echo_storage.volume.base import split
from echo_storage.volume.failures import Translated
from echo_storage.volume.system import check_name


class Checkout:
    """A private copy of some files, which `SpaceRouter.checkout` makes. It is removed when the block ends.

    Attributes:
        root: The real folder that stands for `/`. It holds a folder for each space that was checked out.
        applied: What was brought back. It is empty until the block has ended.
        skipped: By full path, why something was not brought back or could not be checked out.
    """

    root: Path
    applied: Applied
    skipped: Mapping[str, str]

    def __init__(self, routes: Routes, root: Path) -> None:
        self._routes = routes
        self.root = root
        self.applied = Applied([], [], [])
        self.skipped = {}

    def path(self, path: VirtualPath) -> Path:
        """Find the real path that stands for a virtual one, whether or not anything is there yet.

        Args:
            path: A path in a space, such as `/User/uploads/sales.xlsx`.

        Returns:
            A path below `root`.

        Raises:
            InvalidPathError: The path is malformed, is in no space, or has a name that this system forbids.
        """
        place = self._routes.find(path)
        if not place:
            return self.root
        with Translated(place.space.files, place.key):
            for name in split(place.key):
                check_name(name)
        return self.root.joinpath(place.space.name, place.key)


@contextlib.contextmanager
def check_out(router: RouterBase, routes: Routes, paths: Sequence[VirtualPath]) -> Iterator[Checkout]:
    tops = _tops(routes, paths)
    for space in routes.spaces:
        with Translated(space.files, ""):
            check_name(space.name)  # On Windows, a folder `c:notes` would lie outside the checkout.
    with run_folder(router.layout) as folder:
        box = Checkout(routes, folder / "files")
        box.root.mkdir()
        stages = [Copy(router.layout, space, box.root / space.name, tops[space]) for space in routes.spaces]
        unread = {stage.space.files.show(key): why for stage in stages for key, why in stage.unread.items()}
        box.skipped = unread
        for stage in stages:
            stage.start()

        yield box

        # Without its folder, a space was more likely tidied away with the whole copy than meant to be emptied.
        returning = collect(router.layout.config, [stage for stage in stages if os.path.lexists(stage.folder)])
        box.skipped = unread | returning.skipped | _strays(routes, box.root)
        box.applied = bring_in(router, returning.offers)


def _tops(routes: Routes, paths: Sequence[VirtualPath]) -> dict[Space, list[str]]:
    """The keys to copy from each space."""
    tops: dict[Space, list[str]] = {space: [] for space in routes.spaces}
    for path in paths or ["/"]:
        place = routes.find(path)
        for space in [place.space] if place else routes.spaces:
            key = place.key if place else ""
            space.check_readable(key)
            tops[space].append(key)
    return tops


def _strays(routes: Routes, root: Path) -> dict[str, str]:
    names = set(os.listdir(root)) if root.is_dir() else set()
    strays = names - {space.name for space in routes.spaces}
    return {one_line(f"/{name}"): "It is in no space." for name in sorted(strays)}
