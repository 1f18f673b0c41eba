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
    from echo_storage.sweeper import Sweeper
    from echo_storage.text.search import GrepResult, Match
    from echo_storage.tools import Toolbox, ToolResult, ToolSpec

__version__ = "0.1.0"
__all__ = [
    "AccessDeniedError",
    "AgentSpace",
    "Artifact",
    "ArtifactStore",
    "Attachment",
    "BackendError",
    "BusyError",
    "Change",
    "Checkpoint",
    "CheckpointStore",
    "ConfigError",
    "ConflictError",
    "CorruptError",
    "EncodingError",
    "FileCard",
    "FileInfo",
    "GrepResult",
    "InvalidArgumentError",
    "InvalidPathError",
    "IsAFolderError",
    "Layout",
    "LimitError",
    "Match",
    "MissingExtraError",
    "NewerFormatError",
    "NotAFolderError",
    "NotFoundError",
    "NotTextError",
    "OrgSpace",
    "Page",
    "PersonalSpace",
    "Problem",
    "Restore",
    "SpaceRouter",
    "Spill",
    "SpillStore",
    "StorageError",
    "SweepReport",
    "Sweeper",
    "TextPage",
    "ToolResult",
    "ToolSpec",
    "Toolbox",
    "Usage",
    "Version",
    "format_attachments",
    "parse_attachments",
]

# A program pays only for the stores that it uses: each is imported when its name is first asked for.
_MODULES = {
    "artifacts": ("Artifact ArtifactStore"),
    "checkpoints": ("Change Checkpoint CheckpointStore Restore"),
    "errors": (
        "AccessDeniedError BackendError BusyError ConfigError ConflictError CorruptError "
        "EncodingError InvalidArgumentError InvalidPathError IsAFolderError LimitError "
        "MissingExtraError NewerFormatError NotAFolderError NotFoundError NotTextError "
        "StorageError"
    ),
    "layout": ("Layout Problem Usage"),
    "retention": ("SweepReport"),
    "spaces": (
        "AgentSpace Attachment FileCard FileInfo OrgSpace PersonalSpace SpaceRouter TextPage "
        "Version format_attachments parse_attachments"
    ),
    "spill": ("Page Spill SpillStore"),
    "sweeper": ("Sweeper"),
    "text.search": ("GrepResult Match"),
    "tools": ("Toolbox ToolResult ToolSpec"),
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
