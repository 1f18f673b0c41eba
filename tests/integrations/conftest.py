import pytest

from echo_storage import ArtifactStore, SpillStore, Toolbox
from tests import documents


@pytest.fixture
def layout(on_disk, monkeypatch):
    monkeypatch.setenv("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    return on_disk()


@pytest.fixture
def cards():
    return []


@pytest.fixture
def picture(files):
    data = documents.picture("PNG")
    files.write("图.png", data)
    return data


@pytest.fixture
def tools(layout, files, cards):
    return Toolbox("chat", files=files, spill=SpillStore(layout), artifacts=ArtifactStore(layout), on_card=cards.append)
