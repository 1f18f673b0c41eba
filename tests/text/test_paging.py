from hypothesis import given
from hypothesis import strategies as st

from echo_storage.text.paging import cut_page

texts = st.text("ab\n\r\f中😀", max_size=60)


@given(texts, st.integers(1, 9), st.integers(1, 60), st.none() | st.integers(1, 3))
def test_pages_fit_advance_and_join_to_the_whole(text, block, max_bytes, limit):
    data, place, parts = text.encode(), (0, 0), []
    blocks = [data[start : start + block] for start in range(0, len(data), block)]
    while place:
        assert place[0] == "".join(parts).count("\n")
        cut = cut_page(blocks, offset=place[0], column=place[1], limit=limit, max_bytes=max_bytes)
        assert len(cut.text.encode()) <= max(max_bytes, 4)
        assert cut.total_lines == len(text.removesuffix("\n").split("\n")) * bool(text)
        assert cut.next is None or cut.next > place
        assert limit is None or cut.text.count("\n") <= limit
        parts.append(cut.text)
        place = cut.next
    assert "".join(parts) == text


def test_a_column_inside_a_character_or_past_the_line_is_harmless():
    def page(column):
        return cut_page(["中文\nnext".encode()], offset=0, column=column, limit=None, max_bytes=99).text

    assert (page(1), page(500)) == ("文\nnext", "\nnext")
    assert cut_page([b"hello"], offset=0, column=5, limit=None, max_bytes=99).next is None
