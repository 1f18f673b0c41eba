"""A web host: an upload, a tool call, and a card that is downloaded in a later request.

Run it with `uvicorn web_host:app`, after installing fastapi, python-multipart and uvicorn.
"""

from typing import Annotated, Any

from fastapi import Depends, FastAPI, Form, Header, UploadFile
from fastapi.responses import JSONResponse, StreamingResponse

import echo_storage as es

app, layout = FastAPI(), es.Layout(workspace=None)
states = {}  # What each chat made and read. A real service keeps this with its chats.


def user_files(x_user: Annotated[str, Header()]):
    """Replace this header by your own sign-in: whoever sets it is believed."""
    return es.SpaceRouter(layout, "analyst", x_user, spaces=[es.AgentSpace(per_user=True), es.PersonalSpace()])


Files = Annotated[es.SpaceRouter, Depends(user_files)]


def toolbox(chat: str, files: Files):
    stores = {"files": files, "spill": es.SpillStore(layout), "artifacts": es.ArtifactStore(layout)}
    return es.Toolbox(chat, **stores, state=states.get((files.user, chat)))


Tools = Annotated[es.Toolbox, Depends(toolbox)]


@app.exception_handler(es.StorageError)
def refuse(request, error):
    status = {"not_found": 404, "access_denied": 403, "limit": 413, "backend": 503, "busy": 503}.get(error.code, 400)
    return JSONResponse({"error": str(error)}, status)


@app.post("/uploads")
def upload(files: Files, file: UploadFile, message: Annotated[str, Form()] = ""):
    """Returns the user's message as the model should get it."""
    return {"message": es.format_attachments(message, [files.upload(file.filename or "", file.file)])}


@app.post("/chats/{chat}/tools/{name}")
def call_tool(chat: str, name: str, arguments: dict[str, Any], files: Files, tools: Tools):
    """What your agent loop does with each of the model's calls."""
    result = tools.call(name, arguments)
    states[files.user, chat] = tools.state
    return {"text": result.text, "is_error": result.is_error, "cards": [card.to_dict() for card in result.cards]}


@app.get("/chats/{chat}/cards/{ref}")
def download(ref: str, tools: Tools):
    stream = tools.open_card(ref)

    def chunks():
        with stream:
            yield from iter(lambda: stream.read(1 << 16), b"")

    headers = {"Content-Disposition": stream.card.content_disposition, "X-Content-Type-Options": "nosniff"}
    return StreamingResponse(chunks(), media_type=stream.card.media_type, headers=headers)
