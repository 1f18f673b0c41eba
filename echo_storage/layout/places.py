"""Every path of the home and of a workspace, each written down once.

The public ones are attributes of `Places`. The constants are keys for a volume on the folder that their comment
names. What lies inside a store's own folder is that store's format. The two paths that a user can move, the
database and the artifacts, have their defaults among the settings.
"""

import functools
from pathlib import Path, PurePosixPath
from typing import Any, Final, Generic, TypeVar

from echo_storage.config import Config
from echo_storage.config.settings import DEFAULT_DATABASE_PATH
from echo_storage.volume.descriptors import SIDE_FILES
from echo_storage.volume.real_names import key_below, keys_below

# In a project's root. The default home has the same name, in the user's own folder.
WORKSPACE_DATA: Final = ".echo-agent"

# In the home, and also in `workspace_data_dir`.
CONFIG_FILE: Final = "config.yaml"

# In the home.
CACHE: Final = "cache"
CREDENTIALS_FILE: Final = "credentials.yaml"
CREDENTIALS_KEY_FILE: Final = "credentials.key"
LOCKS: Final = "locks"
CREDENTIALS_LOCK: Final = f"{LOCKS}/credentials"

# In `data_dir`.
SWEEPER: Final = "sweeper"
COPIED: Final = "copied"
STAGING: Final = "staging"
INDEXES: Final = "indexes"
USERS: Final = "users"

# In `cache_dir`.
MODELS_CACHE: Final = "models"
WEB_CACHE: Final = "web"

# In `skills_dir`.
EVOLVED_SKILLS: Final = "evolved"
STAGED_SKILLS: Final = "staged"
INSTALLED_SKILLS: Final = "installed"
SKILLS_WORK: Final = ".work"

# In `services_dir`.
GATEWAY_PID_FILE: Final = "gateway.pid"
GATEWAY_LOCK_FILE: Final = "gateway.lock"
GATEWAY_GATE: Final = "gate"

# In `workspace_data_dir`.
WORKSPACE_IGNORE_FILE: Final = ".gitignore"
WORKSPACE_MEMORY: Final = "memory"
WORKSPACE_MEMORY_FILE: Final = f"{WORKSPACE_MEMORY}/workspace_memory.json"
LOCAL_DOCS: Final = "knowledge/local_docs"
SESSIONS: Final = "sessions"
TASKS: Final = "tasks"
TASKS_FILE: Final = f"{TASKS}/active.json"
PRIVATE_WORKSPACE_FOLDERS: Final = (WORKSPACE_MEMORY, SESSIONS, LOCAL_DOCS)  # Git is made to ignore these.
WORKSPACE_FOLDERS: Final = (*PRIVATE_WORKSPACE_FOLDERS, TASKS)

# Echo Agent's, in a home that it shares. It reads the first of its config files that exists.
ECHO_AGENT_CONFIG_FILES: Final = ("echo-agent.yaml", "echo-agent.yml", CONFIG_FILE, "config.yml")
ECHO_AGENT_MARKS: Final = ("data/agent.lock", "data/sessions", ".credential_key")  # What running it leaves.


def audit_file(name: str) -> str:
    """The key of an audit log in `logs_dir`."""
    return f"{name}_audit.jsonl"


_Found = TypeVar("_Found")


class _Below(Generic[_Found]):
    """A read-only attribute: a path below another attribute, or None where that one is None."""

    def __init__(self, base: str, relative: str) -> None:
        self._base = base
        self._relative = relative

    def __get__(self, places: Any, owner: object = None) -> _Found:
        base = getattr(places, self._base, None)
        return None if base is None else base / self._relative  # type: ignore[return-value]


_Home = _Below[Path]
_Workspace = _Below[Path | None]


