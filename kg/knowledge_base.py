"""The entry point of `kg`: build the graph, open views on it, and import or export what the team knows."""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from filelock import FileLock

from data.policy import Policy
from data.warehouse import Warehouse
from kg.build.cache import BuildCache
from kg.build.options import BuildOptions
from kg.build.probes import Probes
from kg.schema.records import ANONYMOUS_PROFILE, SearchProfile
from kg.semantic.conformance.features import list_team_features
from kg.semantic.conformance.run import Outcomes
from kg.semantic.spec import ModelSpec
from kg.store.conformance import Conformance
from kg.store.damage import StoreDamaged
from kg.store.glossary import Glossary
from kg.store.graph_format import GRAPH_FORMAT
from kg.store.graph_reader import GraphReader
from kg.store.hidden_history import HiddenColumnHistory, LostColumns
from kg.store.sources import Source, SourceStore
from kg.store.team_db import TeamStore
from kg.view import View

if TYPE_CHECKING:
    from kg.build.pipeline import BuildReport
    from kg.build.steps.descriptions import TableDescriber
    from kg.importers.run import Importer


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
        self._conformance = Conformance(graph.with_suffix(".checks.json"), identity, connect, options.calendar)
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
            conformance=self._conformance,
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
            import_remarks = self._make_importer(probes).import_settings()
            contents, report = build_graph(self._identity, self._sources, probes, cache, self._options, describe)
            report.remarks += import_remarks
            with self._replacing_graph() as draft_path:
                self._options.progress("Writing the graph")
                write_graph(draft_path, contents, cache)
            self._open_current_graph()
            report.remarks += self._conformance.recheck().list_differences()
        return report

    def check_conformance(self) -> Outcomes:
        """Test the SQL that the team's queries may use on the warehouse, and refuse or allow them accordingly."""
        try:
            graph = self._open_current_graph()
            entities = graph.reader.load_model_spec().entities if graph else []
        except StoreDamaged:  # Only the model's zones are then left for the first query that needs them.
            entities = []
        zones = [attribute.timezone.key for entity in entities for attribute in entity.attributes if attribute.timezone]
        return self._conformance.recheck(list_team_features(self._options.calendar(), zones))

    def list_lost_columns(self) -> list[LostColumns]:
        """Return the hidden columns that were gone at the last build."""
        graph = self._open_current_graph()
        return graph.lost_columns if graph else []

    def import_files(self, paths: Sequence[Path]) -> list[str]:
        """Import files and folders into team.db, all or none, and return the lines of a report."""
        probes = self._make_probes(BuildCache(None, GRAPH_FORMAT))
        lines = self._make_importer(probes).import_files(paths)
        if (budget := probes.reader.byte_budget) and budget.billed_bytes:
            lines.append(budget.describe_use("Checking the model"))
        return lines

    def list_sources(self) -> list[Source]:
        return self._sources.list_sources()

    def remove_source(self, name: str) -> list[str]:
        """Remove a source, or all those of a folder or a dbt project, and return the lines of a report."""
        return self._make_importer().remove(name)

    def add_to_model(self, spec: ModelSpec, author: str) -> None:
        """Save elements under "saved in Slack". They answer from the next build. Raises `SetupError` if invalid."""
        self._make_importer().add_to_model(spec, author)

    def export(self, without: Collection[Path]) -> Iterator[str]:
        """Yield the text of an export, from which the files in `without` will not be restored."""
        from kg.importers.exports.file_format import write_export

        return write_export(self.team_store, self.open_view(Policy()).graph.load_model_spec(), without)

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

    def _make_importer(self, probes: Probes | None = None) -> "Importer":
        from kg.importers.run import Importer

        return Importer(self.team_store, probes or self._make_probes(BuildCache(None, GRAPH_FORMAT)), self._options)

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
        return Probes(
            self._connect(), self._options.scan_seconds, cache, self._warehouse_identity, self._options.scan_bytes
        )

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
