import shutil

import pytest

from tests.support import needs


@pytest.fixture(autouse=True)
def _bubblewrap():
    if not shutil.which("bwrap"):
        needs("bubblewrap")
