import json

import pytest

from echo_storage.text.documents.formats import Refusal
from tests.text.readers.making import shown


def test_cells_and_outputs_are_shown_without_their_encoded_pictures():
    outputs = [
        {"output_type": "stream", "text": ["10%\r100%\n"]},
        {"data": {"image/png": "A" * 999, "text/plain": ["<Figure>"]}},
        {"data": {"text/html": "<del>9</del>", "text/plain": "<HTML object>"}},
        {"data": {"application/pdf": "A" * 999}},
        {"ename": "KeyError", "evalue": "1", "traceback": ["\x1b[31mKeyError\x1b[0m: 1"]},
    ]
    cells = [
        {"cell_type": "markdown", "source": ["# 销售\n", f"![](data:image/png;base64,{'A' * 999})"]},
        {"cell_type": "code", "source": "plot()", "outputs": outputs, "metadata": {"jupyter": {"source_hidden": True}}},
    ]
    assert shown("a.ipynb", json.dumps({"cells": cells}).encode()).splitlines() == [
        *("## Cell 1 (markdown)", "# 销售", "![](data:image/png;base64,[left out])"),
        *("## Cell 2 (code) (hidden)", "plot()", "[Output]", "100%", "[Picture]", "[struck out: 9]"),
        *("[Output of the type application/pdf, which is not shown]", "KeyError: 1"),
    ]


@pytest.mark.parametrize("data", [b'{"cells": [', b"[]", b"{}"])
def test_what_is_no_notebook_is_refused(data):
    with pytest.raises(Refusal, match="damaged"):
        shown("a.ipynb", data)
