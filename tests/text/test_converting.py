"""The converter's process: what is believed of it, what is remembered, and how many run."""

import errno
import hashlib
import io
import json
import shutil
import subprocess
import sys
import threading
import time

import pytest

from echo_storage import (
    BackendError,
    BusyError,
    InvalidArgumentError,
    KnowledgeBase,
    Layout,
    LimitError,
    MissingExtraError,
    SpaceRouter,
)
from echo_storage.text.documents import converting
from echo_storage.text.documents.receipts import Receipt
from echo_storage.text.documents.worker import receipt_for
from tests import documents
from tests.support import KILL, WINDOWS, in_threads, plant, router

NO_CORE_FILE = "" if WINDOWS else "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))"
TEXT = "## Page 1\nx\n"


@pytest.fixture
def local(on_disk):
    files = router(on_disk())
    files.write("a.pdf", documents.pdf("x"))
    return files


@pytest.fixture
def run_first(tmp_path, monkeypatch):
    """Makes the converter's process run some code before its own. Gives a function that counts its starts."""
    own_code = converting._START_WORKER

    def install(code):
        log = tmp_path / "starts"
        log.touch()
        counting = f"import os, signal, sys\nwith open({str(log)!r}, 'a') as log: log.write('.')"
        monkeypatch.setattr(converting, "_START_WORKER", "\n".join([counting, NO_CORE_FILE, code, own_code]))
        return lambda: log.stat().st_size

    return install


def test_a_frozen_application_is_not_started_again(local, run_first, monkeypatch):
    starts = run_first("")
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    with pytest.raises(BackendError, match="no Python interpreter"):
        local.read_text("a.pdf")
    assert starts() == 0


def test_only_the_converters_own_answer_is_believed_and_kept(local, run_first):
    for mishap, error in [
        ("print('Welcome'); sys.exit()", BackendError),
        ("sys.exit()", BackendError),
        ("os.write(2, b'usage'); sys.exit(64)", BackendError),
        ("os.abort()", BackendError),
        ("signal.raise_signal(signal.SIGSEGV)", BackendError),
        (f"os.kill(os.getpid(), {KILL:d})", BackendError),
        ("os.write(2, b'memory allocation failed'); os.abort()", LimitError),
    ]:
        run_first(mishap)
        with pytest.raises(error):
            local.read_text("a.pdf")
    run_first("print('A banner that is longer than the text', flush=True)")
    assert local.read_text("a.pdf") == TEXT


@pytest.mark.parametrize(
    ("cause", "outcome"),
    [
        (OSError(errno.EMFILE, ""), "failed"),
        (OSError(errno.ENOSPC, ""), "failed"),
        (ImportError(), "failed"),
        (MemoryError(), "out_of_memory"),
        (OSError(errno.EINVAL, ""), "refused"),
        (OSError("Invalid data stream"), "refused"),
        (KeyError(), "refused"),
    ],
)
def test_the_machines_failures_are_not_blamed_on_the_document(cause, outcome):
    wrapped = ValueError("not a package")
    wrapped.__context__ = cause
    assert receipt_for(cause).outcome == receipt_for(wrapped).outcome == outcome


@pytest.mark.parametrize("ending", ["refused", "text"])
def test_what_the_first_release_kept_is_not_served(local, on_disk, ending):
    folder = next(on_disk().spaces_dir.rglob("a.pdf")).parents[1] / "text"
    folder.mkdir()
    (folder / f"1-{hashlib.sha256(documents.pdf('x')).hexdigest()}.{ending}").write_text("is damaged")
    assert local.read_text("a.pdf") == TEXT


def test_an_old_workbook_is_read_under_another_documents_name(local):
    local.write("b.docx", documents.xls([["x"]]))
    assert local.read_text("b.docx").endswith("\nx\n")


def test_threads_share_one_conversion(files, run_first):
    files.write("a.pdf", documents.pdf("x"))
    starts = run_first("")
    assert in_threads(lambda _: files.read_text("a.pdf"), 8) == [TEXT] * 8
    assert starts() == 1


READER = """
import sys
from echo_storage import Layout, SpaceRouter
from echo_storage.text.documents import converting
files = SpaceRouter(Layout(sys.argv[1]))
converting._START_WORKER = sys.argv[2]
print(flush=True)
sys.stdin.read()
print(files.read_text("a.pdf"), end="")
"""


