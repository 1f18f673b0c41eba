"""The router's calls that take files from the user, and hand files back."""

import itertools

from echo_storage.errors import AccessDeniedError, InvalidPathError
from echo_storage.spaces import locating, uploads
from echo_storage.spaces.attachments import Attachment
from echo_storage.spaces.cards import FILE, CardStream, FileCard, Pin, gone, open_pinned
from echo_storage.spaces.content import Content
from echo_storage.spaces.folders import sets_folder
from echo_storage.spaces.keys import name_of
from echo_storage.spaces.paths import VirtualPath
from echo_storage.spaces.results import FileInfo
from echo_storage.spaces.router.base import RouterBase
from echo_storage.spaces.router.reading import open_at
from echo_storage.volume.streams import sha256_of


class Exchanging(RouterBase):
    def upload(self, file_name: str, data: Content) -> Attachment:
        """Store a user's file in the `uploads` folder of their personal space. It never replaces another.

        Args:
            file_name: The name as the browser sent it. It is made safe, and gets a number if it is taken.
            data: Bytes, a stream, an iterable of bytes, or text.

        Returns:
            Where the file was stored, for `format_attachments`.

        Raises:
            AccessDeniedError: The router has no personal space.
            LimitError: The file would pass `spaces.max_file_mb`, or the space its quota.
        """
        if self._routes.personal is None:
            raise AccessDeniedError("Uploads need a personal space. Give the router a PersonalSpace and a user.")
        return uploads.upload(self._routes.personal, file_name, data)

    def download(self, path: VirtualPath | FileInfo) -> FileCard:
        """Make a card that hands a file to the user.

        Args:
            path: The file as it is now or, given the result of a write, exactly what that wrote.

        Returns:
            The card. Its `ref` opens that content in any later request.

        Raises:
            NotFoundError: There is no such file.
            IsAFolderError: The path is a folder.
        """
        if isinstance(path, FileInfo):
            if path.sha256:
                return self._card(Pin(FILE, path.size, path.sha256, path.path))
            path = path.path
        place, stream = self._routes.read(path, open_at)
        with stream:
            sha256 = sha256_of(stream)
            return self._card(Pin(FILE, stream.tell(), sha256, place.path))

    def open_card(self, ref: str) -> CardStream:
        """Open the bytes that a card was made for, also if the file has been changed, moved or deleted since.

        It also opens cards that were made in this user's drafts.

        Args:
            ref: The card's `ref`. It grants nothing: this router must be able to read the card's space.

        Returns:
            A stream of exactly those bytes, whose `card` has the name and type for a response.

        Raises:
            NotFoundError: The ref is malformed or someone else's, or the content is no longer kept.
        """
        pin = Pin.parse(ref)
        if pin.kind != FILE:
            raise gone()
        try:
            space, key = self._routes.readable(pin.target)
            candidates = itertools.chain(
                locating.at_its_key(space, key, pin.size, pin.sha256),
                locating.in_change_sets(space, sets_folder(self.agent, self.user), pin.sha256),
                locating.under_any_name(space, pin.size, pin.sha256),
            )
            return open_pinned(self._card(pin), candidates)
        except (InvalidPathError, AccessDeniedError):
            raise gone() from None

    def _card(self, pin: Pin) -> FileCard:
        return FileCard(name_of(pin.target), pin.target, pin, self.open_card)