class Places:
    """Paths only: nothing here touches the disk."""

    home: Path
    workspace: Path | None
    config: Config
    config_file: Path
    cache_dir: Path

    credentials_file = _Home("home", CREDENTIALS_FILE)
    data_dir = _Home("home", "data")
    memory_dir = _Home("data_dir", "memory")
    long_term_memory_file = _Home("memory_dir", "long_term.json")
    embeddings_dir = _Home("memory_dir", "embeddings")
    knowledge_dir = _Home("data_dir", "knowledge")
    documents_dir = _Home("knowledge_dir", "documents")
    chunks_dir = _Home("knowledge_dir", "chunks")
    index_dir = _Home("knowledge_dir", "index")
    spill_dir = _Home("data_dir", "spill")
    spaces_dir = _Home("data_dir", "spaces")
    checkpoints_dir = _Home("data_dir", "checkpoints")
    logs_dir = _Home("data_dir", "logs")
    tool_audit_file = _Home("logs_dir", audit_file("tool"))
    memory_audit_file = _Home("logs_dir", audit_file("memory"))
    loop_freeze_file = _Home("logs_dir", "loop_freeze.log")
    skills_dir = _Home("home", "skills")
    installed_skills_dir = _Home("skills_dir", INSTALLED_SKILLS)
    staged_skills_dir = _Home("skills_dir", STAGED_SKILLS)
    evolved_skills_dir = _Home("skills_dir", EVOLVED_SKILLS)
    plugins_dir = _Home("home", "plugins")
    models_cache_dir = _Home("cache_dir", MODELS_CACHE)
    web_cache_dir = _Home("cache_dir", WEB_CACHE)
    services_dir = _Home("home", "services")
    gateway_pid_file = _Home("services_dir", GATEWAY_PID_FILE)
    gateway_socket = _Home("services_dir", "gateway.sock")

    workspace_data_dir = _Workspace("workspace", WORKSPACE_DATA)
    workspace_config_file = _Workspace("workspace_data_dir", CONFIG_FILE)
    workspace_memory_file = _Workspace("workspace_data_dir", WORKSPACE_MEMORY_FILE)
    local_docs_dir = _Workspace("workspace_data_dir", LOCAL_DOCS)
    tasks_file = _Workspace("workspace_data_dir", TASKS_FILE)
    sessions_dir = _Workspace("workspace_data_dir", SESSIONS)

    @property
    def database_file(self) -> Path:
        """The main SQLite database: `storage.database_path`, which starts at the home if it is relative."""
        return self.home / Path(self.config.storage.database_path).expanduser()

    @property
    def artifacts_dir(self) -> Path:
        """The folder of all artifacts: `artifacts.root_dir`, below the home."""
        return self.home / self.config.artifacts.root_dir


def home_folders(places: Places) -> list[Path]:
    """The folders that `Layout.ensure` makes for the home."""
    return [
        places.config_file.parent,
        places.database_file.parent,
        places.embeddings_dir,
        places.logs_dir,
        places.documents_dir,
        places.chunks_dir,
        places.index_dir,
        places.spill_dir,
        places.artifacts_dir,
        places.spaces_dir,
        places.checkpoints_dir,
        places.installed_skills_dir,
        places.staged_skills_dir,
        places.evolved_skills_dir,
        places.plugins_dir,
        places.models_cache_dir,
        places.web_cache_dir,
        places.services_dir,
    ]


@functools.cache
def reserved_paths() -> tuple[PurePosixPath, ...]:
    """What belongs to other stores, relative to the home, so that `artifacts.root_dir` can be kept apart from it."""
    places = Places()
    places.home = Path()
    folders = (
        places.spill_dir,
        places.spaces_dir,
        places.data_dir / STAGING,
        places.data_dir / INDEXES,
        places.data_dir / USERS,
        places.checkpoints_dir,
        places.memory_dir,
        places.knowledge_dir,
        places.logs_dir,
        places.skills_dir,
        places.plugins_dir,
        places.services_dir,
    )
    keys = [folder.as_posix() for folder in folders]
    keys += [DEFAULT_DATABASE_PATH, CACHE, LOCKS, CONFIG_FILE, CREDENTIALS_FILE, CREDENTIALS_KEY_FILE]
    return tuple(PurePosixPath(key) for key in keys)


def with_side_files(database: Path) -> list[Path]:
    """A database, and the files that SQLite may keep beside it."""
    return [database, *(Path(f"{database}{ending}") for ending in SIDE_FILES)]


def private_keys(places: Places, folder: Path) -> list[str]:
    """Where the home's data lies below a real path, for keeping it out of mounts and checkpoints."""
    keys = keys_below(folder, [places.home, places.data_dir, places.cache_dir, places.config_file])
    if database := key_below(folder, places.database_file):
        keys += [database, *(database + ending for ending in SIDE_FILES)]
    return sorted(set(keys) - {""})
