"""The limits of making documents, SQL, archives, commands and change sets, as cases for `limits.py`."""

import gzip
import io
import itertools
import sys
import tarfile
import zipfile
from pathlib import Path

import echo_storage as es
from benchmarks.harness import MB
from tests.support import plant, router

TIMED = {"SQL, 30 s", "a change set, 64 MB of log"}  # These cannot be refused sooner.


def call(layout, tool, runner=None, **arguments):
    """Returns the call, so that making its input is not timed."""
    tools = es.Toolbox("chat", files=router(layout), include="all", runner=runner)

    def run():
        result = tools.call(tool, arguments)
        assert result.code != "command_failed", result.text
        if result.is_error:
            raise es.LimitError(result.text[:300].partition("\n")[0])

    return run


def word(layout, markdown):
    return call(layout, "write_file", path="a.docx", content=markdown)


def excel(layout, text):
    return call(layout, "write_file", path="a.xlsx", content=text)


def table(rows, columns):
    return "|a" * columns + "|\n" + "|-" * columns + "|\n" + ("|1" * columns + "|\n") * (rows - 1)


def csv(rows, columns):
    return ",".join(f"c{number}" for number in range(columns)) + "\n" + (",".join("1" * columns) + "\n") * (rows - 1)


def pictures(layout, count, padding=0):
    from tests.making.pictures import picture

    for number in range(min(count, 300)):
        router(layout).write(f"{number}.png", picture(10 + number) + bytes(padding))
    return word(layout, "".join(f"![]({number % 300}.png)\n\n" for number in range(count)))


def pixels(layout, side):
    from PIL import Image

    Image.new("1", (side, side)).save(stream := io.BytesIO(), "PNG")
    router(layout).write("a.png", stream.getvalue())

    def run():
        tools = es.Toolbox("chat", files=router(layout))
        result = tools.call("write_file", {"path": "a.docx", "content": "Text\n\n![](a.png)"})
        if not any("media/" in name for name in zipfile.ZipFile(router(layout).open("a.docx")).namelist()):
            raise es.LimitError(result.text)

    return run


def query(layout, sql=None, content="a\n1\n", **options):
    router(layout).write("a.csv", content)
    return lambda: router(layout).query("a.csv", sql, **options)


def sheets(layout, count):
    import xlsxwriter

    with xlsxwriter.Workbook(stream := io.BytesIO(), {"in_memory": True}) as book:
        for _ in range(count):
            book.add_worksheet().write_column(0, 0, ["a", 1, 2])
    router(layout).write("a.xlsx", stream.getvalue())
    return lambda: router(layout).query("a.xlsx")


def extract(layout, archive):
    router(layout).write("archive", archive)
    return lambda: router(layout).extract("archive", "out")


def zip_of(count):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for number in range(count):
            archive.writestr(str(number), "")
    return stream.getvalue()


def tar_of(count, megabytes):
    """Joined gzip members, so that one of any size is quick to make."""
    content = gzip.compress(bytes(MB)) * megabytes
    members = []
    for number in range(count):
        (info := tarfile.TarInfo(str(number))).size = megabytes * MB
        members += [gzip.compress(info.tobuf(), 1), content]
    return b"".join(members) + gzip.compress(bytes(1024))


def execute(layout, command, **options):
    return call(layout, "execute", es.Sandbox(**options), command=command)


def threads(layout, count):
    start = "threading.Thread(target=time.sleep, args=[3]).start()"
    program = f"import threading, time; threading.stack_size(32768); [{start} for _ in range({count})]"
    return execute(layout, f"python -c '{program}'")


