"""One user's data as a zip: the files under their virtual paths, and the rest as JSON."""

import base64
import contextlib
import json
import time
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO

import attrs

from echo_storage.artifacts.manifest import ID
from echo_storage.artifacts.stored import StoredArtifact
from echo_storage.errors import NotFoundError
from echo_storage.layout.owners import SpaceName
from echo_storage.names import disk_name
from echo_storage.progress import Advance
from echo_storage.records import Record, from_json
from echo_storage.spaces import folders
from echo_storage.spaces.keys import name_of, parent_of
from echo_storage.spaces.kinds import Declared, OrgSpace, PersonalSpace, is_per_user
from echo_storage.spaces.opening import open_space
from echo_storage.spaces.sets.stored import SET_ID, SetKey, StoredSet
from echo_storage.spaces.space import Space
from echo_storage.spaces.states import is_file
from echo_storage.state.audit_files import NAMES
from echo_storage.state.memory import user_memory_file
from echo_storage.text.clipping import well_formed
from echo_storage.text.file_names import safe_name
from echo_storage.users import audit
from echo_storage.users.chats import UserChats
from echo_storage.users.holdings import Holding, Holdings
from echo_storage.volume import Node, blocks

_EARLIEST_DATE = (1980, 1, 1, 0, 0, 0)  # That a zip can hold.
_PRIVATE_FILE = 0o100600 << 16


def write_zip(
    stream: IO[bytes],
    holdings: Holdings,
    database: UserChats | None,
    declared: Mapping[str, Sequence[Declared]],
    advance: Advance,
) -> None:
    """It holds one file or one chat in memory at a time. What is deleted meanwhile is left out."""
    spaces = _open_spaces(holdings, declared)
    lists = {
        "history.json": _versions(spaces),
        "change_sets.json": _change_sets(holdings),
        "memories.json": _memories(holdings),
        "chats.json": _chats(holdings, database),
        "spill.json": _spill(holdings),
        "artifacts.json": _artifacts(holdings),
        "toolboxes.json": _toolboxes(holdings),
        "audit.json": _audit_records(holdings),
    }
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for space in spaces:
            for node in space.files.walk():
                if node.kind == "file":
                    _add_file(archive, f"{space.name}/{node.key}", node)
                    advance(1)
        for name, items in lists.items():
            _add_list(archive, name, items, advance)


def _open_spaces(holdings: Holdings, declared: Mapping[str, Sequence[Declared]]) -> list[Space]:
    """Each under a name of its own. One whose name nothing tells goes by its folder's."""
    names = {folders.group_folder(PersonalSpace(), ""): SpaceName("", PersonalSpace().name)} | holdings.recorded_spaces
    for agent, spaces in declared.items():
        names |= {
            folders.group_folder(each, agent): SpaceName(agent, each.name) for each in spaces if is_per_user(each)
        }
    opened: dict[str, Space] = {}
    addresses = {each.key for each in holdings.own_spaces if each.component == "spaces"}
    for address in sorted(addresses, reverse=True):  # Personal spaces have first choice.
        group = parent_of(address)
        agent, name = names.get(group, SpaceName("", group))
        choices = (name, f"{name} ({safe_name(agent or group)})", f"{name} ({group})")
        free = next(choice for choice in choices if disk_name(choice) not in opened)
        opened[disk_name(free)] = open_space(holdings.layout, OrgSpace(free), address)
    return list(opened.values())


def _add_file(archive: zipfile.ZipFile, name: str, node: Node) -> None:
    try:
        entry = node.stat()
        content = node.open()
    except NotFoundError:
        return
    with content, _new_member(archive, name, entry.modified) as member:
        member.writelines(blocks(content))


def _add_list(archive: zipfile.ZipFile, name: str, items: Iterator[Record], advance: Advance) -> None:
    first = next(items, None)
    if first is None:
        return
    with _new_member(archive, name, time.time()) as member:
        member.write(b"[\n" + _to_json(first))
        for item in items:
            member.write(b",\n" + _to_json(item))
            advance(1)
        member.write(b"\n]\n")


