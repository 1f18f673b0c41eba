"""The storage layer of an AI agent. The names exported here are public; the modules behind them are not."""

# Nothing is imported up here, not even `typing`: under `python -m`, the current folder is still on `sys.path`.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from echo_storage.artifacts import Artifact, ArtifactStore
    from echo_storage.backups import backup
    from echo_storage.checkpoints import Checkpoint, CheckpointStore, Restore
    from echo_storage.config import Config
    from echo_storage.errors import (
        AccessDeniedError,
        BackendError,
        BusyError,
        ConfigError,
        ConflictError,
        CorruptError,
        EncodingError,
        InvalidArgumentError,
        InvalidPathError,
        IsAFolderError,
        LimitError,
        MissingExtraError,
        NewerFormatError,
        NotAFolderError,
        NotFoundError,
        NotTextError,
        StorageError,
    )
    from echo_storage.layout import Layout, Problem, Usage
    from echo_storage.migration import CopyReport, copy_to_bucket
    from echo_storage.retention import SweepReport, SweepReports
    from echo_storage.running import Sandbox
    from echo_storage.spaces import (
        AgentSpace,
        Applied,
        Attachment,
        CardStream,
        FileCard,
        FileEvent,
        FileInfo,
        OrgSpace,
        Paths,
        PersonalSpace,
        QueryResult,
        SpaceRouter,
        TextPage,
        Version,
        format_attachments,
        parse_attachments,
    )
    from echo_storage.spaces.checkout.checkout import Checkout
    from echo_storage.spaces.passages.hits import Hits, SearchHit
    from echo_storage.spaces.sets.change_set import ChangeSet, SetChanges
    from echo_storage.spill import Page, Spill, SpillStore
    from echo_storage.state.audit import AuditLog, AuditRecords
    from echo_storage.state.cache import Cache
    from echo_storage.state.credentials import CredentialStore
    from echo_storage.state.database import Approval, Chat, Cost, Database, Job, Message, ToolCall
    from echo_storage.state.knowledge import Document, KnowledgeBase, Passage
    from echo_storage.state.logs import Logs
    from echo_storage.state.memory import MemoryStore, Recollection
    from echo_storage.state.service import Service
    from echo_storage.state.sessions import SessionStore
    from echo_storage.state.skills import Skill, SkillStore
    from echo_storage.state.tasks import Task, TaskList
    from echo_storage.state.watchdog import Watchdog
    from echo_storage.sweeper import Sweeper
    from echo_storage.text.diffing import Change
    from echo_storage.text.search import GrepResult, Match
    from echo_storage.text.sections import Section
    from echo_storage.tools import Toolbox, ToolResult, ToolSpec
    from echo_storage.users import Erasure, Users

__version__ = "0.2.0"

__all__ = [
    "AccessDeniedError",
    "AgentSpace",
    "Applied",
    "Approval",
    "Artifact",
    "ArtifactStore",
    "Attachment",
    "AuditLog",
    "AuditRecords",
    "BackendError",
    "BusyError",
    "Cache",
    "CardStream",
    "Change",
    "ChangeSet",
    "Chat",
    "Checkout",
    "Checkpoint",
    "CheckpointStore",
    "Config",
    "ConfigError",
    "ConflictError",
    "CopyReport",
    "CorruptError",
    "Cost",
    "CredentialStore",
    "Database",
    "Document",
    "EncodingError",
    "Erasure",
    "FileCard",
    "FileEvent",
    "FileInfo",
    "GrepResult",
    "Hits",
    "InvalidArgumentError",
    "InvalidPathError",
    "IsAFolderError",
    "Job",
    "KnowledgeBase",
    "Layout",
    "LimitError",
    "Logs",
    "Match",
    "MemoryStore",
    "Message",
    "MissingExtraError",
    "NewerFormatError",
    "NotAFolderError",
    "NotFoundError",
    "NotTextError",
    "OrgSpace",
    "Page",
    "Passage",
    "Paths",
    "PersonalSpace",
    "Problem",
    "QueryResult",
    "Recollection",
    "Restore",
    "Sandbox",
    "SearchHit",
    "Section",
    "Service",
    "SessionStore",
    "SetChanges",
    "Skill",
    "SkillStore",
    "SpaceRouter",
    "Spill",
    "SpillStore",
    "StorageError",
    "SweepReport",
    "SweepReports",
    "Sweeper",
    "Task",
    "TaskList",
    "TextPage",
    "ToolCall",
    "ToolResult",
    "ToolSpec",
    "Toolbox",
    "Usage",
    "Users",
    "Version",
    "Watchdog",
    "backup",
    "copy_to_bucket",
    "format_attachments",
    "parse_attachments",
]

# A program pays only for the stores that it uses: each is imported when its name is first asked for.
_MODULES = {
    "artifacts": ["Artifact", "ArtifactStore"],
    "backups": ["backup"],
    "checkpoints": ["Checkpoint", "CheckpointStore", "Restore"],
    "config": ["Config"],
    "errors": [
        "AccessDeniedError",
        "BackendError",
        "BusyError",
        "ConfigError",
        "ConflictError",
        "CorruptError",
        "EncodingError",
        "InvalidArgumentError",
        "InvalidPathError",
        "IsAFolderError",
        "LimitError",
        "MissingExtraError",
        "NewerFormatError",
        "NotAFolderError",
        "NotFoundError",
        "NotTextError",
        "StorageError",
    ],
    "layout": ["Layout", "Problem", "Usage"],
    "migration": ["CopyReport", "copy_to_bucket"],
    "retention": ["SweepReport", "SweepReports"],
    "running": ["Sandbox"],
    "spaces": [
        "AgentSpace",
        "Applied",
        "Attachment",
        "CardStream",
        "FileCard",
        "FileEvent",
        "FileInfo",
        "OrgSpace",
        "Paths",
        "PersonalSpace",
        "QueryResult",
        "SpaceRouter",
        "TextPage",
        "Version",
        "format_attachments",
        "parse_attachments",
    ],
    "spaces.checkout.checkout": ["Checkout"],
    "spaces.passages.hits": ["Hits", "SearchHit"],
    "spaces.sets.change_set": ["ChangeSet", "SetChanges"],
    "spill": ["Page", "Spill", "SpillStore"],
    "state.audit": ["AuditLog", "AuditRecords"],
    "state.cache": ["Cache"],
    "state.credentials": ["CredentialStore"],
    "state.database": ["Approval", "Chat", "Cost", "Database", "Job", "Message", "ToolCall"],
    "state.knowledge": ["Document", "KnowledgeBase", "Passage"],
    "state.logs": ["Logs"],
    "state.memory": ["MemoryStore", "Recollection"],
    "state.service": ["Service"],
    "state.sessions": ["SessionStore"],
    "state.skills": ["Skill", "SkillStore"],
    "state.tasks": ["Task", "TaskList"],
    "state.watchdog": ["Watchdog"],
    "sweeper": ["Sweeper"],
    "text.diffing": ["Change"],
    "text.search": ["GrepResult", "Match"],
    "text.sections": ["Section"],
    "tools": ["ToolResult", "ToolSpec", "Toolbox"],
    "users": ["Erasure", "Users"],
}

if not TYPE_CHECKING:  # Type checkers would take any misspelt name for one of these.

    def __getattr__(name: str) -> object:
        import importlib

        for module, names in _MODULES.items():
            if name in names:
                value = getattr(importlib.import_module(f"{__name__}.{module}"), name)
                globals()[name] = value
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
