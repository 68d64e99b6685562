"""The two stores behind one warehouse URL: its graph, and what the team gave."""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from data.errors import SetupError
from data.policy import Policy
from data.warehouse import Warehouse
from kg.build.cache import BuildCache
from kg.build.options import BuildOptions
from kg.build.probes import Probes
from kg.schema.records import NOBODY, SearchProfile
from kg.store.export_rows import taught_rows
from kg.store.glossary import Glossary
from kg.store.graph_format import GRAPH_FORMAT
from kg.store.graph_reader import GraphReader
from kg.store.sources import SourceStore
from kg.store.team_db import TeamStore
from kg.view import View

if TYPE_CHECKING:
    from kg.build.pipeline import BuildReport
    from kg.build.steps.descriptions import TableDescriber


class KnowledgeBase:
    def __init__(
        self, graph: Path, team: TeamStore, identity: str, connect: Callable[[], Warehouse], options: BuildOptions
    ) -> None:
        """`identity` names the warehouse, so that another one's graph is never taken for its own."""
        self.folder, self.team_store = graph.parent, team
        self.glossary, self._sources = Glossary(self.team_store), SourceStore(self.team_store)
        self._connect, self._options = connect, options
        self._identity = f"{identity} {options.embed.name}" if options.embed else identity
        self._path = graph
        self._building = FileLock(graph.with_suffix(".lock"))
        self._opening = threading.Lock()
        self._opened: tuple[tuple[int, int], GraphReader] | None = None

    def open_view(self, policy: Policy, asker: SearchProfile = NOBODY) -> View:
        """The newest graph as one asker sees it, built first if there is none."""
        warehouse = self._connect()
        while not (current := self._current()):
            with self._building:
                if not self._current():
                    for remark in self.build().remarks:
                        self._options.progress(remark)
        return View(current, warehouse, self.glossary, self._sources, policy, asker, self._options.embed)

    def build(self, describe: "TableDescriber | None" = None, full: bool = False) -> "BuildReport":
        """Write a new graph and swap it in. A failure leaves the old one."""
        from kg.build.graph_writer import write_graph
        from kg.build.pipeline import build_graph
        from kg.importers.source_reader import read_source

        options = self._options
        with self._building:
            memo = BuildCache(self._path, GRAPH_FORMAT, full)
            probes = self._probes(memo)
            read = [read_source(path, probes.dialect) for path in options.source_files]
            if faults := [fault for it in read for fault in it.faults]:
                raise SetupError("\n".join(["A file in ASKWELL_SOURCES must be mended first:", *faults]))
            self._sources.replace([it.source for it in read], from_settings=True)
            contents, report = build_graph(self._identity, self._sources, probes, memo, options, describe)
            report.remarks.extend(f"{it.source.path.name}: {remark}" for it in read for remark in it.remarks)
            draft = self._path.with_suffix(".draft")
            for leftover in self.folder.glob(f"{draft.name}*"):
                leftover.unlink()
            options.progress("Writing the graph")
            try:
                write_graph(draft, contents, memo)
                draft.replace(self._path)
            finally:
                draft.unlink(missing_ok=True)  # On a full disk, it holds the room that questions need.
        return report

    def import_files(self, paths: Sequence[Path]) -> list[str]:
        from kg.importers.run import import_files

        return import_files(
            paths, self.team_store, self._probes(BuildCache(None, GRAPH_FORMAT)), self._options.calendar()
        )

    def export(self, without: Collection[Path]) -> Iterator[str]:
        from kg.importers.exports import write_export
        from kg.importers.model_yaml import write_model

        return write_export(
            write_model(self.open_view(Policy()).graph.load_model_spec()), taught_rows(self.team_store, without)
        )

    def last_build_time(self) -> datetime | None:
        """None if there is no graph that can be used."""
        return datetime.fromtimestamp(self._path.stat().st_mtime, UTC) if self._current() else None

    def _probes(self, memo: BuildCache) -> Probes:
        return Probes(self._connect(), self._options.scan_seconds, memo)

    def _current(self) -> GraphReader | None:
        with self._opening:
            if not self._path.exists():
                return None
            stat = self._path.stat()
            version = (stat.st_ino, stat.st_mtime_ns)
            if not self._opened or self._opened[0] != version:
                opened = GraphReader(self._path)
                self._opened = (version, opened) if opened.is_for(self._identity) else None
            return self._opened[1] if self._opened else None
