"""The folder that holds both stores of one warehouse."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from data.errors import SetupError
from data.policy import Policy
from data.warehouse import Warehouse
from kg.graph.reader import Graph
from kg.indexes.probes import Probes
from kg.semantic.periods import Calendar
from kg.team.glossary import Glossary
from kg.team.sources import Sources
from kg.team.store import TeamStore
from kg.view import View

if TYPE_CHECKING:
    from kg.build import Report


@dataclass(frozen=True)
class BuildOptions:
    source_files: Sequence[Path]
    scan_seconds: float
    value_budget: int
    calendar: Callable[[], Calendar]
    progress: Callable[[str], None]


class Home:
    def __init__(self, folder: Path, identity: str, connect: Callable[[], Warehouse], options: BuildOptions) -> None:
        """`identity` names the warehouse, so that another one's graph is never taken for its own."""
        self.folder, self.team = folder, TeamStore(folder / "team.db")
        self.glossary, self._sources = Glossary(self.team), Sources(self.team)
        self._identity, self._connect, self._options = identity, connect, options
        self._path = folder / "graph.db"
        self._building = FileLock(folder / "build.lock")
        self._opening = threading.Lock()
        self._opened: tuple[tuple[int, int], Graph] | None = None

    def view(self, policy: Policy, login: str = "") -> View:
        """The newest graph as one asker sees it, built first if there is none."""
        warehouse = self._connect()
        while not (current := self._current()):
            with self._building:
                if not self._current():
                    for remark in self.build().remarks:
                        self._options.progress(remark)
        return View(current, warehouse, self.glossary, self._sources, policy, login)

    def build(self) -> "Report":
        """Write a new graph and swap it in. A failure leaves the old one."""
        from kg.build import derive
        from kg.graph.writer import write
        from kg.importers import read_source

        options = self._options
        with self._building:
            probes = self._probes()
            read = [read_source(path, probes.dialect) for path in options.source_files]
            if faults := [fault for it in read for fault in it.faults]:
                raise SetupError("\n".join(["A file in ASKWELL_SOURCES must be mended first:", *faults]))
            self._sources.replace([it.source for it in read], from_settings=True)
            contents, report = derive(
                self._identity, self._sources, probes, options.value_budget, options.calendar(), options.progress
            )
            report.remarks.extend(f"{it.source.path.name}: {remark}" for it in read for remark in it.remarks)
            draft = self.folder / "graph.draft"
            for leftover in self.folder.glob("graph.draft*"):
                leftover.unlink()
            write(draft, contents)
            draft.replace(self._path)
        return report

    def import_files(self, paths: Sequence[Path]) -> list[str]:
        from kg.importing import import_files

        return import_files(paths, self._sources, self.glossary, self._probes(), self._options.calendar())

    def has_graph(self) -> bool:
        return self._current() is not None

    def _probes(self) -> Probes:
        return Probes(self._connect(), self._options.scan_seconds)

    def _current(self) -> Graph | None:
        with self._opening:
            if not self._path.exists():
                return None
            stat = self._path.stat()
            version = (stat.st_ino, stat.st_mtime_ns)
            if not self._opened or self._opened[0] != version:
                opened = Graph(self._path)
                self._opened = (version, opened) if opened.is_for(self._identity) else None
            return self._opened[1] if self._opened else None
