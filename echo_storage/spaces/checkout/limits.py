"""How much may be staged, and how much a program may write."""

from echo_storage.config import Config
from echo_storage.errors import LimitError
from echo_storage.spaces.space import Space
from echo_storage.units import MB, human_size, limit

_BLOCK = 4096


def max_written_bytes(config: Config) -> float:
    return limit(config.spaces.checkout_max_mb, MB)


def room_for(size: int) -> int:
    """What an entry counts for. Even an empty one takes room, so their number is capped too."""
    return max(size, _BLOCK)


def check_staged_size(space: Space, size: int) -> None:
    max_bytes = limit(space.config.spaces.staging_max_mb, MB)
    if size > max_bytes:
        raise LimitError(
            f"/{space.name} has more than {human_size(max_bytes)} to copy, the limit for a checkout or a command. "
            "Check out a smaller folder, or raise spaces.staging_max_mb."
        )
