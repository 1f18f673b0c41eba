import pytest

from echo_storage.volume import LocalVolume
from tests.support import needs_dir_fd


@pytest.fixture(params=[pytest.param(False, marks=needs_dir_fd), True], ids=["descriptor", "portable"])
def make(request, tmp_path):
    """Makes local volumes of `tmp_path / "root"`."""
    return lambda **options: LocalVolume(tmp_path / "root", locks=tmp_path / "locks", portable=request.param, **options)
