"""The file operations of one agent acting for one user. Each module here has one group of the router's calls."""

from echo_storage.spaces.router.checking_out import CheckingOut
from echo_storage.spaces.router.exchanging import Exchanging
from echo_storage.spaces.router.extracting import Extracting
from echo_storage.spaces.router.querying import Querying
from echo_storage.spaces.router.ranking import Ranking
from echo_storage.spaces.router.reading import Reading
from echo_storage.spaces.router.searching import Searching
from echo_storage.spaces.router.sets import OpeningSets
from echo_storage.spaces.router.writing import Writing


class SpaceRouter(Reading, Searching, Ranking, Writing, Exchanging, OpeningSets, CheckingOut, Querying, Extracting):
    """The files of one agent acting for one user, under `/{space}/{path}`.

    A path that names no space is in the agent's. A router is cheap to build for each request, creates nothing until
    it writes, and is safe to share between threads.

    Besides the errors that each call names, any may raise `InvalidPathError` for a malformed path, `BusyError` if
    another writer stays in the way, `BackendError` if the disk or the bucket fails, and `NewerFormatError`.

    Args:
        layout: Where the spaces are stored.
        agent: The agent's id: any non-empty text.
        user: The user's id, which a personal or per-user space needs. The host vouches for it.
        spaces: The spaces that this agent and user may see. By default, one `AgentSpace()`.
        on_change: Called with a `FileEvent` for each live file that a call on this router has changed, after the
            call's last step. An exception in it is logged, and the change stands.
        embed: A function from a list of texts to one vector for each. `search` then goes by meaning as well as words.

    Raises:
        ConfigError: An id is empty, two spaces clash, a space needs a user, or a directory cannot be mounted.
    """
