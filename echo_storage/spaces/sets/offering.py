"""Landing changes that were made outside any space, such as in a checkout or an archive, as one commit."""

import contextlib
import os
from collections.abc import Sequence
from typing import NamedTuple

from echo_storage.errors import ConflictError, LimitError, StorageError
from echo_storage.retention import Candidate, evict
from echo_storage.spaces.applied import Applied
from echo_storage.spaces.locating import Opener
from echo_storage.spaces.paths import check_size
from echo_storage.spaces.router.base import RouterBase
from echo_storage.spaces.sets.change_set import open_change_set
from echo_storage.spaces.sets.spans import Slot, Span
from echo_storage.spaces.sets.stored import StoredSet, nested_sets
from echo_storage.spaces.space import Space
from echo_storage.spaces.states import State, is_file
from echo_storage.text.merging import MAX_MERGE_BYTES
from echo_storage.units import MB, limit
from echo_storage.volume import blocks

_PREFIX = "checkout-"
_EDITS_WHEN_KEPT = 2  # Its making, and the work. One that has more is being worked on.

UNKNOWN = State("file", sha256="unknown")  # No content has this hash, so a step from it is a conflict.


class Offer(NamedTuple):
    """A change from `base`, which was at the key when the work began, to `new`. None is nothing."""

    space: Space
    key: str
    base: State | None
    new: State | None
    open_new: Opener | None = None
    open_base: Opener | None = None  # For a merge. Without it, the space's history is searched.

    @property
    def slot(self) -> Slot:
        return Slot(self.space.address, self.key)


def bring_in(router: RouterBase, offers: Sequence[Offer], *, keep_in_draft: bool = True) -> Applied:
    """Land all of the offers or none. After a conflict or a full quota, the error's `draft` has them."""
    if not offers:
        return Applied([], [], [])
    for offer in offers:
        _check(offer)
    # The draft stays empty unless the commit fails. Its log is what rolls the job back after a kill.
    draft = open_change_set(router, f"{_PREFIX}{os.urandom(6).hex()}", "draft")._set
    given = {}
    for offer in offers:
        for state, opener in ((offer.base, offer.open_base), (offer.new, offer.open_new)):
            if state and opener:
                given[state.sha256] = opener
    wanted = {offer.slot: [Span(offer.base, offer.new)] for offer in offers}
    try:
        applied = draft.commit(None, force=False, given=given, offered=wanted)
    except (ConflictError, LimitError) as error:
        if not keep_in_draft:
            _remove(draft.stored)
            raise
        draft.settled()
        _keep(draft.stored, offers)
        _drop_older(draft.stored)
        error.draft = draft.settled().name
        error.args = (f"{error} The work is kept in the draft {error.draft}.",)
        raise
    except Exception:
        _remove(draft.stored)
        raise
    _remove(draft.stored)
    return applied


def _check(offer: Offer) -> None:
    offer.space.check_writable(offer.key)
    check_size(offer.space.files.show(offer.key))
    if offer.new:
        offer.space.meter(offer.key).check(offer.new.size)


def _keep(stored: StoredSet, offers: Sequence[Offer]) -> None:
    """Past the quota and the cap of a draft, if need be: the work exists nowhere else."""
    for offer in offers:
        kept = [(offer.new, offer.open_new)]
        if offer.base and is_file(offer.new) and offer.base.size <= MAX_MERGE_BYTES:
            kept.append((offer.base, offer.open_base))
        for state, opener in kept:
            if state and opener:
                with opener() as stream:
                    stored.contents(offer.space.address).put(state.sha256, blocks(stream))
    spans = [(offer.slot, Span(offer.base, offer.new)) for offer in offers]
    stored.log_changes("drafted", [offer.space for offer in offers], spans, lambda model: None)


def _drop_older(newest: StoredSet) -> None:
    """A model that retries a refused command would pile drafts up. Together they get one checkout's room."""
    kept = {}
    candidates = []
    for stored in nested_sets(newest.layout, newest.key.parent):
        with contextlib.suppress(StorageError):
            model = stored.current()
            is_untouched = model.state == "draft" and model.edits == _EDITS_WHEN_KEPT
            if model.name.startswith(_PREFIX) and is_untouched:
                kept[stored.key.id] = stored
                is_newest = stored.key == newest.key
                candidates.append(Candidate(stored.key.id, model.total_stored_bytes, model.created_ns, is_newest))
    max_bytes = limit(newest.layout.config.spaces.checkout_max_mb, MB)
    evict(candidates, lambda each: kept[each.key].remove(), dry_run=False, max_bytes=max_bytes)


def _remove(stored: StoredSet) -> None:
    with contextlib.suppress(StorageError):  # The sweeper takes what is left.
        if stored.current().pending is None:
            stored.remove()
