from hypothesis import given
from hypothesis import strategies as st

from echo_storage.checkpoints import trees
from echo_storage.checkpoints.objects import Objects
from echo_storage.volume import LocalVolume

awkward = st.lists(st.sampled_from(["a", "b", '"', "],\n", ":[", "\\", "中", "}"]), min_size=1, max_size=2).map("".join)
items = awkward.map(lambda target: trees.Item("link", 0, 0, target))


@given(st.dictionaries(awkward, items, min_size=1), st.data())
def test_amending_a_tree_gives_the_same_bytes_as_storing_it_whole(tmp_path, old, data):
    objects, names = Objects(LocalVolume(tmp_path, locks=tmp_path), dry=True), st.sampled_from(sorted(old))
    changed = data.draw(st.dictionaries(names | names | awkward, items, max_size=3))
    kept = old.keys() - changed.keys() - data.draw(st.sets(names, max_size=1))
    whole = trees.store_tree(objects, {name: old[name] for name in kept} | changed)
    assert trees.store_amended(objects, trees.store_tree(objects, old), kept, changed) == whole
