"""The workspace's list of work in hand."""

import builtins
import os
from collections.abc import Sequence
from typing import Any

import attrs

from echo_storage.errors import CorruptError, NotFoundError, quoted, require_text
from echo_storage.layout import Layout, workspace_volume
from echo_storage.layout.places import TASKS_FILE
from echo_storage.records import Record
from echo_storage.state.jsonfile import JsonFile

_REQUIRED_FIELDS = ("id", "title", "status")


@attrs.frozen
class Task:
    """One entry of a task list.

    Attributes:
        id: What `update` and `remove` know it by.
        title: What is to be done.
        status: Your own word for how far it is, such as `"pending"`.
        data: Any JSON that was kept with it, or None.
    """

    id: str
    title: str
    status: str
    data: Any = None


class TaskList:
    """The workspace's tasks, in `tasks/active.json`. Fields that a person adds to the file are kept.

    Args:
        layout: A layout with a workspace.

    Raises:
        ConfigError: The layout has no workspace.
    """

    def __init__(self, layout: Layout) -> None:
        self._file = JsonFile(workspace_volume(layout), TASKS_FILE, {"tasks": list})

    def add(self, title: str, *, status: str = "pending", data: Any = None) -> Task:
        """Add a task at the end of the list.

        Args:
            title: What is to be done.
            status: Your own word for how far it is.
            data: Any plain JSON to keep with it.

        Returns:
            The task, with its new id.

        Raises:
            InvalidArgumentError: `title` or `status` is empty or not text, or `data` is not plain JSON.
            CorruptError: The file is damaged, or a later release wrote it. It is left as it is.
        """
        task = Task(os.urandom(6).hex(), require_text("The title", title), require_text("The status", status), data)
        entry = attrs.asdict(task, recurse=False)
        self._file.update(lambda old: {"tasks": [*self._entries(old), entry]})
        return task

    def update(self, id: str, *, title: str | None = None, status: str | None = None, data: Any = None) -> Task:
        """Change some fields of a task. A field that is given as None stays as it is.

        Args:
            id: The task's id.
            title: Its new title.
            status: Its new status.
            data: Its new data, as plain JSON.

        Returns:
            The task as it is now.

        Raises:
            NotFoundError: There is no such task.
            InvalidArgumentError: `title` or `status` is empty or not text, or `data` is not plain JSON.
            CorruptError: The file is damaged, or a later release wrote it. It is left as it is.
        """
        changes: Record = {}
        if title is not None:
            changes["title"] = require_text("title", title)
        if status is not None:
            changes["status"] = require_text("status", status)
        if data is not None:
            changes["data"] = data
        updated: Record = {}

        def with_changes(old: Record | None) -> Record:
            nonlocal updated
            entries = self._entries(old)
            updated = entries[_position_of(id, entries)]
            updated.update(changes)
            return {"tasks": entries}

        self._file.update(with_changes)
        return _to_task(updated)

    def remove(self, id: str) -> None:
        """Take a task off the list.

        Args:
            id: The task's id.

        Raises:
            NotFoundError: There is no such task.
            CorruptError: The file is damaged, or a later release wrote it. It is left as it is.
        """

        def without_task(old: Record | None) -> Record:
            entries = self._entries(old)
            del entries[_position_of(id, entries)]
            return {"tasks": entries}

        self._file.update(without_task)

    def list(self, *, status: str | None = None) -> Sequence[Task]:
        """List the tasks.

        Args:
            status: If given, only the tasks that have this status.

        Returns:
            The tasks, in the order in which they were added.

        Raises:
            CorruptError: The file is damaged, or a later release wrote it.
        """
        entries = self._entries(self._file.load())
        return [_to_task(entry) for entry in entries if status is None or entry["status"] == status]

    def _entries(self, record: Record | None) -> builtins.list[Record]:
        entries: builtins.list[Record] = record["tasks"] if record else []
        for number, entry in enumerate(entries, 1):
            if not _is_task(entry):
                raise CorruptError(f"Task {number} in {self._file.name} lacks an id, a title or a status. Repair it.")
        return entries


def _is_task(entry: object) -> bool:
    return isinstance(entry, dict) and all(isinstance(entry.get(field), str) for field in _REQUIRED_FIELDS)


def _position_of(task_id: str, entries: list[Record]) -> int:
    for position, entry in enumerate(entries):
        if entry["id"] == task_id:
            return position
    raise NotFoundError(f"There is no task {quoted(task_id)}. See list().")


def _to_task(entry: Record) -> Task:
    return Task(entry["id"], entry["title"], entry["status"], entry.get("data"))
