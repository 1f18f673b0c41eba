import re

import pytest

from echo_storage import SpillStore

REDRAWS = {
    "returns": "\r\x1b[32m{}%\x1b[0m",
    "a cleared line": "\x1b[2K\x1b[1G\x1b]0;title\x07{}%",
    "the cursor moved up": "\x1b[1A\x1b[2K{}%\r\n",
    "backspaces": "\b\b\b\b\b{:4}%",
}


@pytest.mark.parametrize("how", REDRAWS)
def test_a_preview_has_a_bar_s_last_state_and_the_spill_every_byte(on_disk, how):
    spill = SpillStore(on_disk())
    output = "start\n\n" + "".join(REDRAWS[how].format(n) for n in range(1, 5001)) + "\n\x1b[31mFAILED x\x1b[0m"
    notice, shown = spill.offload("c", "exec", output).split("\n", 1)
    assert shown.split() == ["start", "5000%", "FAILED", "x"]
    assert spill.read("c", re.search(r'ref="(.*?)"', notice)[1], max_bytes=10**6).text == output


def test_a_very_long_output_is_cleaned_at_both_ends(on_disk):
    preview = SpillStore(on_disk()).offload("c", "exec", "\x1b[1mok\x1b[0m " + ("x" * 999 + "\n") * 1100 + "1\r2")
    assert preview.startswith("ok x")
    assert preview.endswith("x\n2")
