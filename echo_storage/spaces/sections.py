"""One listing of the spaces' folder, handed out part by part to all the jobs that sweep it."""

import itertools
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from echo_storage.errors import StorageError
from echo_storage.retention import SweepReport, SweepReports, combine
from echo_storage.spaces import folders
from echo_storage.volume import Entry, Volume
from echo_storage.volume.base import OnError

log = logging.getLogger("echo_storage")

LOGS = "/logs"  # Stands for all the set folders of one owner in a group of sets. No folder can have this name.
SECTION_DEPTH = 3


class Section(NamedTuple):
    """One folder of one owner, such as their history in one space."""

    group: str
    owner: str
    name: str

    @property
    def address(self) -> str:
        return f"{self.group}/{self.owner}"

    @property
    def folder(self) -> str:
        return self.address if self.name == LOGS else f"{self.address}/{self.name}"

    @property
    def is_ours(self) -> bool:
        groups = folders.SETS_GROUP if self.name == LOGS else folders.GROUP
        return bool(groups.fullmatch(self.group) and folders.OWNER.fullmatch(self.owner))


class SectionJob(ABC):
    """One kind of clean-up. No two jobs want the same section."""

    @abstractmethod
    def wants(self, section: Section) -> bool: ...

    @abstractmethod
    def take(self, volume: Volume, section: Section, entries: Iterator[Entry]) -> None:
        """Deal with all that is below a section's folder."""

    def conclude(self) -> None:  # noqa: B027
        """Do what had to wait until all was listed. It is left out if the listing was cut short."""

    @abstractmethod
    def report(self) -> SweepReport: ...


def sections(
    volume: Volume, wants: Callable[[Section], bool], on_error: OnError
) -> Iterator[tuple[Section, Iterator[Entry]]]:
    """Each wanted section, with its entries, which can be read until the next section is asked for."""

    def enter(folder: str) -> bool:
        group, *below = folder.split("/")
        if not below:
            return bool(folders.GROUP.fullmatch(group) or folders.SETS_GROUP.fullmatch(group))
        if section := _section_of(folder + "/"):
            return wants(section)
        return folders.OWNER.fullmatch(below[0]) is not None

    entries = volume.scan(enter=enter, on_error=on_error)
    for section, inside in itertools.groupby(entries, key=lambda entry: _section_of(entry.key)):
        if section and wants(section) and section.is_ours:
            yield section, inside


def sweep_sections(
    volumes: Sequence[Volume], jobs: Mapping[str, SectionJob], should_stop: Callable[[], bool]
) -> SweepReports:
    """List each volume once. The jobs conclude in their order, and one's failure does not stop the others."""
    problems: dict[str, list[str]] = {name: [] for name in jobs}

    def names_for(section: Section | None) -> list[str]:
        return [name for name, job in jobs.items() if section is None or job.wants(section)]

    def note(folder: str, error: StorageError) -> None:
        for name in names_for(_section_of(folder + "/")):
            problems[name].append(str(error))

    def attempt(name: str, step: Callable[..., None], *arguments: object) -> None:
        try:
            step(*arguments)
        except Exception as error:
            log.debug("Sweeping %s failed", name, exc_info=True)
            problems[name].append(f"{name}: {error}")

    def list_all() -> bool:
        for volume in volumes:
            for section, entries in sections(volume, lambda section: bool(names_for(section)), note):
                if should_stop():
                    return False
                [name] = names_for(section)
                attempt(name, jobs[name].take, volume, section, _watched(entries, listing_failures))
                if listing_failures:
                    return False
        return True

    listing_failures: list[StorageError] = []
    try:
        is_whole = list_all()
    except StorageError as error:
        listing_failures.append(error)
        is_whole = False
    reports = SweepReports()
    for name, job in jobs.items():
        if is_whole:
            attempt(name, job.conclude)
        problems[name] += [f"{name}: {error}" for error in listing_failures]
        reports[name] = combine([job.report(), SweepReport(problems=tuple(dict.fromkeys(problems[name])))])
    return reports


def _watched(entries: Iterator[Entry], failures: list[StorageError]) -> Iterator[Entry]:
    """A listing that fails while one job reads it has ended for all of them."""
    try:
        yield from entries
    except StorageError as error:
        failures.append(error)
        raise


def _section_of(key: str) -> Section | None:
    parts = key.split("/", SECTION_DEPTH)
    if len(parts) <= SECTION_DEPTH:
        return None
    group, owner, name, _ = parts
    return Section(group, owner, LOGS if group.startswith("sets-") else name)
