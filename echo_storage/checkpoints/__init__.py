"""Checkpoints of a workspace, the agent's state, its memories and its databases.

What is stored
--------------
An *object* is some bytes, named by their SHA-256 and stored once, in a *pack*. A *tree* is an object that lists one
folder: each name has an *item*, which points at a file's content or at another tree. A *ref* is a digest in hex. A
checkpoint is a small folder whose *manifest* points at two trees: the workspace's files, and the *extras* (the two
memories and the main database). Equal folders have equal refs, so an unchanged one costs nothing to store or compare.

Two kinds of item point at no object, and use their `ref` for text: a link has its target there, and an entry that was
left out (*skipped*) has the reason. A restore never touches what either checkpoint skipped.

A *row* is what `stat` says of one entry, and a *stamp* is what the walk remembers of one folder's rows. A *collection*
finds the objects that are still needed, and a *repack* then gives back the space of the others. The *ledger* is a small
file that says when a collection is due, and which id was dropped last.

The modules, from the top down
------------------------------
store, results        The public calls, and what they return. Each call opens the repository once.
roots                 What is checkpointed: the workspace and the extras.
scan, statcache       Reading those into trees, opening only what has changed. `capture` stores each file.
create                Turning a scan into a checkpoint.
restoring             A restore. `plan` decides its steps, and `applying` takes them.
adopting              Giving a renamed workspace what was kept under its old path.
diffing, verifying    Comparing checkpoints, and reading them back in full.
exporting, dumping    Writing a checkpoint out as plain files and SQL.
pruning, repacking    Which checkpoints go, and giving their space back.
repository, paths     The checkpoints' folder under its lock, and the name of everything in it.
catalog               Ids and manifests.
databases             Copying SQLite databases out and back in while they are in use.
trees, objects, packs The stored forms.

The order of writes
-------------------
One operation changes the folder at a time, under a lock that dies with its process. Each write below is atomic, and
durable before the next begins. Nothing is pointed at before it is durable, or removed while it is pointed at.

Create: the packs; the checkpoint's files, in a scratch folder; a rename of that folder into place; the stat cache,
which may be lost. A crash before the rename leaves only scratch files, which the next change clears, and unused packs,
which the next prune reclaims.

Restore: the undo checkpoint, as above; a record that the restore has begun, which keeps both checkpoints from being
pruned; each database and then each file, replaced only if the undo checkpoint holds what is there; removal of the
record. After a crash each file is old or new, and the same call finds the record and finishes with the same undo.

Drop: the ledger, so that the id is never given out again; a rename of the checkpoint's folder into scratch. The
checkpoint is whole or gone. On a full disk the ledger is written second, into the room that the drop has made.

Repack: new packs with what is still needed; removal of the old ones. A crash leaves two copies at worst.
"""

from echo_storage.checkpoints.results import Checkpoint, Checkpoints, Restore
from echo_storage.checkpoints.store import CheckpointStore
from echo_storage.text.diffing import Change

__all__ = ["Change", "Checkpoint", "CheckpointStore", "Checkpoints", "Restore"]
