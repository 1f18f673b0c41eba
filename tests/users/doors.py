"""Putting a user's words in by every door, and looking for them in every byte."""

import subprocess

import zstandard
from obstore.store import S3Store

from echo_storage import (
    AgentSpace,
    ArtifactStore,
    AuditLog,
    MemoryStore,
    OrgSpace,
    PersonalSpace,
    SpaceRouter,
    SpillStore,
    Toolbox,
)
from tests.documents import xlsx
from tests.support import WINDOWS


def spaces(layout):
    mount = OrgSpace("Project", writable=True, directory=layout.workspace)
    return [AgentSpace(per_user=True), PersonalSpace(), OrgSpace("Team", writable=True), mount]


def files_of(layout, user, agent="analyst"):
    return SpaceRouter(layout, agent=agent, user=user, spaces=spaces(layout))


def embed(texts):
    return [[len(text), 1.0] for text in texts]


def store_everywhere(layout, database, user, word, *, documents=False):
    """`documents` adds what needs the converter, which is slow to start."""
    files = files_of(layout, user)
    files.write(f"/User/{word}/live.md", f"{word} old")
    files.write(f"/User/{word}/live.md", f"{word} live")
    files.write("/Workspace/notes.md", f"{word} analyst")
    files_of(layout, user, "writer").write("/Workspace/notes.md", f"{word} writer")
    files.mkdir(f"/User/empty {word}")
    draft = files.draft(f"draft {word}")
    for space in ("User", "Team", "Project"):
        draft.write(f"/{space}/{word}.md", f"{word} drafted")
    draft.draft("nested").write("/Team/nested.md", f"{word} nested")
    for each in (files, draft):
        each.index()
        assert each.grep(word).matches
    if documents:
        files.write("/User/table.xlsx", xlsx([["name"], [word]]))
        draft.write("/Team/table.xlsx", xlsx([["shared name"], [word]]))
        assert word in files.read_text("/User/table.xlsx") and word in draft.read_text("/Team/table.xlsx")
        assert files.query("/User/table.xlsx").rows
        assert files.search(word) and draft.search(word)
    with files.checkout("/User") as box:
        box.path("/User/made.txt").write_text(word, "utf-8")

    audit = AuditLog(layout)
    tools = Toolbox(
        "chat-1",
        files=files.record(f"turn {word}"),
        spill=SpillStore(layout),
        artifacts=ArtifactStore(layout),
        audit=audit,
        persist_state=True,
    )
    assert not tools.call("write_file", {"path": f"/User/{word}.txt", "content": word}).is_error
    assert tools.call(word, {word: word}).is_error
    audit.append(user=user, question=word)

    # Only its mark tells whose this session is.
    unlogged = Toolbox("chat-2", files=files, spill=SpillStore(layout))
    unlogged.offload("shell", f"{word} spilled\n" * 3000)
    reports = ArtifactStore(layout)
    for is_final in (True, False):
        report = reports.create(unlogged.session, f"{word}.md", title=word)
        reports.append(unlogged.session, report.id, f"{word} reported")
        if is_final:
            reports.finalize(unlogged.session, report.id)

    memory = MemoryStore(layout, user=user, embed=embed)
    memory.set(f"key {word}", f"{word} remembered")
    assert memory.search(word)

    plain_chat = f"chat of {user}"
    database.save_session(plain_chat, user=user, title=word)
    SpillStore(layout).save(plain_chat, "shell", word)
    audit.append(session=plain_chat, arguments={"text": word})
    for chat in (plain_chat, tools.session, "deleted"):
        database.add_message(chat, "user", f"{word} said " * 2000)
        database.add_tool_call(chat, "shell", {"command": word}, word)
        database.request_approval(chat, word)
    with database.transaction() as connection:
        connection.execute("PRAGMA secure_delete=OFF")  # Some builds of SQLite have it on.
        database.delete_session("deleted")


def everything(layout):
    """By name, the bytes of all that is in the home and the bucket. Packs are decompressed."""
    found = {}
    for path in layout.home.rglob("*"):
        data = b""
        # On POSIX, closing a database's file would drop this process's locks on it.
        if path.is_file() and (WINDOWS or not path.name.startswith(layout.database_file.name)):
            data = path.read_bytes()
        elif path.is_file():
            data = subprocess.check_output(["cat", path])
        found[path.relative_to(layout.home).as_posix()] = _unpacked(data) if path.suffix == ".pack" else data
    if layout.config.storage.url:
        found |= _objects(layout)
    return found


def places_with(found, word):
    return sorted(name for name, data in found.items() if word in name or word.encode() in data)


def _unpacked(pack):
    decompress = zstandard.ZstdDecompressor().decompressobj
    content = b""
    while pack.startswith(zstandard.FRAME_HEADER):
        frame = decompress()
        content += frame.decompress(pack)
        pack = frame.unused_data
    return content


def _objects(layout):
    """Past the library, whose listings hide markers and tombstones."""
    storage = layout.config.storage
    options = dict(storage.options)
    client_options = {"allow_http": options.pop("allow_http")}
    store = S3Store.from_url(storage.url, client_options=client_options, **options)
    keys = [each["path"] for page in store.list() for each in page]
    return {f"bucket/{key}": bytes(store.get(key).bytes()) for key in keys}
