"""Progress bars, for long work and on request."""

import contextlib
from collections.abc import Callable, Iterator

Advance = Callable[[int], object]


def unseen(count: int) -> None:
    """Progress that nobody is watching."""


@contextlib.contextmanager
def progress_bar(shown: bool, title: str, unit: str, total: int | None = None) -> Iterator[Advance]:
    """Give a function to call with each number of units done. It does nothing unless the bar is `shown`."""
    if not shown:
        yield unseen
        return
    from tqdm.auto import tqdm

    with tqdm(desc=title, unit=f" {unit}", total=total) as bar:
        yield bar.update
