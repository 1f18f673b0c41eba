"""The workspace's list of work in hand."""

import builtins
import os
from collections.abc import Callable, Sequence
from typing import Any

import attrs

from echo_storage.errors import CorruptError, NotFoundError, quoted, require_text
from echo_storage.layout import Layout, workspace_volume
from echo_storage.records import Record
from echo_storage.state.jsonfile import JsonFile


@attrs.frozen
class Task:
    """`status` is the host's own word, and `data` any JSON."""

    id: str
    title: str
    status: str
    data: Any = None


class TaskList:
    """tasks/active.json, in the order of adding."""

    def __init__(self, layout: Layout) -> None:
        self._file = JsonFile(workspace_volume(layout), "tasks/active.json", {"tasks": list})

    def add(self, title: str, *, status: str = "pending", data: Any = None) -> Task:
        task = Task(os.urandom(6).hex(), require_text("The title", title), require_text("The status", status), data)
        self._file.update(lambda old: {"tasks": [*self._entries(old), attrs.asdict(task, recurse=False)]})
        return task

    def update(self, id: str, *, title: str | None = None, status: str | None = None, data: Any = None) -> Task:
        """Change the fields that are given."""
        texts = {"title": title, "status": status}
        changes = {name: require_text(name, value) for name, value in texts.items() if value is not None}
        return self._replace(id, lambda entry: [entry | changes | ({} if data is None else {"data": data})])[0]

    def remove(self, id: str) -> None:
        self._replace(id, lambda entry: [])

    def list(self, *, status: str | None = None) -> Sequence[Task]:
        return [_task(entry) for entry in self._entries(self._file.load()) if status in (None, entry["status"])]

    def _replace(self, id: str, change: Callable[[Record], builtins.list[Record]]) -> builtins.list[Task]:
        made: builtins.list[Record] = []

        def apply(old: Record | None) -> Record:
            entries = self._entries(old)
            for index, entry in enumerate(entries):
                if entry["id"] == id:
                    entries[index : index + 1] = made[:] = change(entry)
                    return {"tasks": entries}
            raise NotFoundError(f"There is no task {quoted(id)}. See list().")

        self._file.update(apply)
        return [_task(entry) for entry in made]

    def _entries(self, record: Record | None) -> builtins.list[Record]:
        entries: builtins.list[Record] = record["tasks"] if record else []
        for number, entry in enumerate(entries, 1):
            if not isinstance(entry, dict) or not all(isinstance(entry.get(key), str) for key in _TEXTS):
                raise CorruptError(f"Task {number} in {self._file.name} lacks an id, a title or a status. Repair it.")
        return entries


_TEXTS = ("id", "title", "status")


def _task(entry: Record) -> Task:
    return Task(entry["id"], entry["title"], entry["status"], entry.get("data"))
