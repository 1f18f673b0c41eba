"""The storage layer of an AI agent. The names exported here are public; the modules behind them are not."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from echo_storage.artifacts import Artifact, ArtifactStore
    from echo_storage.checkpoints import Change, Checkpoint, CheckpointStore, Restore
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
    from echo_storage.retention import SweepReport
    from echo_storage.spaces import (
        AgentSpace,
        Attachment,
        FileCard,
        FileInfo,
        OrgSpace,
        PersonalSpace,
        SpaceRouter,
        TextPage,
        Version,
        format_attachments,
        parse_attachments,
    )
    from echo_storage.spill import Page, Spill, SpillStore
    from echo_storage.state.audit import AuditLog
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
    from echo_storage.sweeper import Sweeper
    from echo_storage.text.search import GrepResult, Match
    from echo_storage.tools import Toolbox, ToolResult, ToolSpec

__version__ = "0.1.0"
__all__ = [
    "AccessDeniedError",
    "AgentSpace",
    "Approval",
    "Artifact",
    "ArtifactStore",
    "Attachment",
    "AuditLog",
    "BackendError",
    "BusyError",
    "Cache",
    "Change",
    "Chat",
    "Checkpoint",
    "CheckpointStore",
    "ConfigError",
    "ConflictError",
    "CopyReport",
    "CorruptError",
    "Cost",
    "CredentialStore",
    "Database",
    "Document",
    "EncodingError",
    "FileCard",
    "FileInfo",
    "GrepResult",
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
    "PersonalSpace",
    "Problem",
    "Recollection",
    "Restore",
    "Service",
    "SessionStore",
    "Skill",
    "SkillStore",
    "SpaceRouter",
    "Spill",
    "SpillStore",
    "StorageError",
    "SweepReport",
    "Sweeper",
    "Task",
    "TaskList",
    "TextPage",
    "ToolCall",
    "ToolResult",
    "ToolSpec",
    "Toolbox",
    "Usage",
    "Version",
    "copy_to_bucket",
    "format_attachments",
    "parse_attachments",
]

# A program pays only for the stores that it uses: each is imported when its name is first asked for.
_MODULES = {
    "artifacts": "Artifact ArtifactStore",
    "checkpoints": "Change Checkpoint CheckpointStore Restore",
    "errors": (
        "AccessDeniedError BackendError BusyError ConfigError ConflictError CorruptError EncodingError "
        "InvalidArgumentError InvalidPathError IsAFolderError LimitError MissingExtraError "
        "NewerFormatError NotAFolderError NotFoundError NotTextError StorageError"
    ),
    "layout": "Layout Problem Usage",
    "migration": "CopyReport copy_to_bucket",
    "retention": "SweepReport",
    "spaces": (
        "AgentSpace Attachment FileCard FileInfo OrgSpace PersonalSpace SpaceRouter TextPage Version "
        "format_attachments parse_attachments"
    ),
    "spill": "Page Spill SpillStore",
    "state.audit": "AuditLog",
    "state.cache": "Cache",
    "state.credentials": "CredentialStore",
    "state.database": "Approval Chat Cost Database Job Message ToolCall",
    "state.knowledge": "Document KnowledgeBase Passage",
    "state.logs": "Logs",
    "state.memory": "MemoryStore Recollection",
    "state.service": "Service",
    "state.sessions": "SessionStore",
    "state.skills": "Skill SkillStore",
    "state.tasks": "Task TaskList",
    "sweeper": "Sweeper",
    "text.search": "GrepResult Match",
    "tools": "Toolbox ToolResult ToolSpec",
}

if not TYPE_CHECKING:  # Type checkers would take any misspelt name for one of these.

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names.split():
                globals()[name] = value = getattr(importlib.import_module(f"{__name__}.{module}"), name)
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
