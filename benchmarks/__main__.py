"""Run the benchmarks, or those named, and print one table."""

import argparse
import importlib
import tempfile
from pathlib import Path

from benchmarks.harness import MB, source_tree

SUITES = ["files", "spill", "artifacts", "documents", "checkpoints", "state", "bucket"]


def shown(value, unit):
    if unit == "B":
        return f"{value / MB:.1f} MB"
    if unit == "s":
        return f"{value:.2f} s" if value >= 1 else f"{value * 1e3:.3g} ms"
    return f"{value:g}"


def line(row):
    if row.theirs is None:
        cells = [shown(row.ours, row.unit), "", "", shown(row.target, row.unit)]
    else:
        peer = f"{row.peer}: {shown(row.theirs, row.unit)}"
        cells = [
            shown(row.ours, row.unit),
            peer,
            f"{row.figure:.2g} x" if row.figure < 1 else f"{row.figure:.2f} x",
            f"{row.target:g} x",
        ]
    return "| " + " | ".join([row.work, *cells, "yes" if row.figure <= row.target else "**no**"]) + " |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    parser.add_argument("--dir", help="a folder on the disk to measure; default: the temporary folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.dir) as scratch:
        tree = source_tree(Path(scratch, "tree"))
        print(f"The tree: 10,000 files, {shown(sum(path.stat().st_size for path in tree.rglob('*.py')), 'B')}.\n")
        print("| Work | Ours | Peer | Ratio | At most | Met |\n|---|---|---|---|---|---|")
        for name in options.suites or SUITES:
            with tempfile.TemporaryDirectory(dir=scratch) as own:
                for row in importlib.import_module(f"benchmarks.{name}").run(Path(own), tree):
                    print(line(row), flush=True)


if __name__ == "__main__":
    main()
