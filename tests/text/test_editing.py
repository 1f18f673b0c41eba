import pytest
from hypothesis import given
from hypothesis import strategies as st

from echo_storage import EncodingError
from echo_storage.text.editing import splice

ALPHABETS = {
    "utf-8": "ab中😀\f",
    "utf-16-le": "ab中😀\u0a0d",
    "utf-16-be": "ab中😀",
    "gb18030": "ab中丂😀\\",
    "big5": "ab許功\\",
    "cp932": "abソ表\\",
    "cp1252": "abé€",
    "cp1251": "abЖя",
}


@given(st.data(), st.sampled_from(sorted(ALPHABETS)), st.booleans(), st.sampled_from(["\n", "\r\n"]))
def test_an_edit_changes_only_the_bytes_of_the_match(data, encoding, bom, end):
    around = st.lists(st.sampled_from([*ALPHABETS[encoding], "\n", "\r\n", "\r"])).map("".join)
    lines = st.lists(st.text(ALPHABETS[encoding], max_size=3), min_size=1, max_size=3)
    before = "\ufeff" * (bom and encoding.startswith("utf")) + data.draw(around)
    old, new, after = data.draw(lines), data.draw(lines), end + data.draw(around)
    stored = f"{before}<{end.join(old)}>{after}".encode(encoding)
    edited = splice(stored, encoding, "f", "<" + "\n".join(old) + ">", "\n".join(new), replace_all=False)
    assert b"".join(edited) == (before + end.join(new) + after).encode(encoding)


def test_each_replacement_takes_the_line_end_of_its_own_line():
    edited = splice(b"x\r\nx\ny\r\nx", "utf-8", "f", "x", "1\n2", replace_all=True)
    assert b"".join(edited) == b"1\r\n2\r\n1\n2\ny\r\n1\r\n2"


def test_a_character_with_two_spellings_keeps_the_one_it_had():
    assert b"\xfa\x5b".decode("cp932").encode("cp932") != b"\xfa\x5b"
    assert b"".join(splice(b"\xfa\x5b=1", "cp932", "f", "1", "2", replace_all=False)) == b"\xfa\x5b=2"


def test_an_encoding_with_shift_states_is_refused_rather_than_damaged():
    with pytest.raises(EncodingError):
        b"".join(splice("日本語".encode("iso2022_jp"), "iso2022_jp", "f", "本", "x", replace_all=False))


def test_replacing_all_in_a_text_of_many_blocks():
    text = "华东" + "x" * 1000 + "\r\n"
    parts = splice(text.encode("gbk") * 3000, "gb18030", "a", "华东", "华北区", replace_all=True)
    assert b"".join(parts) == text.replace("华东", "华北区").encode("gbk") * 3000
