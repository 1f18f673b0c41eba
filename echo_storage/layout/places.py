"""The name of every entry in the home and in a workspace."""

from pathlib import Path
from typing import Any, Generic, TypeVar

from echo_storage.config import Config

WORKSPACE_DATA = ".echo-agent"

_Found = TypeVar("_Found")


class _Below(Generic[_Found]):
    """A read-only attribute: a path below another attribute, or None where that one is None."""

    def __init__(self, base: str, relative: str) -> None:
        self._base, self._relative = base, relative

    def __get__(self, places: Any, owner: object = None) -> _Found:
        base = getattr(places, self._base, None)
        return base and base / self._relative  # type: ignore[return-value]


_Home = _Below[Path]
_Workspace = _Below[Path | None]


class Places:
    """Paths only: nothing here touches the disk."""

    home: Path
    workspace: Path | None
    config: Config
    config_file: Path
    cache_dir: Path

    credentials_file = _Home("home", "credentials.yaml")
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
    tool_audit_file = _Home("logs_dir", "tool_audit.jsonl")
    memory_audit_file = _Home("logs_dir", "memory_audit.jsonl")
    loop_freeze_file = _Home("logs_dir", "loop_freeze.log")
    skills_dir = _Home("home", "skills")
    installed_skills_dir = _Home("skills_dir", "installed")
    staged_skills_dir = _Home("skills_dir", "staged")
    evolved_skills_dir = _Home("skills_dir", "evolved")
    plugins_dir = _Home("home", "plugins")
    models_cache_dir = _Home("cache_dir", "models")
    web_cache_dir = _Home("cache_dir", "web")
    services_dir = _Home("home", "services")
    gateway_pid_file = _Home("services_dir", "gateway.pid")
    gateway_socket = _Home("services_dir", "gateway.sock")

    workspace_data_dir = _Workspace("workspace", WORKSPACE_DATA)
    workspace_config_file = _Workspace("workspace_data_dir", "config.yaml")
    workspace_memory_file = _Workspace("workspace_data_dir", "memory/workspace_memory.json")
    local_docs_dir = _Workspace("workspace_data_dir", "knowledge/local_docs")
    tasks_file = _Workspace("workspace_data_dir", "tasks/active.json")
    sessions_dir = _Workspace("workspace_data_dir", "sessions")

    @property
    def database_file(self) -> Path:
        return self.home / Path(self.config.storage.database_path).expanduser()

    @property
    def artifacts_dir(self) -> Path:
        return self.home / self.config.artifacts.root_dir


def home_folders(places: Places) -> list[Path]:
    """The folders that `Layout.ensure` makes for the home."""
    return [
        *(places.config_file.parent, places.database_file.parent, places.embeddings_dir, places.logs_dir),
        *(places.documents_dir, places.chunks_dir, places.index_dir),
        *(places.spill_dir, places.artifacts_dir, places.spaces_dir, places.checkpoints_dir),
        *(places.installed_skills_dir, places.staged_skills_dir, places.evolved_skills_dir),
        *(places.plugins_dir, places.models_cache_dir, places.web_cache_dir, places.services_dir),
    ]


def private_keys(places: Places, folder: Path) -> list[str]:
    """Where the home's data lies below a real path, for keeping it out of mounts and checkpoints."""
    database = places.database_file
    own = (places.home, places.data_dir, places.cache_dir, places.config_file, database)
    real = {path.resolve() for path in own}
    real.update(Path(f"{database.resolve()}{side}") for side in ("-wal", "-shm", "-journal"))
    return sorted(path.relative_to(folder).as_posix() for path in real if path.is_relative_to(folder))
