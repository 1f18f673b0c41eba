import io
import re
import zipfile

import pytest

from echo_storage import NotFoundError, Toolbox
from tests.support import pages, router


def ref_of(preview):
    return re.search(r'ref="(.*?)"', preview)[1]


def test_a_spill_s_ref_is_read_as_a_path(model, new_model):
    ref = ref_of(model.tools.offload("exec", "".join(f"row {n}\n" for n in range(1, 2001))))
    assert model.does("read_file", path=ref, tail=1).endswith("\n2000\trow 2000")
    assert "\n1\trow 1\n" in model.does("read_file", path=f"/Workspace/{ref}")
    assert f'read_spill with ref="{ref}"' in model.fails("grep", pattern="x", path=ref)
    new_model(exclude=["read_spill"]).fails("read_file", path=ref)


def test_a_spill_is_searched_with_context_and_read_by_lines(model):
    ref = ref_of(model.tools.offload("exec", "".join(f"行 {n}\n" for n in range(1, 2001))))
    first = model.call("read_spill", ref=ref, pattern="^行 5", context=1, limit=1)
    assert first.text.splitlines()[:3] == ["line 4- 行 4", "line 5, offset 24: 行 5", "line 6- 行 6"]
    assert "line 50," in model.does("read_spill", **first.next)
    page = model.call("read_spill", ref=ref, limit=2)
    assert page.text.startswith("行 1\n行 2\n\n[More")
    assert model.does("read_spill", **page.next).startswith("行 3\n行 4\n\n[More")


def test_a_tail_is_paged_to_the_end(new_model, disk):
    disk.write("a", "".join(f"row {n}\n" for n in range(1, 101)))
    results = pages(new_model(max_result_bytes=400).tools, "read_file", path="a", tail=30)
    assert re.findall(r"row (\d+)", "".join(each.text for each in results)) == [str(n) for n in range(71, 101)]


def test_the_first_page_says_what_else_there_is_and_a_section_is_read_alone(new_model, disk):
    disk.write("a.md", "# 合同\n## 付款\n" + "text\n" * 400 + "## 违约\n赔偿\n")
    model = new_model(max_result_bytes=2000)
    first = model.call("read_file", path="a.md")
    assert '"付款" (line 2), "违约" (line 403)]\n[More' in first.text
    assert "sections" not in model.does("read_file", **first.next)
    assert model.does("read_file", path="a.md", section="违约").endswith("403-404 of 404\n403\t## 违约\n404\t赔偿")


def test_a_guessed_encoding_is_called_a_guess(model, disk):
    disk.write("a", "今天的会议记录如下，请大家查阅。".encode("gb18030"))
    assert "is a guess" in model.does("read_file", path="a")
    assert "guess" not in model.does("read_file", path="a", encoding="gb18030")


def test_a_rendering_is_shown_unless_raw_and_is_never_written_back(model, disk):
    disk.write("a.eml", "From: a@example.com\nSubject: =?utf-8?b?5L2g5aW9?=\n\nbody\n")
    assert "你好" in model.does("read_file", path="a.eml")
    assert "/Workspace/a.eml" in model.does("grep", pattern="你好")
    assert "rendering" in model.fails("write_file", path="a.eml", content="Subject: 你好\n\nbody")
    assert "5L2g5aW9" in model.does("read_file", path="a.eml", raw=True)
    model.does("write_file", path="a.eml", content="Subject: Hi\n\nbody")


@pytest.mark.parametrize("name", ["a.png", "a", "a.pdf"])
def test_a_picture_has_its_real_type_whatever_its_name(model, disk, name):
    disk.write(name, b"\xff\xd8\xff\xe0\0\x10JFIF\0\1\1\0\0\1\0\1\0\0\xff\xd9")
    result = model.call("read_file", path=name)
    assert "an image (image/jpeg" in result.text
    assert result.media.media_type == result.media.to_dict()["media_type"] == "image/jpeg"


def test_an_archive_is_shown_as_its_entries(model, disk):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("资料/报告.txt", "hello")
    disk.write("a.zip", stream.getvalue())
    text = model.does("read_file", path="a.zip")
    assert text.endswith('"资料/报告.txt" (5 B)')
    assert "encoding" not in text


def contents(stream):
    with stream, zipfile.ZipFile(stream) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_a_folder_is_downloaded_as_one_zip_that_outlasts_changes(new_model, layout, files):
    files.write("/User/资料/a.md", "one")
    files.write("/User/资料/sub/报告.md", "two")
    (card,) = new_model(files).call("download_file", path="/User/资料/").cards
    assert (card.name, card.media_type) == ("资料.zip", "application/zip")
    assert contents(card.open()) == {"a.md": b"one", "sub/报告.md": b"two"}
    assert len(files.glob("*")) == 2

    files.write("/User/资料/a.md", "changed")
    files.delete("/User/资料/sub", recursive=True)
    assert contents(Toolbox("later", files=files).open_card(card.ref)) == {"a.md": b"one", "sub/报告.md": b"two"}
    with pytest.raises(NotFoundError):
        Toolbox("other", files=router(layout, "u2")).open_card(card.ref)
    files.purge("/User/资料/a.md")
    with pytest.raises(NotFoundError):
        card.open()


def test_a_folder_that_is_too_large_for_a_zip_is_refused(new_model, on_disk):
    files = router(on_disk(spaces={"max_file_mb": 1}))
    for name in "ab":
        files.write(f"d/{name}", bytes(600_000))
    assert "limit for a zip" in new_model(files).fails("download_file", path="d")


def test_a_section_answers_to_a_part_of_its_title(model, disk):
    disk.write("a.md", "# 第47条 违约责任\n赔偿\n# 第48条 保密责任\n# Article 4.1 Fees\n# Article 47 Term\n")
    page = model.does("read_file", path="a.md", section="第47条")
    assert "lines 1-2" in page
    assert 'taken as "第47条 违约责任"' in page
    assert "'第47条 违约责任', '第48条 保密责任'. Give" in model.fails("read_file", path="a.md", section="责任")
    assert "has no section" in model.fails("read_file", path="a.md", section="Article 4")
