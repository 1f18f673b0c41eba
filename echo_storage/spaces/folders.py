"""The names below the spaces' folder. `docs/formats.md` shows the whole tree."""

import re

from echo_storage.names import digest
from echo_storage.spaces.kinds import AgentSpace, Declared, PersonalSpace, is_per_user

FORMAT = 1

# A space has a group folder, with one folder in it for each owner.
GROUP = re.compile(r"(agent|personal|org|mount)-[0-9a-f]{32}")
SHARED = "shared"  # The owner of a space that is not one user's.
OWNER = re.compile(rf"{SHARED}|[0-9a-f]{{32}}")

# The logs of change sets have a group folder for each agent, with the same owners in it.
SETS_GROUP = re.compile(r"sets-[0-9a-f]{32}")

# In an owner's folder.
FILES = "files"
HISTORY = "history"
TEXT = "text"
QUOTA = "quota"
SETS = "sets"
TRANSFERS = "transfers"
CLOCK = "clock.json"


def group_folder(declared: Declared, agent: str) -> str:
    """The folder that holds one folder for each owner of a space."""
    if isinstance(declared, AgentSpace):
        return "agent-" + digest(agent, declared.key)
    if isinstance(declared, PersonalSpace):
        return "personal-" + digest(declared.key)
    return "org-" + digest(declared.key)


def owner_folder(declared: Declared, agent: str, user: str | None) -> str:
    owner = digest(user) if user and is_per_user(declared) else SHARED
    return f"{group_folder(declared, agent)}/{owner}"


def mount_folder(real_path: str) -> str:
    """The folder for a mount's history. It goes by the real path, so every name of a folder has one history."""
    return f"mount-{digest(real_path)}/{SHARED}"


def is_mount(address: str) -> bool:
    return address.startswith("mount-")


def sets_folder(agent: str, user: str | None) -> str:
    """The folder of the change sets that one agent has for one user."""
    return f"sets-{digest(agent)}/{digest(user) if user else SHARED}"


def sets_prefix(sets_owner: str) -> str:
    """How the folders of those sets begin, beside a space."""
    return sets_owner.replace("/", ".") + "."


def split_set_name(name: str) -> tuple[str, str, str]:
    """The group, the user and the set's id, from the name of such a folder."""
    group, _, rest = name.partition(".")
    user, _, set_id = rest.partition(".")
    return group, user, set_id
