import pytest

from echo_storage import ArtifactStore, SpillStore, Toolbox
from tests.support import router


class Model:
    """Calls tools as a model does, and checks whether each call succeeded."""

    def __init__(self, tools):
        self.tools = tools

    def call(self, name, /, **arguments):
        result = self.tools.call(name, arguments)
        assert not result.is_error, result.text
        return result

    def does(self, name, /, **arguments):
        return self.call(name, **arguments).text

    def fails(self, name, /, **arguments):
        result = self.tools.call(name, arguments)
        assert result.is_error, result.text
        return result.text


@pytest.fixture
def quick(on_disk):
    return on_disk(storage={"fsync": False})


@pytest.fixture
def disk(quick):
    """Files on disk only, for behaviour that does not depend on where they are stored."""
    return router(quick)


@pytest.fixture
def new_model(quick, disk):
    def make(files=disk, **options):
        stores = {"spill": SpillStore(files.layout), "artifacts": ArtifactStore(files.layout), "include": "all"}
        return Model(Toolbox("chat-1", files=files, **stores | options))

    return make


@pytest.fixture
def model(new_model):
    return new_model()
