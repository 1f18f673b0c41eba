import pytest

from tests.support import require_bubblewrap


@pytest.fixture(autouse=True)
def _bubblewrap():
    require_bubblewrap()
