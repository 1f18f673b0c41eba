"""The main SQLite database."""

from echo_storage.state.database.database import Database
from echo_storage.state.database.rows import Approval, Chat, Cost, Job, Message, ToolCall

__all__ = ["Approval", "Chat", "Cost", "Database", "Job", "Message", "ToolCall"]
