import pytest

from echo_storage.volume import LocalVolume


@pytest.fixture(params=[False, True], ids=["descriptor", "portable"])
def make(request, tmp_path):
    """Makes local volumes of `tmp_path / "root"`."""
    return lambda **options: LocalVolume(tmp_path / "root", locks=tmp_path / "locks", portable=request.param, **options)
