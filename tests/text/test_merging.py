import random
import subprocess

import pytest

from echo_storage.text.merging import merge
from tests.support import DEEP, needs_git

ENCODINGS = ("utf-16", "gb18030", "big5", "cp1252")


def edited(lines, chance, words):
    lines = list(lines)
    for _ in range(chance.randint(1, 3)):
        at = chance.randint(0, len(lines))
        lines[at : at + chance.randint(0, 2)] = [words() for _ in range(chance.randint(0, 2))]
    return lines


@needs_git
@pytest.mark.parametrize("vocabulary", [3, 12, 10**9])
def test_what_is_merged_is_what_git_merges(tmp_path, vocabulary):
    chance = random.Random(vocabulary)
    merged = by_git = 0

    def word():
        return b"line %d\n" % chance.randrange(vocabulary)

    for _ in range(5000 if DEEP else 150):
        lines = [word() for _ in range(chance.randint(0, 30))]
        sides = {"ours": edited(lines, chance, word), "base": lines, "theirs": edited(lines, chance, word)}
        cut = chance.choice([None, -1])  # The last line feed.
        texts = {name: b"".join(side)[:cut] for name, side in sides.items()}
        for name, text in texts.items():
            (tmp_path / name).write_bytes(text)
        git = subprocess.run(["git", "merge-file", "-p", *texts], cwd=tmp_path, capture_output=True)
        by_git += git.returncode == 0
        if (ours := merge(**texts, candidates=ENCODINGS)) is not None:
            merged += 1
            assert (git.returncode, git.stdout) == (0, ours), texts
    assert merged > 30 and (merged == by_git or vocabulary < 10**9)


@pytest.mark.parametrize("encoding", ["gbk", "utf-8-sig", "utf-16", "big5"])
def test_a_merge_keeps_the_encoding_and_line_ends(encoding):
    base = "地名,金額\r\n華東,1200\r\n華南,800\r\n華北,500\r\n"
    sides = [base, base.replace("1200", "1300"), base.replace("華北", "西北")]
    merged = merge(*(side.encode(encoding) for side in sides), ENCODINGS)
    assert merged == base.replace("1200", "1300").replace("華北", "西北").encode(encoding)


@pytest.mark.parametrize(
    ("base", "ours", "theirs"),
    [
        (b"a\nb\n", b"A\nb\n", b"a\nB\n"),
        (b"a\nb\nc\n", "第一行的内容\nb\nc\n".encode("gbk"), "a\nb\n第三行的内容\n".encode()),
        (b"\0\1\2\xff\n\x80\n\3\n", b"\0\1\4\xff\n\x80\n\3\n", b"\0\1\2\xff\n\x80\n\5\n"),
    ],
    ids=["neighbouring lines", "two encodings", "not text"],
)
def test_what_is_not_merged(base, ours, theirs):
    assert merge(base, ours, theirs, ENCODINGS) is None


def test_a_long_file_with_changes_at_both_ends():
    base = b"".join(b"%d\n}\n" % number for number in range(20_000))
    assert merge(base, b"first\n" + base + b"last\n", base.replace(b"\n777\n", b"\n"), ENCODINGS) == (
        b"first\n" + base.replace(b"\n777\n", b"\n") + b"last\n"
    )
