"""The folder that holds both stores of one warehouse."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from data.errors import SetupError
from data.policy import Policy
from data.warehouse import Warehouse
from kg.asker import NOBODY, Asker
from kg.graph import FORMAT
from kg.graph.memo import Memo
from kg.graph.reader import Graph
from kg.indexes.probes import Probes
from kg.options import BuildOptions
from kg.team.glossary import Glossary
from kg.team.sources import Sources
from kg.team.store import TeamStore
from kg.view import View

if TYPE_CHECKING:
    from kg.build import Report
    from kg.indexes.descriptions import Describer


class Home:
    def __init__(self, folder: Path, identity: str, connect: Callable[[], Warehouse], options: BuildOptions) -> None:
        """`identity` names the warehouse, so that another one's graph is never taken for its own."""
        self.folder, self.team = folder, TeamStore(folder / "team.db")
        self.glossary, self._sources = Glossary(self.team), Sources(self.team)
        self._connect, self._options = connect, options
        self._identity = f"{identity} {options.embed.name}" if options.embed else identity
        self._path = folder / "graph.db"
        self._building = FileLock(folder / "build.lock")
        self._opening = threading.Lock()
        self._opened: tuple[tuple[int, int], Graph] | None = None

    def view(self, policy: Policy, asker: Asker = NOBODY) -> View:
        """The newest graph as one asker sees it, built first if there is none."""
        warehouse = self._connect()
        while not (current := self._current()):
            with self._building:
                if not self._current():
                    for remark in self.build().remarks:
                        self._options.progress(remark)
        return View(current, warehouse, self.glossary, self._sources, policy, asker, self._options.embed)

    def build(self, describe: "Describer | None" = None, full: bool = False) -> "Report":
        """Write a new graph and swap it in. A failure leaves the old one."""
        from kg.build import derive
        from kg.graph.writer import write
        from kg.importers import read_source

        options = self._options
        with self._building:
            memo = Memo(self._path, FORMAT, full)
            probes = self._probes(memo)
            read = [read_source(path, probes.dialect) for path in options.source_files]
            if faults := [fault for it in read for fault in it.faults]:
                raise SetupError("\n".join(["A file in ASKWELL_SOURCES must be mended first:", *faults]))
            self._sources.replace([it.source for it in read], from_settings=True)
            contents, report = derive(self._identity, self._sources, probes, memo, options, describe)
            report.remarks.extend(f"{it.source.path.name}: {remark}" for it in read for remark in it.remarks)
            draft = self.folder / "graph.draft"
            for leftover in self.folder.glob("graph.draft*"):
                leftover.unlink()
            options.progress("Writing the graph")
            write(draft, contents, memo)
            draft.replace(self._path)
        return report

    def import_files(self, paths: Sequence[Path]) -> list[str]:
        from kg.importing import import_files

        return import_files(
            paths, self._sources, self.glossary, self._probes(Memo(None, FORMAT)), self._options.calendar()
        )

    def has_graph(self) -> bool:
        return self._current() is not None

    def _probes(self, memo: Memo) -> Probes:
        return Probes(self._connect(), self._options.scan_seconds, memo)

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
