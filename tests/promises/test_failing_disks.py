"""Every call to the disk that an operation makes is failed in turn."""

import errno
import gc
import itertools
import os
import shutil

import pytest

from echo_storage import Checkpoint, CheckpointStore, StorageError
from tests.promises.disk import CHANGING
from tests.promises.operations import OPERATIONS, is_between, layout_at, prepared
from tests.support import DEEP, open_descriptors

WRITING = (*CHANGING, "fsync")
READING = ("read", "pread", "lseek", "lstat", "fstat", "stat", "scandir", "readlink")


def failing(patch, code, count):
    """Fail the call after `count` others. The list that is returned then holds its name."""
    calls, hit = itertools.count(), []

    def broken(name, real):
        def call(*arguments, **options):
            writes = name in WRITING and (name != "open" or arguments[1] & os.O_CREAT)
            # Each call that changes something meets a full disk. Unless the run is deep, an I/O error comes only at
            # each sync and at one in five of the other calls.
            is_tried = writes if code == errno.ENOSPC else DEEP or name == "fsync" or next(others) % 5 == 0
            if is_tried and next(calls) == count:
                hit.append(name)
                raise OSError(code, os.strerror(code))
            return real(*arguments, **options)

        return call

    others = itertools.count()
    for name in (*WRITING, *READING):
        if hasattr(os, name):  # Windows has no pread or fchmod.
            patch.setattr(os, name, broken(name, getattr(os, name)))
    return hit


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EIO], ids=errno.errorcode.get)
@pytest.mark.parametrize("name", OPERATIONS)
def test_the_nth_call_fails(name, code, tmp_path, monkeypatch, record_property):
    monkeypatch.setattr(os, "fsync", lambda fd: None)
    operation, layout = prepared(name, root := tmp_path / "disk"), layout_at(root)
    clean, before = shutil.copytree(root, tmp_path / "clean", symlinks=True), operation.see(layout)
    operation.run(layout)
    after = operation.see(layout)
    gc.collect()
    for count in itertools.count():
        shutil.rmtree(root)
        shutil.copytree(clean, root, symlinks=True)
        descriptors = open_descriptors()  # A lock lasts only as long as its descriptor.
        with monkeypatch.context() as patch:
            hit = failing(patch, code, count)
            try:
                result = operation.run(layout)
                # Work on many files goes on past one that fails, and reports it.
                failed = any(getattr(result, name, None) for name in ("problems", "kept", "skipped")) and result
            except StorageError as error:
                failed = error
        if not hit:
            break
        where = f"call {count}, {hit[0]}: {failed!r}"
        assert open_descriptors() <= descriptors, where
        if isinstance(failed, Checkpoint):
            assert set(failed.skipped.values()) == {"cannot be read"}, where
            CheckpointStore(layout).delete(failed)
        seen = operation.see(layout)
        if not failed and not operation.may_be_undone:
            assert seen == after, where
        assert seen == before if failed and operation.all_or_nothing else is_between(seen, before, after), where
        if seen != after:
            operation.again(layout)
            assert operation.see(layout) == after, where
    assert count
    record_property("faults", count)
