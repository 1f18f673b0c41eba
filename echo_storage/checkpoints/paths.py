"""The name of everything in the checkpoints' folder. `docs/formats.md` describes the contents."""

import os
import re

from echo_storage.volume.descriptors import SIDE_FILES

# Each checkpoint is a folder named by its id: the time in UTC, and a number if that alone is not later than the last.
CHECKPOINT_ID = re.compile(r"chk_(?P<stamp>[0-9]{8}_[0-9]{6})(?:_(?P<number>[1-9][0-9]{0,17}))?")
MANIFEST = "manifest.json"
STATE = "state.json"
MEMORY_SNAPSHOT = "memory_snapshot.json"
DATABASE_SNAPSHOT = "db_snapshot.sql"
CHECKPOINT_FILES = (MANIFEST, STATE, MEMORY_SNAPSHOT, DATABASE_SNAPSHOT)

# What all checkpoints share.
STORE = "store"
PACKS = f"{STORE}/packs"
LEDGER = f"{STORE}/ledger.json"
RESTORES = f"{STORE}/restores"  # A file for each workspace whose restore is unfinished.
CACHES = f"{STORE}/caches"  # A stat cache for each workspace.
SCRATCH = f"{STORE}/scratch"
LOCK = f"{STORE}/lock"
GATE = f"{STORE}/gate"

# Only entries with these names are ours to delete.
PACK_NAME = re.compile(r"[0-9a-f]{32}\.pack")
CACHE_NAME = re.compile("[0-9a-f]{32}")
SCRATCH_NAME = re.compile("[0-9a-f]{16}(" + "|".join(SIDE_FILES) + ")?")


def new_pack_name() -> str:
    return os.urandom(16).hex() + ".pack"


def new_scratch_name() -> str:
    return os.urandom(8).hex()


def damage_mark(pack_name: str) -> str:
    """An empty file of this name says that the pack beside it is damaged."""
    return pack_name + ".damaged"
