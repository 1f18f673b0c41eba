import errno
import os
import stat
import struct
import sys

import pytest

from tests.support import needs_root, plant

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Python reaches attributes only on Linux.")

ACCESS_LIST = "system.posix_acl_access"
# user::rw- user:12345:r-- group::--- mask::r-- other::---
ENTRIES = [(1, 6, -1), (2, 4, 12345), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
ONE_READER = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in ENTRIES)


def refuse(*arguments):
    raise OSError(errno.EINVAL, "An id that this user namespace does not map")


def attributes(path):
    return {name: os.getxattr(path, name) for name in os.listxattr(path)}


@pytest.fixture
def shared(tmp_path):
    """A file with a tag, which its access list lets one other user read."""
    path = plant(tmp_path / "root", {"a": "old"}) / "a"
    try:
        os.setxattr(path, "user.tag", "红".encode())
        os.setxattr(path, ACCESS_LIST, ONE_READER)
    except OSError:
        pytest.skip("This file system has no attributes.")
    return path


@pytest.mark.parametrize("private", [False, True])
def test_an_edit_and_an_overwrite_keep_the_attributes_and_the_access_list(make, shared, private):
    before = attributes(shared), shared.stat().st_mode
    make(private=private).put("a", b"1")
    make(private=private).update("a", lambda old: b"2")
    assert (attributes(shared), shared.stat().st_mode) == before


def test_a_replaced_file_does_not_gain_its_folder_s_default_list(make, shared):
    os.removexattr(shared, ACCESS_LIST)
    os.setxattr(shared.parent, "system.posix_acl_default", ONE_READER)
    make(private=False).put("a", b"new")
    assert ACCESS_LIST not in attributes(shared)


def test_a_list_s_mask_is_never_given_to_the_group(make, shared, monkeypatch):
    assert (stat.S_IMODE(shared.stat().st_mode), make(private=False).copy_mode("a")) == (0o640, 0o600)
    monkeypatch.setattr(os, "setxattr", refuse)
    make(private=False).put("a", b"new")
    assert stat.S_IMODE(shared.stat().st_mode) == 0o600


@needs_root
def test_an_owner_that_cannot_be_kept_fails_no_write(make, shared, monkeypatch):
    os.chown(shared, 1234, 5678)
    monkeypatch.setattr(os, "fchown", refuse)
    make(private=False).put("a", b"new")
    assert shared.read_text() == "new"
