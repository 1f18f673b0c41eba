"""A web host: uploads, tool calls in turns that can be shown and undone, and cards that a later request downloads.

Run it with `uvicorn web_host:app`, after installing fastapi, python-multipart and uvicorn.
"""

from typing import Annotated, Any

from fastapi import Depends, FastAPI, Form, Header, UploadFile
from fastapi.responses import JSONResponse, StreamingResponse

import echo_storage as es

app, layout = FastAPI(), es.Layout(workspace=None)
STATUSES = {"not_found": 404, "access_denied": 403, "conflict": 409, "limit": 413, "backend": 503, "busy": 503}
states = {}  # What each chat made and read. A real service keeps this with its chats.


def user_files(x_user: Annotated[str, Header()]):
    """Replace this header by your own sign-in: whoever sets it is believed."""
    return es.SpaceRouter(layout, "analyst", x_user, spaces=[es.AgentSpace(per_user=True), es.PersonalSpace()])


Files = Annotated[es.SpaceRouter, Depends(user_files)]


def recording(chat: str, turn: int, files: Files):
    """Every request of one turn opens the same recording, on whichever host it arrives."""
    return files.record(f"{chat}/{turn}")


Turn = Annotated[es.ChangeSet, Depends(recording)]


def toolbox(chat, files):
    stores = {"files": files, "spill": es.SpillStore(layout), "artifacts": es.ArtifactStore(layout)}
    return es.Toolbox(chat, **stores, state=states.get((files.user, chat)))


@app.exception_handler(es.StorageError)
def refuse(request, error):
    body = {"error": str(error), "paths": getattr(error, "paths", ())}
    return JSONResponse(body, STATUSES.get(error.code, 400))


@app.post("/uploads")
def upload(files: Files, file: UploadFile, message: Annotated[str, Form()] = ""):
    """Returns the user's message as the model should get it."""
    return {"message": es.format_attachments(message, [files.upload(file.filename or "", file.file)])}


@app.post("/chats/{chat}/turns/{turn}/tools/{name}")
def call_tool(chat: str, name: str, arguments: dict[str, Any], files: Turn):
    """What your agent loop does with each of the model's calls."""
    tools = toolbox(chat, files)
    result = tools.call(name, arguments)
    states[files.user, chat] = tools.state
    return {"text": result.text, "is_error": result.is_error, "cards": [card.to_dict() for card in result.cards]}


@app.get("/chats/{chat}/turns/{turn}/diff")
def diff(files: Turn):
    return [{"path": each.path, "status": each.status, "patch": each.patch} for each in files.changes()]


@app.post("/chats/{chat}/turns/{turn}/undo")
def undo(files: Turn, force: bool = False):
    """A conflict is a 409 with the paths, and the user can then be offered `force`."""
    applied = files.undo(force=force)
    return {"written": applied.written, "removed": applied.removed, "merged": applied.merged}


@app.get("/chats/{chat}/cards/{ref}")
def download(chat: str, ref: str, files: Files):
    stream = toolbox(chat, files).open_card(ref)

    def chunks():
        with stream:
            yield from iter(lambda: stream.read(1 << 16), b"")

    headers = {"Content-Disposition": stream.card.content_disposition, "X-Content-Type-Options": "nosniff"}
    return StreamingResponse(chunks(), media_type=stream.card.media_type, headers=headers)
