"""Run the benchmarks, or those named, and print one table."""

import argparse
import importlib
import tempfile
from pathlib import Path

from benchmarks import report
from benchmarks.harness import source_tree

SUITES = [
    "files",
    "indexes",
    "search",
    "sets",
    "running",
    "spill",
    "artifacts",
    "documents",
    "tables",
    "checkpoints",
    "state",
    "bucket",
]
ON_REQUEST = ["sweeping"]  # Planting 20,000 owners takes minutes. docs/scaling.md has its figures.


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES + ON_REQUEST))
    parser.add_argument("--dir", help="a folder on the disk to measure; default: the temporary folder")
    parser.add_argument("--write", action="store_true", help="put the table and the chart in docs/")
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory(dir=options.dir) as scratch:
        tree = source_tree(Path(scratch, "tree"))
        size = report.shown(sum(path.stat().st_size for path in tree.rglob("*.py")), "B")
        print(f"The tree: 10,000 files, {size}.\n\n{report.HEADER}")
        for name in options.suites or SUITES:
            with tempfile.TemporaryDirectory(dir=scratch) as own:
                for row in importlib.import_module(f"benchmarks.{name}").run(Path(own), tree):
                    print(report.line(row), flush=True)
                    rows.append(row)
    if options.write:
        report.publish(rows)


if __name__ == "__main__":
    main()
