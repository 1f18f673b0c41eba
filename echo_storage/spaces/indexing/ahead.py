"""Bringing the grep index of a folder up to date at once, where searches do it bit by bit."""

import logging
import time

from echo_storage.progress import Advance
from echo_storage.spaces.indexing.cleaning import keep_within_cap
from echo_storage.spaces.indexing.grep_index import GrepIndex
from echo_storage.spaces.indexing.inventory import searched_files, version_of
from echo_storage.spaces.indexing.signing import Signer, can_sign
from echo_storage.spaces.space import Space
from echo_storage.volume import Node

log = logging.getLogger("echo_storage")

_SETTLING_SECONDS = 0.025  # A file that was written later than this could change again without a trace.


def let_files_settle() -> None:
    time.sleep(_SETTLING_SECONDS)


def index_for_grep(space: Space, top: str, advance: Advance) -> None:
    if not can_sign():
        log.warning("grep gets no index without numpy. Install echo-storage[index].")
        return
    index = GrepIndex.of(space)
    signer = Signer(space, index)
    names: dict[str, set[str]] = {}

    def is_unknown(node: Node) -> bool:
        advance(1)
        names.setdefault(node.key.rpartition("/")[0], set()).add(node.name)
        return signer.is_willing and not (index.knows(node.key) and index.entry(node.key, version_of(node)))

    try:
        for node in space.files.prefetch(filter(is_unknown, searched_files(space, top))):
            signer.sign(node)
        if not top:
            with index.lock:
                index.keep_only(names)
    finally:  # What an interrupted run has done is kept.
        if index.exists:
            with index.lock:
                index.save(space)
            keep_within_cap(space)