def _new_member(archive: zipfile.ZipFile, name: str, modified: float) -> IO[bytes]:
    info = zipfile.ZipInfo(well_formed(name), max(time.gmtime(modified)[:6], _EARLIEST_DATE))
    info.compress_type = zipfile.ZIP_DEFLATED
    info.external_attr = _PRIVATE_FILE
    return archive.open(info, "w", force_zip64=True)


def _to_json(item: Record) -> bytes:
    text = json.dumps(item, ensure_ascii=False, default=lambda moment: moment.isoformat())
    return text.encode(errors="backslashreplace")


def _content(data: bytes) -> Record:
    try:
        return {"text": data.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}


def _versions(spaces: list[Space]) -> Iterator[Record]:
    for space in spaces:
        for version in space.history.versions(""):
            key = version.path.removeprefix(f"/{space.name}/")
            with contextlib.suppress(NotFoundError), space.history.open(key, version.id) as stream:
                yield attrs.asdict(version) | _content(stream.read())


def _change_sets(holdings: Holdings) -> Iterator[Record]:
    """An item for each set, followed by one for each file that is only in that draft."""
    owners = {each.key: each for each in holdings.own_spaces if each.component == "drafts"}
    for logs in owners.values():
        for entry in sorted(logs.volume.child(logs.key).list()):
            if SET_ID.fullmatch(entry.key):
                yield from _change_set(StoredSet(holdings.layout, SetKey(logs.key, entry.key)))


def _change_set(stored: StoredSet) -> Iterator[Record]:
    model = stored.current()
    if not model.exists:
        return
    yield {"set": model.name, "state": model.state}
    for address, overlay in model.overlays.items():
        for key, span in overlay.spans.items():
            if span.after and is_file(span.after):
                with contextlib.suppress(NotFoundError):  # It was only moved, and is among the live files.
                    data = stored.contents(address).read(span.after.sha256)
                    yield {"set": model.name, "path": f"/{model.spaces[address].name}/{key}"} | _content(data)


def _memories(holdings: Holdings) -> Iterator[Record]:
    if record := user_memory_file(holdings.layout, holdings.user).load():
        yield from ({"key": key, "value": value} for key, value in record["items"].items())


def _chats(holdings: Holdings, database: UserChats | None) -> Iterator[Record]:
    if database is None:
        return
    for chat in holdings.chats:
        rows: dict[str, Sequence[attrs.AttrsInstance]] = {
            "messages": database.messages(chat.id),
            "tool_calls": database.tool_calls(chat.id),
            "approvals": database.approvals(chat),
        }
        yield attrs.asdict(chat) | {table: [attrs.asdict(row) for row in each] for table, each in rows.items()}


def _spill(holdings: Holdings) -> Iterator[Record]:
    for name, data in _files_in(holdings.spill):
        yield {"ref": name} | _content(data)


def _artifacts(holdings: Holdings) -> Iterator[Record]:
    for session in holdings.artifacts:
        for entry in sorted(session.volume.child(session.key).list()):
            if not ID.fullmatch(entry.key):
                continue
            stored = StoredArtifact(session.volume, session.key, entry.key)
            with contextlib.suppress(NotFoundError), stored.open() as stream:
                if manifest := stored.manifest():
                    facts = {name: getattr(manifest, name) for name in ("id", "filename", "title", "state", "created")}
                    yield facts | _content(stream.read())


def _toolboxes(holdings: Holdings) -> Iterator[Record]:
    for name, data in _files_in(holdings.toolboxes):
        yield from_json(data, name)


def _audit_records(holdings: Holdings) -> Iterator[Record]:
    for name in NAMES:
        for record in audit.records_of(holdings.layout, name, holdings.user, holdings.plain_chats):
            yield {"log": name} | record


def _files_in(holdings: Iterable[Holding]) -> Iterator[tuple[str, bytes]]:
    """The name and content of each holding that is a file, and of each file directly in one."""
    for _, volume, key in holdings:
        with contextlib.suppress(NotFoundError):
            keys = (
                [key] if volume.has_file(key) else sorted(each.key for each in volume.list(key) if each.kind == "file")
            )
            for file in keys:
                with contextlib.suppress(NotFoundError):
                    yield name_of(file), volume.read(file)
