from html.parser import HTMLParser

import pytest

from echo_storage import CheckpointStore, Sweeper, SweepReport
from echo_storage.display import Table
from tests.support import WINDOWS, mounted, plant

HOSTILE = "<img src=x onerror=\"alert('1')\">&amp;"


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_users_text_stays_text_in_every_result(on_disk, project):
    files, store = mounted(layout := on_disk(), project), CheckpointStore(layout)
    name = "&lt;img&gt;&amp;" if WINDOWS else HOSTILE  # There, no name can hold a tag.
    taken = store.create(label=name)
    files.write(name, HOSTILE)
    for result in (
        *(files.ls("/Project"), files.glob("*"), files.grep("img"), files.search("img"), files.download(name)),
        *(store.list(), store.diff(taken), store.restore(taken), SweepReport(problems=(name,))),
    ):
        page = Page(result._repr_html_())
        assert name in page.text and page.tags <= {"div", "table", "thead", "tbody", "tr", "th", "td"}


def test_a_passage_that_was_found_keeps_its_lines(on_disk, project):
    files = mounted(on_disk(), project)
    files.write("a.txt", b"annual leave\r\nis long\nenough\x1b")
    assert "annual leave<br>is long<br>enough\\x1b" in files.search("leave")._repr_html_()


def test_usage_has_bars_and_a_sweep_has_a_row_for_each_store(on_disk):
    plant((layout := on_disk(spill={"max_total_mb": 1})).spill_dir, {"a": "x" * 2**19})
    assert "width:50.0%" in layout.usage()._repr_html_()
    assert "artifacts" in Page(Sweeper(layout).run_once()._repr_html_()).text


@pytest.mark.parametrize(("count", "says"), [(0, "Nothing."), (1200, "And 1,000 more.")])
def test_a_table_says_what_it_does_not_show(count, says):
    assert Page(Table(["n"], [[1]] * count).html()).text.endswith(says)


def test_a_terminal_gets_aligned_chinese_and_no_control_codes():
    assert Table(["Name", "n"], [["报告表", 1], ["\x1b[0m", 2]]).text() == "Name     n\n报告表   1\n\\x1b[0m  2"
