"""Ranked search: its speed beside ripgrep, and how often it finds the right file.

    python -m benchmarks search
    python -m benchmarks.search cmrc2018_trial.json [--model NAME]

The second takes the trial set of CMRC 2018 (Cui et al., EMNLP-IJCNLP 2019; CC BY-SA 4.0), from the repository
ymcui/cmrc2018. A model needs sentence-transformers.
"""

import argparse
import functools
import json
import subprocess
import tempfile
from pathlib import Path

from benchmarks.harness import Row, race
from echo_storage import Layout, OrgSpace, SpaceRouter

# Each question, with the word of it that one would give to ripgrep.
QUESTIONS = {
    "How is a deadlock avoided?": "deadlock",
    "retry a request after a timeout": "retry",
    "Where are certificates verified?": "certificate",
    "parse dates with a time zone": "zone",
    "What happens when the cache is full?": "cache",
}


def run(scratch, tree):
    layout = Layout(scratch / "home", None)
    files = SpaceRouter(layout, spaces=[OrgSpace("Code", directory=tree)])
    with layout.watching():
        times = []
        for question, word in QUESTIONS.items():
            assert len(files.search(question)) == 10
            theirs = functools.partial(subprocess.check_output, ["rg", "-n", word, "."], cwd=tree)
            times.append(race(functools.partial(files.search, question), theirs))
    ours, theirs = max(times, key=lambda pair: pair[0] / pair[1])
    yield Row("search over 10,000 documents, watched", "`rg`", ours, theirs, 0.5)


def quality(data, embed=None):
    """The shares of the questions whose own file has the first hit, and one of the first five."""
    articles = json.loads(Path(data).read_text(encoding="utf-8"))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "articles")
        folder.mkdir()
        for number, article in enumerate(articles):
            (folder / f"{number}.txt").write_text(article["context_text"], encoding="utf-8")
        spaces = [OrgSpace("Docs", directory=folder)]
        files = SpaceRouter(Layout(Path(scratch, "home"), None), spaces=spaces, embed=embed)
        asked = first = among_five = 0
        for number, article in enumerate(articles):
            for question in article["qas"]:
                paths = [hit.path for hit in files.search(question["query_text"], limit=5)]
                asked += 1
                first += f"/Docs/{number}.txt" in paths[:1]
                among_five += f"/Docs/{number}.txt" in paths
    return first / asked, among_five / asked


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="the path of cmrc2018_trial.json")
    parser.add_argument("--model", help="such as sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
    options = parser.parse_args()
    embed = None
    if options.model:
        from sentence_transformers import SentenceTransformer

        embed = SentenceTransformer(options.model).encode
    first, among_five = quality(options.data, embed)
    print(f"The right file is first for {first:.1%} of the questions, and among five for {among_five:.1%}.")


if __name__ == "__main__":
    main()
