"""The folder that holds both stores of one warehouse."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import FileLock

from data.policy import Policy
from data.warehouse import Warehouse
from kg import graph
from kg.build import Progress, Report, derive
from kg.graph import Graph
from kg.importers import read_source
from kg.team.glossary import Glossary
from kg.team.sources import Sources
from kg.team.store import TeamStore
from kg.view import View


class Home:
    def __init__(
        self,
        folder: Path,
        identity: str,
        connect: Callable[[], Warehouse],
        source_files: Sequence[Path] = (),
        progress: Progress = lambda _: None,
    ) -> None:
        """`identity` names the warehouse, so that another one's graph is never taken for its own."""
        self.folder, self.team = folder, TeamStore(folder / "team.db")
        self.glossary, self._sources = Glossary(self.team), Sources(self.team)
        self._identity, self._connect = identity, connect
        self._source_files, self._progress = source_files, progress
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
                        self._progress(remark)
        return View(current, warehouse, self.glossary, self._sources, policy, login)

    def build(self) -> Report:
        """Write a new graph and swap it in. A failure leaves the old one."""
        with self._building:
            warehouse = self._connect()
            self._sources.replace([read_source(path)[0] for path in self._source_files], from_settings=True)
            contents, report = derive(self._identity, warehouse, self._sources, self._progress)
            draft = self.folder / "graph.draft"
            for leftover in self.folder.glob("graph.draft*"):
                leftover.unlink()
            graph.write(draft, contents)
            draft.replace(self._path)
        return report

    def import_files(self, paths: Sequence[Path]) -> list[str]:
        """Store the files' rows, all or none, and say what each gave."""
        read = [read_source(path) for path in paths]
        self._sources.replace([source for source, _ in read])
        taught = {entry.key for entry in self.glossary.entries() if not entry.imported}
        outranked = [entry for entry in self.glossary.entries() if entry.imported and entry.key in taught]
        lines = []
        for source, remarks in read:
            name = source.path.name
            remarks += [f"“{it.term}” stays as it was set with define" for it in outranked if it.author == name]
            lines += [f"{name}: {line}" for line in [f"{source.kind}: {len(source.rows):,}", *remarks]]
        return lines

    def has_graph(self) -> bool:
        return self._current() is not None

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
