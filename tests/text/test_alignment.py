import functools

from hypothesis import given
from hypothesis import strategies as st

from echo_storage.text.alignment import aligned


@functools.cache
def most_in_common(one, other):
    if not one or not other:
        return 0
    if one[0] == other[0]:
        return 1 + most_in_common(one[1:], other[1:])
    return max(most_in_common(one[1:], other), most_in_common(one, other[1:]))


@given(st.text("abc", max_size=12), st.text("abc", max_size=12))
def test_the_blocks_cover_both_sides_and_share_all_that_can_be_shared(old, new):
    blocks = list(aligned(old, new))
    assert "".join(old[block.old] for block in blocks) == old
    assert "".join(new[block.new] for block in blocks) == new
    shared = "".join(old[block.old] for block in blocks if block.is_equal)
    assert shared == "".join(new[block.new] for block in blocks if block.is_equal)
    assert len(shared) == most_in_common(old, new)
