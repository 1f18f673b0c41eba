"""File cards: what a host shows the user, and a ref that later opens exactly those bytes."""

import base64
import io
import logging
import re
from collections.abc import Callable, Iterable
from typing import IO, Any
from urllib.parse import quote

import attrs

from echo_storage.display import Shown, Table
from echo_storage.errors import NotFoundError
from echo_storage.text.media import media_type
from echo_storage.units import human_size
from echo_storage.volume import blocks
from echo_storage.volume.streams import sha256_of, spooled

# What a ref points at, and the version of its format.
FILE = "f1"
ARTIFACT = "a1"
_REF = re.compile(r"(?P<kind>[a-z]\d)\.(?P<size>\d{1,15})\.(?P<sha256>[0-9a-f]{64})\.(?P<target>[A-Za-z0-9_-]{2,1400})")


@attrs.frozen
class Pin:
    """What a ref says. It grants nothing: access is checked again whenever it is opened."""

    kind: str
    size: int
    sha256: str
    target: str

    def __str__(self) -> str:
        target = base64.urlsafe_b64encode(self.target.encode()).decode().rstrip("=")
        return f"{self.kind}.{self.size}.{self.sha256}.{target}"

    @classmethod
    def parse(cls, ref: object) -> "Pin":
        match = _REF.fullmatch(ref) if isinstance(ref, str) else None
        if match is None:
            raise gone()
        try:
            target = base64.urlsafe_b64decode(match["target"] + "==").decode()
        except ValueError:
            raise gone() from None
        return cls(match["kind"], int(match["size"]), match["sha256"], target)


@attrs.frozen
class FileCard(Shown):
    """A file to show to the user. It stands for one content, whatever is written to the path later.

    Attributes:
        name: The file's name.
        path: Its full path, or `artifact:` and an id for a report.
    """

    name: str
    path: str
    _pin: Pin = attrs.field(repr=False)
    _open: Callable[[str], IO[bytes]] = attrs.field(repr=False, eq=False)

    @property
    def ref(self) -> str:
        """What `open_card` takes in a later request. It is safe in a URL, and grants no access."""
        return str(self._pin)

    @property
    def size(self) -> int:
        """The content's size in bytes."""
        return self._pin.size

    @property
    def sha256(self) -> str:
        """The content's hash."""
        return self._pin.sha256

    @property
    def media_type(self) -> str:
        """The value for a `Content-Type` header."""
        return media_type(self.name)

    @property
    def content_disposition(self) -> str:
        """The value of the HTTP header, in ASCII, that downloads the file under its own name."""
        plain = re.sub(r"[^A-Za-z0-9 ._()+,=@-]", "_", self.name)
        return f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(self.name, safe='')}"

    def open(self) -> IO[bytes]:
        """Open the bytes that the card was made for.

        Returns:
            A seekable binary stream, to be closed by the caller.

        Raises:
            NotFoundError: The content is no longer kept.
        """
        return self._open(self.ref)

    def to_dict(self) -> dict[str, Any]:
        """Describe the card for a client.

        Returns:
            Plain JSON: `name`, `path`, `size`, `media_type`, `content_disposition`, `sha256` and `ref`.
        """
        fields = ("name", "path", "size", "media_type", "content_disposition", "sha256", "ref")
        return {field: getattr(self, field) for field in fields}

    def _table(self) -> Table:
        return Table(("File", "Size", "Type", "Path"), [(self.name, human_size(self.size), self.media_type, self.path)])


class CardStream(io.BufferedReader):
    """What `open_card` returns: a seekable binary stream of a card's bytes.

    Attributes:
        card: The card itself, for a response's headers.
    """

    card: FileCard

    def __init__(self, stream: IO[bytes], card: FileCard) -> None:
        super().__init__(stream)  # type: ignore[arg-type]
        self.card = card


def open_pinned(card: FileCard, candidates: Iterable[Callable[[], IO[bytes]]]) -> CardStream:
    """The first candidate with the card's content, copied so that it cannot change after it was checked."""
    for opener in candidates:
        try:
            with opener() as stream:
                if stream.seek(0, io.SEEK_END) != card.size:
                    continue
                stream.seek(0)
                copy = spooled(blocks(stream))
        except NotFoundError:
            continue
        if sha256_of(copy) == card.sha256:
            copy.seek(0)
            return CardStream(copy, card)
        copy.close()
    raise gone()


def announce(on_card: Callable[[FileCard], object], card: FileCard) -> None:
    try:
        on_card(card)
    except Exception:  # The change is made. Told otherwise, the model would make it again.
        logging.getLogger("echo_storage").exception("on_card failed for %s", card.path)


def gone() -> NotFoundError:
    return NotFoundError("The file of this card is not available. Ask for the file again.")
