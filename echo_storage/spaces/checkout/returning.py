"""Gathering the changes of some stages, for one commit."""

from collections.abc import Sequence
from typing import NamedTuple

from echo_storage.config import Config
from echo_storage.errors import LimitError
from echo_storage.spaces.checkout.changes import Changes
from echo_storage.spaces.checkout.limits import max_written_bytes
from echo_storage.spaces.checkout.stage import Stage
from echo_storage.spaces.sets.offering import Offer
from echo_storage.spaces.states import State
from echo_storage.text.clipping import one_line
from echo_storage.units import human_size


class Returning(NamedTuple):
    offers: list[Offer]
    skipped: dict[str, str]  # By full path, made printable.


def collect(config: Config, stages: Sequence[Stage]) -> Returning:
    changes = {stage: Changes(stage) for stage in stages}
    max_bytes = max_written_bytes(config)
    if sum(each.size for each in changes.values()) > max_bytes:
        raise LimitError(
            f"More than {human_size(max_bytes)} was written, the limit for a checkout, so nothing was brought back. "
            "Do the work in parts, or raise spaces.checkout_max_mb."
        )
    writes = {stage: list(each.writes()) for stage, each in changes.items()}

    def is_left_behind(state: State) -> bool:
        return any(each.leaves_behind(state) for each in changes.values())

    returning = Returning([], {})
    for stage, each in changes.items():
        offers = [*writes[stage], *each.removals(is_left_behind)]
        returning.offers.extend(sorted(offers, key=lambda offer: offer.key))
        for key, reason in each.skipped.items():
            returning.skipped[one_line(stage.space.files.show(key))] = one_line(reason)
    return returning
