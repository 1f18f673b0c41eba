"""Taking a purged path's contents out of every change set, whoever's it is."""

from echo_storage.errors import CorruptError, NewerFormatError, NotFoundError
from echo_storage.spaces.folders import SETS
from echo_storage.spaces.keys import is_within_in_any_form, name_of
from echo_storage.spaces.sets.journal import Event
from echo_storage.spaces.sets.model import Model
from echo_storage.spaces.sets.spellings import spellings_of
from echo_storage.spaces.sets.stored import SetKey, StoredSet
from echo_storage.spaces.space import Space


def purge_from_sets(space: Space, key: str) -> None:
    try:
        entries = space.own.list(SETS)
    except NotFoundError:
        return
    for entry in entries:
        set_key = SetKey.of_contents(name_of(entry.key))
        if set_key is None or entry.kind != "folder":
            continue
        stored = StoredSet(space.layout, set_key)
        try:
            for spelling in spellings_of(space.files, key, _keys_in(stored, space.address)):
                _purge(stored, space.address, spelling)
        except NewerFormatError:
            raise
        except CorruptError:  # Nothing tells which of its contents are that path's.
            stored.drop_contents(space.address)


def _keys_in(stored: StoredSet, address: str) -> set[str]:
    with stored.lock:
        return stored.current().keys(address)


def _purge(stored: StoredSet, address: str, key: str) -> None:
    """A draft drops its changes there. The log keeps the names, so that an undo can say what it has lost."""
    # Listed first, so that what a writer adds meanwhile is not among them.
    files = stored.content_files(address)

    def decide(model: Model) -> Event | None:
        overlay = model.overlays[address]
        concerned = any(is_within_in_any_form(each, key) for each in [*overlay.spans, *overlay.superseded])
        return {"happened": "purged", "address": address, "key": key} if concerned else None

    # Only what a path that stays may need is kept. What no event names could be anything, so it goes too.
    with stored.lock:
        known = stored.current().hashes(address)
    purged = {sha256 for sha256, keys in known.items() if any(is_within_in_any_form(each, key) for each in keys)}
    stored.log(decide)
    with stored.lock:
        model = stored.current()
        known = model.hashes(address)
        drafted = {span.after.sha256 for span in model.overlays[address].spans.values() if span.after}
    contents = stored.contents(address)
    for file in files:
        is_left_over = file.key not in known and file.modified < model.touched_ns / 1e9
        if file.key not in drafted and (file.key in purged or is_left_over or not key or not model.exists):
            contents.erase(file.key)