def checkout(layout, megabytes):
    with router(layout).checkout() as box:
        for number in range(megabytes // 100):
            with box.path(str(number)).open("wb") as file:
                file.truncate(100 * MB)


def nest(layout, depth):
    files = router(layout)
    for _ in range(depth):
        files = files.draft("inner")
    files.write("a", "")


def fill_draft(layout, megabytes):
    draft = router(layout).draft("large")
    for number in range(megabytes // 100):
        draft.write(str(number), itertools.repeat(b"%*d" % (MB, number), 100))


def fill_log(layout, count):
    """Each change logs about 2 KB."""
    draft, folder = router(layout).draft("long"), "/".join(["字" * 80] * 4)
    for number in range(count):
        draft.mkdir(f"{folder}/{number}")


def staged(layout, megabytes):
    with (layout.ensure().workspace / "large").open("wb") as file:
        file.truncate(megabytes * MB)
    layout = es.Layout(layout.home, None, overrides={"spaces": {"staging_max_mb": 100, "max_file_mb": None}})
    with es.SpaceRouter(layout, spaces=[es.AgentSpace(directory=Path(file.name).parent)]).checkout():
        pass


def patch(layout, lines):
    """Lines that repeat, and every other one changed: the worst for a diff."""
    files = router(layout)
    files.write("a", "".join(f"{number % 150}\n" for number in range(lines)))
    files.draft("d").write("a", "".join(f"{number % 150 if number % 2 else 'x'}\n" for number in range(lines)))

    def run():
        if "@@" not in (text := files.draft("d").changes()[0].patch):
            raise es.LimitError(text)

    return run


def expanding(layout, megabytes):
    from tests.text.readers.making import docx_parts

    parts = docx_parts("<w:p><w:r><w:t>a</w:t></w:r></w:p>")
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            with archive.open(name, "w") as part:
                part.write(text.encode())
                part.writelines(itertools.repeat(b" " * MB, megabytes if name == "word/document.xml" else 0))
    router(layout).write("a.docx", stream.getvalue())
    return lambda: router(layout).read_page("a.docx")


def merge(layout, size):
    files = router(layout)
    files.write("a", "first\n" + "".join(f"{number:63}\n" for number in range(size // 64 - 1)) + "last\n")
    files.draft("d").edit("a", "first", "1")
    files.edit("a", "last", "2")
    return files.draft("d").commit


def rank(layout, megabytes):
    router(layout).write("a.txt", itertools.repeat(b"Some words of text to be found. " * (MB // 32), megabytes))

    def run():
        if skipped := router(layout).search("words").skipped:
            raise es.LimitError(str(skipped))

    return run


def near_edit(layout, text_chars, edit_chars):
    old = "".join(f"“{number:06}”\n" for number in range(edit_chars // 9))
    router(layout).write("a", ("x" * 99 + "\n") * ((text_chars - len(old)) // 100) + old)
    straight = old.replace("“", '"').replace("”", '"')
    return call(layout, "edit_file", path="a", old_string=straight, new_string=straight.replace("000001", "new"))


def edits(layout, count):
    router(layout).write("a", "<0>")
    first, *more = [{"old_string": f"<{number}>", "new_string": f"<{number + 1}>"} for number in range(count)]
    return call(layout, "edit_file", path="a", **first, more_edits=more)


def download(layout, count):
    project = plant(layout.workspace, {f"d/{number}": "" for number in range(count)})
    tools = es.Toolbox("chat", files=es.SpaceRouter(layout, spaces=[es.AgentSpace(directory=project)]))

    def run():
        if (result := tools.call("download_file", {"path": "d"})).is_error:
            raise es.LimitError(result.text)

    return run


def skill_description(layout, length):
    folder = plant(layout.evolved_skills_dir / "a", {"SKILL.md": f"---\nname: a\ndescription: {'x' * length}\n---\n"})
    es.SkillStore(layout).stage(folder)


CASES = {
    "Markdown, 1,000,000 characters": (lambda at, n: word(at, ("*字* b " * 16 + "ab\n\n") * (n // 100)), 10**6, 10**8),
    "Markdown, 50,000 lines": (lambda at, n: word(at, "1. a\n" * n), 49_999, 190_000),
    "Markdown, 50,000 cells": (lambda at, n: word(at, table(n // 50, 50)), 50_000, 450_000),
    "Markdown, 20 levels": (lambda at, n: word(at, ">" * n + " a"), 20, 900_000),
    "a Word table, 63 columns": (lambda at, n: word(at, table(2, n)), 63, 20_000),
    "a document, 200 pictures": (pictures, 200, 20_000),
    "a document, 64 MB of pictures": (lambda at, n: pictures(at, n, 9 * MB), 7, 60),
    "a picture, 50 million pixels": (pixels, 7000, 25_000),
    "CSV for a workbook, 20,000,000 characters": (lambda at, n: excel(at, ("x" * 999 + "\n") * n), 20_000, 200_000),
    "a workbook, 2,000,000 cells": (lambda at, n: excel(at, csv(n // 20, 20)), 2 * 10**6, 9 * 10**6),
    "a workbook, 200 sheets": (lambda at, n: excel(at, f"# S\n\n{table(2, 1)}\n" * n), 200, 8000),
    "a sheet, 1,048,576 rows": (lambda at, n: excel(at, csv(n, 1)), 1_048_576, 9 * 10**6),
    "a sheet, 16,384 columns": (lambda at, n: excel(at, csv(2, n)), 16_384, 10**6),
    "a sheet's cell, 32,767 characters": (lambda at, n: excel(at, "a\n" + "x" * n), 32_767, 10**7),
    "SQL, 100,000 characters": (lambda at, n: query(at, "SELECT 1".ljust(n)), 100_000, 10**8),
    "SQL, 30 s": (lambda at, n: query(at, f"SELECT sum(hash(range)) FROM range({n})"), 10**8, 10**15),
    "SQL, 512 MB": (lambda at, n: query(at, f"SELECT len(list(range)) FROM range({n})"), 10**7, 10**10),
    "a result, 256 MB": (lambda at, n: query(at, f"SELECT repeat('x', 100000) FROM range({n})", limit=n), 2500, 10**6),
    "a result, one value": (lambda at, n: query(at, f"SELECT repeat('字', {n})"), 20 * 10**6, 70 * 10**6),
    "a query, 32 other files": (lambda at, n: query(at, others=["a.csv"] * n), 32, 10**6),
    "a file, 500 tables": (sheets, 500, 5000),
    "a table, 2,000 columns": (lambda at, n: query(at, content=csv(3, n)), 2000, 10**6),
    "a cell of CSV, 131,072 characters": (lambda at, n: query(at, content="a,b\n1," + "x" * n), 131_072, 10**8),
    "a zip, 10,000 entries": (lambda at, n: extract(at, zip_of(n)), 10_000, 500_000),
    "a tar, 10,000 entries": (lambda at, n: extract(at, tar_of(n, 0)), 10_000, 100_000),
    "an archive, 512 MB": (lambda at, n: extract(at, tar_of(n, 128)), 4, 1000),
    "a draft, 8 deep": (nest, 8, 10**6),
    "a draft, 1 GB": (fill_draft, 1000, 10**6),
    "a change set, 64 MB of log": (fill_log, 29_000, 10**6),
    "a copy for a checkout, 100 MB as set": (staged, 100, 10**6),
    "a patch, 5,000 lines": (patch, 5000, 250_000),
    "a small document, 64 MB unzipped": (expanding, 63, 900),
    "a merge, 8 MB": (merge, 8 * MB, 100 * MB),
    "a checkout, 1 GB": (checkout, 1000, 10**6),
    "ranking, 32 MB of text": (rank, 31, 250),
    "a near edit, of 20,000 characters": (lambda at, n: near_edit(at, n, n), 20_000, 5 * 10**6),
    "a near edit, in 16,000,000 characters": (lambda at, n: near_edit(at, n, 100), 16 * 10**6, 10**8),
    "a call, 100 edits": (edits, 100, 10**5),
    "a folder's download, 10,000 files": (download, 10_000, 50_000),
    "a skill's description, 1,024 characters": (skill_description, 1024, 50 * MB),
}
if sys.platform == "linux":
    CASES |= {
        "a command, 120,000 bytes": (lambda at, n: execute(at, "#" * n), 119_900, 10**8),
        "a command, 5 s as set": (lambda at, n: execute(at, f"sleep {n}", timeout=5), 4, 10**6),
        "a command, 512 MB as set": (
            lambda at, n: execute(
                at, f"python -c 'import time; a = b\"x\" * ({n} << 20); time.sleep(1)'", memory_mb=512
            ),
            480,
            900,
        ),
        "a command, 256 processes": (
            lambda at, n: execute(at, f"for i in $(seq {n}); do sleep 5 & done; wait"),
            250,
            2000,
        ),
        "a command, 2,048 threads": (threads, 2000, 8000),
        "a command, 16 MB of output": (lambda at, n: execute(at, f"yes | head -c {n}"), 16 * MB, 10**12),
        "a command, 1 GB of files": (
            lambda at, n: execute(at, f"for i in $(seq {n}); do head -c 100M /dev/zero > $i; done"),
            10,
            100,
        ),
    }
