"""The entry point of `kg`: build the graph, open views on it, and import or export what the team knows."""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from filelock import FileLock

from data.errors import SetupError
from data.policy import Policy
from data.warehouse import Warehouse
from kg.build.cache import BuildCache
from kg.build.options import BuildOptions
from kg.build.probes import Probes
from kg.schema.records import ANONYMOUS_PROFILE, SearchProfile
from kg.store.export_rows import iter_export_rows
from kg.store.glossary import Glossary
from kg.store.graph_format import GRAPH_FORMAT
from kg.store.graph_reader import GraphReader
from kg.store.hidden_history import HiddenColumnHistory, LostColumns
from kg.store.sources import SourceStore
from kg.store.team_db import TeamStore
from kg.view import View

if TYPE_CHECKING:
    from kg.build.pipeline import BuildReport
    from kg.build.steps.descriptions import TableDescriber
    from kg.importers.source_reader import ParsedFile


class _OpenGraph(NamedTuple):
    file_version: tuple[int, int]
    """The inode and the modification time, which change when a build swaps in a new file."""
    reader: GraphReader
    lost_columns: list[LostColumns]


class KnowledgeBase:
    """The two stores behind one warehouse URL: its graph.db, and the team's team.db.

    The build pipeline and the importers are slow to import, so the methods that need them import them.
    """

    def __init__(
        self,
        graph: Path,
        team: TeamStore,
        identity: str,
        connect: Callable[[], Warehouse],
        options: BuildOptions,
        hiding_patterns: Collection[str] = (),
    ) -> None:
        """`identity` names the warehouse, so that a graph built from another warehouse is never used."""
        self.folder = graph.parent
        self.team_store = team
        self.glossary = Glossary(team)
        self._sources = SourceStore(team)
        self._hidden_history = HiddenColumnHistory(team, graph.stem, hiding_patterns)
        self._connect = connect
        self._options = options
        self._identity = f"{identity} {options.embed.name}" if options.embed else identity
        self._warehouse_identity = identity
        self._graph_path = graph
        self._build_lock = FileLock(graph.with_suffix(".lock"))
        self._open_lock = threading.Lock()
        self._open_graph: _OpenGraph | None = None

    def open_view(self, policy: Policy, asker: SearchProfile = ANONYMOUS_PROFILE) -> View:
        """Return the newest graph as one asker sees it. If there is no usable graph, build one first."""
        warehouse = self._connect()
        while not (graph := self._open_current_graph()):
            self._build_if_missing()
        return View(
            graph=graph.reader,
            lost_columns=graph.lost_columns,
            warehouse=warehouse,
            glossary=self.glossary,
            sources=self._sources,
            policy=policy,
            search_profile=asker,
            embed=self._options.embed,
        )

    def build(self, describe: "TableDescriber | None" = None, full: bool = False) -> "BuildReport":
        """Write a new graph and swap it in. If the build fails, the old graph stays in place."""
        from kg.build.graph_writer import write_graph
        from kg.build.pipeline import build_graph

        with self._build_lock:
            self._open_current_graph()  # A pattern that is newer than this graph is recorded before the graph goes.
            cache = BuildCache(self._graph_path, GRAPH_FORMAT, full)
            probes = self._make_probes(cache)
            files = self._reimport_configured_files(probes.warehouse)
            contents, report = build_graph(self._identity, self._sources, probes, cache, self._options, describe)
            for file in files:
                report.remarks.extend(f"{file.name}: {remark}" for remark in file.remarks)
            with self._replacing_graph() as draft_path:
                self._options.progress("Writing the graph")
                write_graph(draft_path, contents, cache)
            self._open_current_graph()
        return report

    def list_lost_columns(self) -> list[LostColumns]:
        """Return the hidden columns that were gone at the last build."""
        graph = self._open_current_graph()
        return graph.lost_columns if graph else []

    def import_files(self, paths: Sequence[Path]) -> list[str]:
        """Import files into team.db, all or none, and return the lines of a report."""
        from kg.importers.run import import_files

        probes = self._make_probes(BuildCache(None, GRAPH_FORMAT))
        return import_files(paths, self.team_store, probes, self._options.calendar(), self._options.max_file_bytes)

    def export(self, without: Collection[Path]) -> Iterator[str]:
        """Yield the text of an export, leaving out the rows that were imported from the files in `without`."""
        from kg.importers.exports import write_export
        from kg.importers.model_yaml import write_model

        spec = self.open_view(Policy()).graph.load_model_spec()
        return write_export(write_model(spec), iter_export_rows(self.team_store, without))

    def last_build_time(self) -> datetime | None:
        """Return when the graph was built, or None if there is no usable graph."""
        if not self._open_current_graph():
            return None
        return datetime.fromtimestamp(self._graph_path.stat().st_mtime, UTC)

    def list_build_gaps(self) -> list[str]:
        """Return the last build's remarks on what it had to skip."""
        graph = self._open_current_graph()
        return graph.reader.list_gaps() if graph else []

    def _build_if_missing(self) -> None:
        with self._build_lock:
            if self._open_current_graph():
                return  # Another thread or process built it while this one waited for the lock.
            for remark in self.build().remarks:
                self._options.progress(remark)

    def _reimport_configured_files(self, warehouse: Warehouse) -> "list[ParsedFile]":
        """Read the files in ASKWELL_SOURCES, and store them in place of their earlier contents."""
        from kg.importers.context import ImportContext
        from kg.importers.source_reader import read_source

        context = ImportContext.load(warehouse, self._sources, self._options.max_file_bytes)
        files = [read_source(path, context) for path in self._options.source_files]
        if errors := [error for file in files for error in file.errors]:
            raise SetupError("\n".join(["A file in ASKWELL_SOURCES has errors. Fix these and build again:", *errors]))
        self._sources.replace([file.source for file in files], from_settings=True)
        return files

    @contextmanager
    def _replacing_graph(self) -> Iterator[Path]:
        """Yield a path to write a new graph to, and swap that file in if the block succeeds."""
        draft_path = self._graph_path.with_suffix(".draft")
        for leftover in self.folder.glob(f"{draft_path.name}*"):
            leftover.unlink()
        try:
            yield draft_path
            draft_path.replace(self._graph_path)
        finally:
            draft_path.unlink(missing_ok=True)  # On a full disk, the draft takes up space that questions need.

    def _make_probes(self, cache: BuildCache) -> Probes:
        return Probes(self._connect(), self._options.scan_seconds, cache, self._warehouse_identity)

    def _open_current_graph(self) -> _OpenGraph | None:
        """Return the graph on disk, or None if it is missing or unusable. Opening it records its hidden columns."""
        with self._open_lock:
            if not self._graph_path.exists():
                return None
            stat = self._graph_path.stat()
            file_version = (stat.st_ino, stat.st_mtime_ns)
            if not self._open_graph or self._open_graph.file_version != file_version:
                reader = GraphReader(self._graph_path)
                self._open_graph = None
                if reader.is_usable(self._identity):
                    self._open_graph = _OpenGraph(file_version, reader, self._hidden_history.update(reader))
            return self._open_graph
