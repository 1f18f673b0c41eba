import pytest


@pytest.fixture
def layout(on_disk):
    return on_disk()
