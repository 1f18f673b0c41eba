import pytest
from hypothesis import given
from hypothesis import strategies as st

from echo_storage import EncodingError, Toolbox
from tests.support import router
from tests.text.test_editing import ALPHABETS

PAYROLL = "姓名,金额\r\n张三,1200\r\n李四,950\r\n王五,3100\r\n赵六,870\r\n孙七,4560\r\n"


def test_f2_a_gbk_csv_is_searched_and_one_byte_changes(files, tools):
    files.write("a.csv", PAYROLL.encode("gbk"))
    assert tools.call("grep", {"pattern": "张三"}).text == "/Workspace/a.csv:2:张三,1200"
    assert "(gb18030)" in tools.call("read_file", {"path": "a.csv"}).text
    files.edit("a.csv", "张三,1200", "张三,1300")
    assert files.read_bytes("a.csv") == PAYROLL.replace("1200", "1300").encode("gbk")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_f4_utf16_stays_utf16(files, encoding):
    files.write("a.txt", ("\ufeff" + PAYROLL).encode(encoding))
    assert (files.read_text("a.txt"), files.grep("李四").matches[0].line) == (PAYROLL, 3)
    files.edit("a.txt", "李四", "😀")
    assert files.read_bytes("a.txt") == ("\ufeff" + PAYROLL.replace("李四", "😀")).encode(encoding)


def test_f5_a_character_that_the_encoding_lacks_is_refused(files):
    files.write(
        "a.txt", old := "Le café est très bon. Nous sommes allés à la pâtisserie près de l'église.\n".encode("cp1252")
    )
    for change in (lambda: files.edit("a.txt", "café", "😀"), lambda: files.write("a.txt", "😀")):
        with pytest.raises(EncodingError, match="cp1252"):
            change()
    assert files.read_bytes("a.txt") == old


def test_what_nothing_decodes_points_to_encoding(configured):
    files = router(configured(text={"encodings": ["big5"]}))
    files.write("a.txt", "café ÿ".encode("latin-1"))
    assert "`encoding`" in Toolbox("c", files=files).call("read_file", {"path": "a.txt"}).text
    assert files.read_text("a.txt", encoding="latin-1") == "café ÿ"


@given(st.data(), st.sampled_from(sorted(ALPHABETS)), st.integers(16, 60))
def test_pages_join_to_the_whole_in_any_encoding(fresh, data, encoding, size):
    text = "".join(data.draw(st.lists(st.sampled_from([*ALPHABETS[encoding], "\n", "\r\n", "\r"]), max_size=60)))
    files, joined, place = router(fresh()), "", (0, 0)
    files.write("a", text.encode(encoding))
    while place[0] is not None:
        page = files.read_page("a", offset=place[0], column=place[1], max_bytes=size, encoding=encoding)
        joined, place = joined + page.text, (page.next_offset, page.next_column)
    assert joined == text


@pytest.mark.parametrize("lines", [700, 2000, 100_000])
def test_chinese_after_many_lines_of_ascii(files, lines):
    files.write("a.csv", b"1,abcdefg\n" * lines + PAYROLL.encode("gbk"))
    assert files.grep("张三").matches[0].line == lines + 2
