import pickle
import subprocess
import sys

import pytest

import echo_storage
from echo_storage.errors import import_extra

KINDS = [getattr(echo_storage, name) for name in echo_storage.__all__ if name.endswith("Error")]


@pytest.mark.parametrize("kind", KINDS)
def test_an_error_pickles_and_is_also_a_builtin(kind):
    copy = pickle.loads(pickle.dumps(kind("Do this next.")))
    assert (type(copy), str(copy)) == (kind, "Do this next.")
    assert isinstance(copy, echo_storage.StorageError)
    assert kind is echo_storage.StorageError or isinstance(copy, OSError | ValueError | ImportError)


def test_codes_differ():
    assert len({kind.code for kind in KINDS}) == len(KINDS)


def test_a_missing_extra_is_named():
    with pytest.raises(ImportError, match=r"\[documents\]"):
        import_extra("no_such_module", "documents")


def test_importing_and_constructing_start_nothing_and_create_nothing(tmp_path):
    code = """
import os, sys, threading
from echo_storage import *
layout = Layout("home")
Toolbox("chat", files=SpaceRouter(layout), spill=SpillStore(layout)).specs
assert threading.active_count() == 1 and os.listdir() == []
assert not {"yaml", "re2", "chardet", "cryptography", "zstandard", "asyncio", "numpy", "tqdm"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0


def test_a_name_that_is_not_exported():
    assert not hasattr(echo_storage, "LocalVolume")
    assert dir(echo_storage) == sorted(echo_storage.__all__)
