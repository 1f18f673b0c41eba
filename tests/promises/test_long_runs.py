"""A long run of one character takes linear time. A search that tried again from each of them would take minutes."""

import time

import pytest

from echo_storage.tables import selecting
from echo_storage.text.chunking import chunks
from echo_storage.text.documents import xlsx_facts
from echo_storage.text.documents.opendocument import content

LENGTH = 20_000
RUNS = {
    "dots in a passage": lambda: list(chunks("Contents" + "." * LENGTH + "7")),
    "digits in a length": lambda: content._lengths("1" * (LENGTH // 20)),
    "letters in a tag": lambda: xlsx_facts._ATTRIBUTE.findall("a" * LENGTH),
    "spaces in an SQL error": lambda: selecting._CANDIDATES.sub("", " " * 3 * LENGTH),
}


@pytest.mark.parametrize("name", RUNS)
def test_a_long_run_is_passed_over_once(name):
    started = time.process_time()
    RUNS[name]()
    assert time.process_time() - started < 0.5
