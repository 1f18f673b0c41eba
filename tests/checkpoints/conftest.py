import pytest

from echo_storage import CheckpointStore


@pytest.fixture
def layout(on_disk):
    return on_disk()


@pytest.fixture
def store(layout):
    return CheckpointStore(layout)
