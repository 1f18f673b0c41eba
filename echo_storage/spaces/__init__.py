"""Private and shared file spaces behind one tree of virtual paths."""

from echo_storage.spaces.applied import Applied
from echo_storage.spaces.attachments import Attachment, format_attachments, parse_attachments
from echo_storage.spaces.cards import CardStream, FileCard
from echo_storage.spaces.history import Version
from echo_storage.spaces.kinds import AgentSpace, OrgSpace, PersonalSpace
from echo_storage.spaces.querying import QueryResult
from echo_storage.spaces.results import FileEvent, FileInfo, Paths, TextPage
from echo_storage.spaces.router import SpaceRouter

__all__ = [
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
]
