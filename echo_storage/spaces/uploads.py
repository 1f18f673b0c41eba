"""Storing a user's file under the first name that is free."""

import itertools
import unicodedata

from echo_storage.errors import ConflictError
from echo_storage.spaces.applying import apply
from echo_storage.spaces.attachments import Attachment
from echo_storage.spaces.content import Content
from echo_storage.spaces.keys import name_of
from echo_storage.spaces.space import Space
from echo_storage.spaces.steps import Expect, Put
from echo_storage.text.clipping import size_of
from echo_storage.text.file_names import MAX_NAME_BYTES, safe_name
from echo_storage.volume import blocks
from echo_storage.volume.streams import spooled

UPLOADS = "uploads"


def upload(space: Space, file_name: str, content: Content) -> Attachment:
    meter = space.meter(f"{UPLOADS}/{safe_name(file_name)}")
    taken: set[str] = set()
    # The content is copied first, since a rival may take a name at the last moment, and a stream is read only once.
    with spooled(meter(content)) as copy:
        for number in itertools.count(1):
            key = f"{UPLOADS}/{safe_name(file_name, number)}"
            if key in taken or _exists_in_another_form(space, key):
                continue
            copy.seek(0)
            try:
                apply([Put(space, key, blocks(copy), Expect.NO_FILE)])
                break
            except ConflictError:
                taken = {entry.key for entry in space.files.list(UPLOADS)}
        return Attachment(name_of(key), space.files.show(key), copy.tell())


def _exists_in_another_form(space: Space, key: str) -> bool:
    others = {unicodedata.normalize("NFC", key), unicodedata.normalize("NFD", key)} - {key}
    return any(size_of(name_of(other)) <= MAX_NAME_BYTES and space.files.stat(other) for other in others)
