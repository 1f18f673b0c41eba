"""Fuzzing with atheris. It goes on after a fault, and keeps one input for each place that fails.

python -m tests.promises.fuzz FOLDER SECONDS [TARGET...]

Each target, by default every one, gets SECONDS of CPU. FOLDER keeps the corpus, which starts from the inputs of the
parsers' own tests, and the inputs that failed. Instrumented code is several times slower, so time an input that ran
out of time again without atheris before taking it for a hang.
"""

import hashlib
import importlib
import os
import pkgutil
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

CASE_SECONDS = 5
MAX_MEMORY_BYTES = 2 << 30
MAX_INPUT_BYTES = 600_000
HARVESTED = [
    "tests/text/readers",
    "tests/text/documents",
    "tests/tables",
    "tests/making",
    "tests/text/test_archives.py",
]


def keep(folder, data):
    if len(data) < MAX_INPUT_BYTES:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)


def pytest_configure(config):
    """As a plugin of pytest, this module keeps all that the tests give to a parser."""
    from tests.promises.parsers import READERS

    def tap(module_name, function_name, *targets, position=0):
        module = importlib.import_module(f"echo_storage.{module_name}")
        function = getattr(module, function_name)

        def tapped(*arguments, **options):
            given = arguments[position]
            content = given.getvalue() if hasattr(given, "getvalue") else given
            for target in targets if isinstance(content, str | bytes) else ():
                data = content.encode(errors="ignore") if isinstance(content, str) else content
                keep(Path(os.environ["FUZZ_CORPUS"], target), data)
            return function(*arguments, **options)

        setattr(module, function_name, tapped)

    for reader in READERS:
        tap(f"text.documents.{reader}", "read", reader)
    tap("text.documents.html", "blocks", "web_page")
    tap("text.documents.number_formats", "shown", "cell_formats", position=1)
    tap("text.archives", "list_archive", "archives")
    tap("tables.delimited", "read_delimited", "cleaning", "csv_tables")
    tap("tables.workbooks", "read_workbook", "workbook_tables", "workbooks")
    tap("tables.numbers", "read_number", "cells")
    tap("tables.dates", "read_date", "cells")
    tap("making", "from_text", "making_word", "making_workbooks", position=1)


def _time_is_up(*_):
    raise TimeoutError(f"Over {CASE_SECONDS} s of CPU")


class Run:
    """One target, in a process of its own, since libFuzzer never returns."""

    def __init__(self, name, target, folder, seconds):
        self.name, self.target, self.folder, self.seconds = name, target, folder, seconds
        self.count, self.faults = 0, set()

    def case(self, data):
        self.count += 1
        signal.setitimer(signal.ITIMER_PROF, CASE_SECONDS)
        try:
            self.target(data)
        except Exception as error:  # noqa: BLE001 - each is a finding.
            signal.setitimer(signal.ITIMER_PROF, 0)
            self._note(error, data)
        signal.setitimer(signal.ITIMER_PROF, 0)
        if time.process_time() > self.seconds:
            print(f"{self.name}: {self.count:,} inputs, {len(self.faults)} faults", flush=True)
            os._exit(bool(self.faults))

    def _note(self, error, data):
        frames = traceback.extract_tb(error.__traceback__)
        last = ([frame for frame in frames if "/echo_storage/" in frame.filename] or frames)[-1]
        fault = f"{self.name}-{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"
        if fault not in self.faults:
            self.faults.add(fault)
            (self.folder / fault).write_bytes(data)
            print(f"  {fault}: {str(error)[:150]!r}", flush=True)

    def start(self):
        import atheris

        from tests.promises.mutating import mutate

        def mutator(data, max_size, seed):
            def change_bytes(part):
                return atheris.Mutate(part, len(part) + 64)

            return mutate(data, random.Random(seed), change_bytes)[:max_size]

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
        # For a parser that is stuck outside Python, where no signal handler runs.
        resource.setrlimit(resource.RLIMIT_CPU, (self.seconds + 30, self.seconds + 30))
        signal.signal(signal.SIGPROF, _time_is_up)
        os.dup2(os.open(self.folder / f"{self.name}.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
        flags = [f"-max_len={MAX_INPUT_BYTES}", "-rss_limit_mb=0", f"-artifact_prefix={self.folder}/{self.name}-"]
        atheris.Setup([self.name, *flags, str(self.folder / "corpus" / self.name)], self.case, custom_mutator=mutator)
        atheris.Fuzz()


def main(folder, seconds, *names):
    import atheris

    folder = Path(folder).resolve()
    if not (folder / "corpus").exists():
        harvest = [sys.executable, "-m", "pytest", "-q", "-p", __spec__.name, *HARVESTED]
        subprocess.run(harvest, env=os.environ | {"FUZZ_CORPUS": str(folder / "corpus")}, check=False)
    with atheris.instrument_imports(include=["echo_storage"]):
        package = importlib.import_module("echo_storage")
        for module in pkgutil.walk_packages(package.__path__, "echo_storage."):
            if not module.name.startswith(("echo_storage.integrations.", "echo_storage.__main__")):
                importlib.import_module(module.name)
    from tests.promises.fuzzing import NAMES, target_and_seeds

    failed = False
    for name in names or NAMES:
        with tempfile.TemporaryDirectory() as scratch:
            if not os.fork():
                target, seeds = target_and_seeds(name, Path(scratch))
                for seed in seeds:
                    keep(folder / "corpus" / name, seed)
                Run(name, target, folder, int(seconds)).start()
            status = os.waitstatus_to_exitcode(os.wait()[1])
        if status not in (0, 1):
            print(f"{name}: the process died with status {status}. See {folder / name}.log", flush=True)
        failed |= bool(status)
    return failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
