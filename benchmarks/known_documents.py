"""Count the documents of a folder whose text holds all that is known to be in them.

The folder's `expected.json` lists phrases by file name. White space is ignored.
"""

import argparse
import json
import tempfile
from pathlib import Path

from echo_storage import Layout, SpaceRouter, StorageError


def fault_of(files, path, phrases):
    try:
        text = files.read_text(files.write(path.name, path.read_bytes()).path, rendered=True)
    except StorageError as error:
        return str(error)
    squeezed = "".join(text.split())
    missing = [phrase for phrase in phrases if "".join(phrase.split()) not in squeezed]
    return f"{path.name} lacks {missing}" if missing else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    passed = 0
    with tempfile.TemporaryDirectory() as home:
        files = SpaceRouter(Layout(home, None))
        for name, phrases in expected.items():
            if fault := fault_of(files, folder / name, phrases):
                print(fault)
            else:
                passed += 1
    print(f"{passed} of {len(expected)} documents hold all of their phrases.")


if __name__ == "__main__":
    main()
