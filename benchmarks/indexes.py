"""grep with and without its index and a watcher, beside ripgrep; and the last page of a large text."""

import shutil
import subprocess
import time
from operator import attrgetter

from benchmarks.harness import Row, race
from echo_storage import Layout, OrgSpace, SpaceRouter
from echo_storage.progress import unseen
from echo_storage.spaces.indexing.ahead import index_for_grep

# Of ordinary letters, so that no rare one lets a search skip ahead. The tree depends on what is installed, so the
# first five that it has are taken.
WORDS = ["deadlock", "interleave", "rationale", "tolerate", "persistence", "heuristic", "restart", "sentence"]
RARE_WORDS = ["Mersenne", "Fibonacci", "Hadamard", "deadlock"]
ALTERNATION = "deadlock|starvation|livelock"
ONE_CORE = ["-j1"]
ALL_CORES = []


def run(scratch, tree):
    def router(home, **spaces):
        layout = Layout(scratch / home, None, overrides={"spaces": spaces})
        return SpaceRouter(layout, spaces=[OrgSpace("Code", directory=tree)])

    plain = router("plain", index_max_mb=0.00001)  # No index fits.
    words = [word for word in WORDS if plain.grep(word, limit=1).matches][:5]
    yield from grep_rows(plain, tree, words, "no index", ONE_CORE, 1.75, 3)
    rare = next(each for each in RARE_WORDS if plain.grep(each, limit=1).matches)
    yield Row(
        "grep, no index, a word with a rare first letter", "`rg -j1`", *grep_race(plain, tree, rare, ONE_CORE), 1.75
    )
    assert not (scratch / "plain/data/indexes").exists()

    files = router("home")
    indexes = scratch / "home/data/indexes"
    [space] = files._routes.spaces
    times = race(
        lambda: index_for_grep(space, "", unseen),  # What `files.index` does for grep. It also serves `search`.
        lambda: ripgrep(tree, words[0], ONE_CORE),
        5,
        lambda: shutil.rmtree(indexes, ignore_errors=True),
    )
    yield Row("building the grep index", "one `rg -j1`", *times, 12)
    yield Row("its size", "the text", size_of(indexes), size_of(tree), 1 / 3, "B")

    yield from grep_rows(files, tree, words, "indexed", ONE_CORE, 0.8, 1)
    with files.layout.watching():
        yield from grep_rows(files, tree, words, "indexed and watched", ALL_CORES, 0.25, 0.6)
    yield last_page(scratch)


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def ripgrep(tree, pattern, options):
    return subprocess.check_output(["rg", "-n", *options, pattern, "."], cwd=tree)


def grep_rows(files, tree, words, state, cores, word_target, alternation_target):
    peer = "`rg -j1`" if cores else "`rg`"
    rows = [
        Row(f"grep, {state}, the worst of five words", peer, *grep_race(files, tree, word, cores), word_target)
        for word in words
    ]
    yield max(rows, key=attrgetter("figure"))
    times = grep_race(files, tree, ALTERNATION, cores, ignore_case=True)
    yield Row(f"grep, {state}, a case-blind alternation", peer, *times, alternation_target)


def grep_race(files, tree, pattern, cores, ignore_case=False):
    def ours():
        return files.grep(pattern, "/Code", ignore_case=ignore_case).matches

    def theirs():
        return ripgrep(tree, pattern, [*cores, "-i"] if ignore_case else cores)

    found = {tuple(line[1:].decode().split(":")[:2]) for line in theirs().splitlines()}
    assert found == {(each.path.removeprefix("/Code"), str(each.line)) for each in ours()}
    return race(ours, theirs, 9)


def last_page(scratch):
    files = SpaceRouter(Layout(scratch / "pages", None))
    line = b"x" * 63 + b"\n"
    files.write("small.txt", line * 1600)
    files.write("large.txt", (line * 16384 for _ in range(100)))
    time.sleep(0.1)  # Of a file that was only just written, nothing is remembered.
    page_lines = files.read_page("small.txt").text.count("\n")
    offset = 100 * 16384 - page_lines  # So that the last page is as full as the first.
    assert files.read_page("large.txt", offset=offset).text == files.read_page("small.txt").text
    times = race(lambda: files.read_page("large.txt", offset=offset), lambda: files.read_page("small.txt"), 201)
    return Row("the last page of a 100 MB text, once it has been read", "the first of 100 KB", *times, 2)