def test_processes_share_one_conversion_and_leave_only_its_text(tmp_path, run_first):
    home = tmp_path / "home"
    SpaceRouter(Layout(home)).write("a.pdf", documents.pdf("x"))
    starts = run_first("")
    command = [sys.executable, "-c", READER, home, converting._START_WORKER]
    readers = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    for reader in readers:
        reader.stdout.readline()
    for reader in readers:
        reader.stdin.close()
    for reader in readers:
        with reader:
            assert reader.stdout.read() == TEXT
    assert starts() == 1
    assert [path.suffix for path in home.rglob("text/*")] == [".text"]


def test_only_a_few_converters_run_at_once(local, monkeypatch):
    cap = converting.MAX_CONVERTERS
    running = []
    counts = []
    full = threading.Barrier(cap, timeout=30)

    def run(*arguments):
        running.append(None)
        counts.append(len(running))
        full.wait()
        time.sleep(0.05)
        running.pop()
        return Receipt("refused")

    for index in range(2 * cap):
        local.write(f"{index}.pdf", documents.pdf(str(index)))
    monkeypatch.setattr(converting, "_run", run)
    in_threads(lambda index: local.grep("x", f"{index}.pdf"), 2 * cap)
    assert max(counts) == cap


def test_a_reader_does_not_wait_for_ever(local, monkeypatch):
    monkeypatch.setattr(converting, "_free_converters", threading.Semaphore(0))
    monkeypatch.setattr(converting, "MAX_WAIT_SECONDS", 0.01)
    with pytest.raises(BusyError, match="waiting to be converted"):
        local.read_text("a.pdf")


JOB = """
from echo_storage.errors import InvalidArgumentError

def work(inputs, request, output):
    if "import" in request:
        __import__(request["import"])
    if "refuse" in request:
        raise InvalidArgumentError(request["refuse"])
    output.write(request["between"].encode().join(each.read() for each in inputs))
"""


def test_another_job_gets_its_inputs_and_request_and_its_errors_come_back(tmp_path, monkeypatch):
    (tmp_path / "joining.py").write_text(JOB)
    libraries = converting.import_path.trusted_path()
    monkeypatch.setattr(converting.import_path, "trusted_path", lambda: [*libraries, str(tmp_path)])

    def run(request):
        job = converting.Job("joining", extra="tables")
        return converting.run_job(job, [io.BytesIO(b"a"), io.BytesIO(b"b")], request, "a.csv")

    with run({"between": "和"}) as output:
        assert output.read().decode() == "a和b"
    with pytest.raises(InvalidArgumentError, match="没有这一列"):
        run({"refuse": "没有这一列"})
    with pytest.raises(MissingExtraError, match=r"absent_library.*\[tables\]"):
        run({"import": "absent_library"})


def test_converted_text_that_was_cut_short_is_made_again(local, on_disk):
    local.read_text("a.pdf")
    (kept,) = on_disk().home.rglob("*.text")
    kept.write_bytes(kept.read_bytes()[:-3])
    assert local.read_text("a.pdf") == TEXT
    assert kept.read_bytes().startswith(TEXT.encode()) and local.outline("a.pdf")


def test_a_knowledge_base_reads_again_what_an_older_reader_chunked(on_disk):
    def texts(layout):
        base = KnowledgeBase(layout, embed=lambda texts: [[1.0, len(text)] for text in texts])
        return sorted(hit.text for hit in base.search("x"))

    first = on_disk()
    plant(first.documents_dir, {"a.pdf": documents.pdf("x"), "b.txt": "x"})
    assert texts(first) == [TEXT.strip(), "x"]
    for path in first.chunks_dir.rglob("*.json"):
        record = json.loads(path.read_text())
        if "chunks" in record:
            del record["reader"]
            record["chunks"][0]["text"] = "kept"
            path.write_text(json.dumps(record))
    # A copy, since a process remembers what it has read of a home.
    copy = shutil.copytree(first.home, first.home.with_name("copy"))
    assert texts(Layout(copy, None)) == [TEXT.strip(), "kept"]
