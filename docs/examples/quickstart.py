"""One turn of an agent, on real files in a temporary home. This script plays the model, so it needs no API key.

Usage: quickstart.py [FOLDER [QUESTION]]

It searches this manual, or the documents in FOLDER, which it does not change.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import echo_storage as es

EXAMPLES = Path(__file__).resolve().parent
SQL = "SELECT 地区, sum(金额) AS 销售额 FROM t GROUP BY 地区 ORDER BY 销售额 DESC"


def main(home, folder, question):
    layout = es.Layout(home, workspace=None)
    spaces = [es.AgentSpace(per_user=True), es.PersonalSpace(), es.OrgSpace("Docs", directory=folder)]
    files = es.SpaceRouter(layout, agent="analyst", user="u1", spaces=spaces)
    turn = files.record("turn-1")  # What is done through `turn` can be undone as a whole.
    tools = es.Toolbox("chat-1", files=turn, include="all")

    print("1. The user uploads a workbook, which has a title and a row of totals.")
    upload = files.upload("销售.xlsx", (EXAMPLES / "sales.xlsx").read_bytes())
    show(upload.path)

    print("\n2. The model adds it up with SQL.")
    totals = tools.call("query_table", {"path": upload.path, "sql": SQL})
    if totals.code == "missing_extra":
        show("This step needs the documents and tables extras. In the clone, run: pip install '.[documents,tables]'")
        print("\n3. The model writes a report. Without those extras it stays Markdown, and is not made a Word file.")
        report = call(tools, "write_file", path="/User/报告.md", content="# 销售报告\n")
    elif totals.is_error:
        sys.exit(totals.text)
    else:
        show(totals.text)
        print("\n3. The model writes Markdown, and the user gets a real Word file.")
        rows = [f"| {region} | {amount:,} |" for region, amount in files.query(upload.path, SQL).rows]
        markdown = "\n".join(["# 销售报告", "| 地区 | 销售额 |", "|---|---|", *rows])
        report = call(tools, "write_file", path="/User/报告.docx", content=markdown)
    show(report.text)
    [card] = report.cards  # A host shows the card as a download, and `card.open()` gives its bytes.

    print("\n4. Another user's agent cannot read it.")
    stranger = es.SpaceRouter(layout, agent="analyst", user="u2", spaces=spaces)
    show(es.Toolbox("chat-1", files=stranger).call("read_file", {"path": card.path}).text)

    print(f"\n5. A search of the documents: {question}")
    hits = files.search(question, path="/Docs", glob="*.{md,txt,pdf,docx}", limit=1)
    show(f"{hits[0].path}, line {hits[0].first_line}" if hits else "Nothing was found.")

    print("\n6. The user undoes the turn.")
    show(f"Removed: {', '.join(turn.undo().removed)}")
    show(f"Kept: {', '.join(files.glob('*', path='/User'))}")


def call(tools, name, **arguments):
    """What your agent loop does with a model's call. It would give an error back to the model, and go on."""
    result = tools.call(name, arguments)
    if result.is_error:
        sys.exit(result.text)
    return result


def show(text):
    for line in text.splitlines():
        print(f"   {line}")


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")  # On Windows, redirected output may have an encoding without Chinese.
    parser = argparse.ArgumentParser(description="One turn of an agent, on real files in a temporary home.")
    parser.add_argument("folder", nargs="?", type=Path, default=EXAMPLES.parent, help="the documents to search")
    parser.add_argument("question", nargs="?", default="How do I undo a turn?", help="what to search for")
    given = parser.parse_args()
    if not given.folder.is_dir():
        parser.error(f"{given.folder} is not a folder")
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch, given.folder, given.question)
