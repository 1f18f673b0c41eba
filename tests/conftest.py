import errno
import functools
import gc
import itertools
import os
import uuid

import pytest
from hypothesis import HealthCheck, settings

from echo_storage import ArtifactStore, Layout, SpillStore, Toolbox
from tests import bucket
from tests.support import HAS_LINKS, needs, router

settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("deep", settings.get_profile("quick"), max_examples=1500, derandomize=False)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_collection_finish():
    gc.freeze()  # The frameworks' millions of objects would otherwise be gone through at every collection.


@pytest.fixture(autouse=True)
def _away_from_the_real_home(tmp_path_factory, monkeypatch):
    fake = tmp_path_factory.mktemp("user")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(fake))
    for name in ("APPDATA", "LOCAL_APPDATA"):  # On Windows, platformdirs would ask the system.
        monkeypatch.setenv(f"WIN_PD_OVERRIDE_{name}", str(fake / name))
    for name in [name for name in os.environ if name.startswith(("XDG_", "ECHO_AGENT_", "AWS_"))]:
        monkeypatch.delenv(name)
    (fake / "cwd").mkdir()
    monkeypatch.chdir(fake / "cwd")


@pytest.fixture(autouse=True)
def _no_pretended_links(monkeypatch):
    """Wine's call succeeds and makes no link, so a test would pass for no reason. Fail as Windows does."""

    def refuse(*arguments, **options):
        raise OSError(errno.EINVAL, "A required privilege is not held by the client", None, 1314)

    if not HAS_LINKS:
        monkeypatch.setattr(os, "symlink", refuse)


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def on_disk(tmp_path, project):
    """Builds layouts of one home on the local disk. Keywords are sections of settings."""
    return lambda **overrides: Layout(tmp_path / "home", project, overrides=overrides)


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    if port := os.environ.get(bucket.PORT_VARIABLE):
        server = bucket.Endpoint(int(port))
        assert server.comes_up()
        yield server
        return
    if not bucket.is_installed():
        needs(bucket.HOW)
    with bucket.Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(params=["disk", "bucket"])
def new_storage(request):
    """Gives the `storage` settings of an empty place on each call."""
    if request.param == "disk":
        return dict
    port = request.getfixturevalue("s3").port
    return lambda: bucket.storage(port, uuid.uuid4().hex)


@pytest.fixture
def configured(on_disk, new_storage):
    """Like `on_disk`, for tests that hold wherever the stores keep their data."""
    return functools.partial(on_disk, storage=new_storage())


@pytest.fixture
def fresh(tmp_path, new_storage):
    """Builds a layout with an empty home on each call, for property tests."""
    numbers = itertools.count()
    return lambda **overrides: Layout(
        tmp_path / f"home{next(numbers)}", None, overrides={"storage": {"fsync": False, **new_storage()}, **overrides}
    )


@pytest.fixture
def layout(configured):
    return configured()


@pytest.fixture
def files(layout):
    return router(layout)


@pytest.fixture
def tools(layout, files):
    return Toolbox("chat-1", files=files, spill=SpillStore(layout), artifacts=ArtifactStore(layout))
