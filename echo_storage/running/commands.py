"""Running one command over a router's spaces, and bringing back what it changed."""

import contextlib
import logging
import os
import threading
import time
from collections.abc import Mapping, Sequence

import attrs

from echo_storage.errors import BackendError, ConfigError, InvalidArgumentError, LimitError, StorageError, quoted
from echo_storage.running.bubblewrap import HOW_TO_GET
from echo_storage.running.caps import Cap, Caps, Watch
from echo_storage.running.mounting import Mounts, OutdatedError
from echo_storage.running.outcome import Outcome, Written
from echo_storage.running.process import Process, StartError, started
from echo_storage.running.sandbox import Sandbox, is_environment
from echo_storage.running.system import SCRATCH_FOLDERS, environment, system_options
from echo_storage.spaces import SpaceRouter
from echo_storage.spaces.checkout.limits import max_written_bytes
from echo_storage.spaces.checkout.overlay import NoOverlayError
from echo_storage.spaces.checkout.returning import collect
from echo_storage.spaces.checkout.stage import Stage
from echo_storage.spaces.sets.offering import bring_in
from echo_storage.text.clipping import size_of, well_formed
from echo_storage.units import MB

log = logging.getLogger("echo_storage")

_MAX_COMMAND_BYTES = 120_000  # Linux allows 128 KB for one argument.
# A file counts as older than the command only if its time is a clock's tick before the start. Waiting for that long,
# while the sandbox is set up, keeps a file that was written just before the call from passing for another's change.
_SETTLE_SECONDS = 0.021


@attrs.frozen
class Command:
    """`timeout` can only shorten the sandbox's own. Setting `cancelled`, from any thread, stops the command."""

    argv: Sequence[str]
    timeout: float | None = None
    env: Mapping[str, str] = attrs.Factory(dict)
    may_write: bool = True
    merge_output: bool = True
    cancelled: threading.Event = attrs.Factory(threading.Event)


def shell(script: str) -> list[str]:
    """Models write for bash, so it is used where there is one."""
    return ["/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh", "-c", script]


def working_folder(files: SpaceRouter) -> str:
    routes = files._routes
    if routes.default:
        return f"/{routes.default.name}"
    return f"/{routes.spaces[0].name}" if routes.spaces else "/tmp"


def run(sandbox: Sandbox, files: SpaceRouter, command: Command) -> Outcome:
    _check(command)
    try:
        return _run_on_overlays_or_copies(sandbox, files, command)
    except OutdatedError:
        return _run_on_overlays_or_copies(sandbox, files, command)


def _run_on_overlays_or_copies(sandbox: Sandbox, files: SpaceRouter, command: Command) -> Outcome:
    if sandbox._bubblewrap.has_overlays:
        try:
            return _run(sandbox, files, command, overlays=True)
        except (StartError, NoOverlayError) as error:  # Not every file system can be a layer.
            log.info("The sandbox cannot use overlays here, so it copies the files: %s", error)
    try:
        return _run(sandbox, files, command, overlays=False)
    except StartError as error:
        log.error("bubblewrap failed: %s", error)
        raise ConfigError(f"bubblewrap could not start, so nothing was run. The log says why. {HOW_TO_GET}") from None


def _check(command: Command) -> None:
    if any("\0" in word for word in command.argv):
        raise InvalidArgumentError("A command cannot hold a NUL character. Leave it out.")
    if sum(map(size_of, command.argv)) > _MAX_COMMAND_BYTES:
        raise LimitError(f"A command can have {_MAX_COMMAND_BYTES:,} bytes. Write it to a file, and run that.")
    if command.timeout is not None and not command.timeout > 0:
        raise InvalidArgumentError(f"timeout must be a number of seconds above zero, not {quoted(command.timeout)}.")
    if not is_environment(command.env):
        raise InvalidArgumentError("env must map the names of variables to text.")


def _run(sandbox: Sandbox, files: SpaceRouter, command: Command, *, overlays: bool) -> Outcome:
    caps = Caps(
        seconds=min(command.timeout or sandbox._timeout, sandbox._timeout),
        memory_bytes=int(sandbox._memory_mb * MB),
        written_bytes=max_written_bytes(files.layout.config),
    )
    with contextlib.ExitStack() as stack:
        mounts = Mounts(files.layout, stack, overlays=overlays)
        for space in files._routes.spaces:
            mounts.add(space, writable=space.writable and command.may_write)
        settled_at = mounts.changed_at + _SETTLE_SECONDS

        options = _options(sandbox, files, command, caps, mounts)
        argv = [well_formed(word) for word in command.argv]
        program = sandbox._bubblewrap.program
        try:
            with started(
                program, options, argv, merge_output=command.merge_output, meanwhile=mounts.confirm
            ) as process:
                time.sleep(max(settled_at - time.monotonic(), 0))
                ending = _watch(process, command, caps, mounts.stages)
        except OutdatedError:
            raise
        except OSError as error:
            log.error("A command could not be run: %s", error)
            raise BackendError(f"The sandbox failed, and no file was changed: {error.strerror or error}.") from None

        outcome = Outcome(process.stdout.decode(errors="replace"), process.stderr.decode(errors="replace"))
        if isinstance(ending, Cap):
            return attrs.evolve(outcome, cap=ending, error=LimitError(caps.explain(ending)))
        return _bring_back(files, mounts.stages, attrs.evolve(outcome, exit_code=ending))


def _options(sandbox: Sandbox, files: SpaceRouter, command: Command, caps: Caps, mounts: Mounts) -> list[str]:
    options = ["--share-net"] if sandbox._network else []
    options += ["--proc", "/proc", "--dev", "/dev"]
    for folder in SCRATCH_FOLDERS:
        options += ["--size", str(caps.memory_bytes + MB), "--tmpfs", folder]  # Room to pass the cap, and be seen to.
    options += system_options(files.layout, files._routes.spaces, sandbox._read_only, network=sandbox._network)
    options += mounts.options
    options += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", working_folder(files)]
    for name, value in {**environment(), **sandbox._env, **command.env}.items():
        options += ["--setenv", name, value]
    return options


def _watch(process: Process, command: Command, caps: Caps, stages: Sequence[Stage]) -> int | Cap:
    with Watch(process.pid, caps, stages) as watch:
        for stage in stages:
            stage.start()
        ending = process.run(lambda: Cap.CANCELLED if command.cancelled.is_set() else watch.passed())
        process.stop()
        if isinstance(ending, Cap):
            return ending
        if command.cancelled.is_set():
            return Cap.CANCELLED
        return watch.passed_at_the_end() or ending


def _bring_back(files: SpaceRouter, stages: Sequence[Stage], outcome: Outcome) -> Outcome:
    try:
        returning = collect(files.layout.config, stages)
        applied = bring_in(files, returning.offers)
    except StorageError as error:
        return attrs.evolve(outcome, error=error)
    landed = set(applied.written)
    merged = set(applied.merged)
    written = []
    for offer in returning.offers:
        path = offer.space.files.show(offer.key)
        if offer.new and path in landed:
            written.append(Written(path, offer.base, offer.new, merged=path in merged))
    return attrs.evolve(outcome, written=written, removed=applied.removed, skipped=returning.skipped)
