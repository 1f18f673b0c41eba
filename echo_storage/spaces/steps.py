"""What a change to a space is made of. `applying.apply` takes a list of these steps, and reports their effects."""

import enum
from collections.abc import Callable
from typing import IO, NamedTuple

from echo_storage.spaces.content import Content
from echo_storage.spaces.space import Space
from echo_storage.spaces.states import State
from echo_storage.volume import OpenFile


class Expect(enum.Enum):
    ANYTHING = enum.auto()
    NO_FILE = enum.auto()


# What a step must find at its key: one of the above, or a file with this SHA-256.
Expected = Expect | str


class Deferred(NamedTuple):
    """Content that is opened only for its own step."""

    open: Callable[[], IO[bytes]]


class Put(NamedTuple):
    """Store a file: `content`, or what `rewrite` makes of the file that is there, with no write lost in between."""

    space: Space
    key: str
    content: Content | Deferred = b""
    expected: Expected = Expect.ANYTHING
    rewrite: Callable[[OpenFile | None], Content] | None = None
    mode: int | None = None  # For a mount. Without it, a replaced file keeps its own.
    growth: int = 0  # What it adds to the space, if that is known, so that a long list is refused at its start.
    restores: bool = False  # The content was in the space before, so the limit on a file's size does not apply.


class Move(NamedTuple):
    """Rename a file or a folder within a space. `expected` is about what is moved."""

    space: Space
    key: str
    target: str
    expected: Expected = Expect.ANYTHING
    overwrite: bool = False


class Remove(NamedTuple):
    """Delete a file, a link or an empty folder."""

    space: Space
    key: str
    expected: Expected = Expect.ANYTHING
    growth: int = 0
    missing_ok: bool = False
    for_good: bool = False  # No version is kept.


class MakeFolder(NamedTuple):
    space: Space
    key: str
    mode: int | None = None


Step = Put | Move | Remove | MakeFolder


class Effect(NamedTuple):
    """What a step did to one key."""

    space: Space
    key: str
    before: State | None
    after: State | None
    modified: float = 0.0

    @property
    def path(self) -> str:
        return self.space.files.show(self.key)
