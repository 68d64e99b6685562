"""Change the sources in team.db, all or nothing, after checking the model that results against the warehouse."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from data.errors import QueryError, SetupError
from data.policy import Policy
from kg.build.options import BuildOptions
from kg.build.probes import Probes
from kg.build.validate_model import validate_model
from kg.importers import report
from kg.importers.context import ImportContext
from kg.importers.folders import Batch
from kg.importers.plan import ImportPlan, is_named_by_hand
from kg.importers.source_reader import ParsedFile
from kg.schema.tables import Catalog
from kg.semantic.merge import select_new_elements
from kg.semantic.parts import iter_elements
from kg.semantic.problems import ModelProblem
from kg.semantic.spec import ModelSpec
from kg.store.export_rows import read_chat_rows, restore_chat_rows
from kg.store.glossary import Glossary
from kg.store.sources import EXPORT_EDITS, MODEL, SAVED_IN_SLACK, Source, SourceStore, merge_sources
from kg.store.team_db import TeamStore
from kg.text.normalize import find_frozen_period


class Importer:
    """Imports, adds and removes sources. Each public method returns the lines of a report, or raises `SetupError`."""

    def __init__(self, store: TeamStore, probes: Probes, options: BuildOptions) -> None:
        self._store = store
        self._sources = SourceStore(store)
        self._probes = probes
        self._options = options
        self._configured = {path.resolve() for path in options.source_files}
        self._lock = FileLock(store.path.with_name("import.lock"))

    def import_files(self, paths: Sequence[Path]) -> list[str]:
        """Store the contents of files and folders."""
        with self._lock:
            plan = ImportPlan(self._store, self._configured)
            batch = self._read(paths, plan, Batch(), from_settings=False)
            _require_contents(batch, plan)
            if any(file.source.model or file.export for file in batch.files):  # It may build on the settings' files.
                self._read(self._list_unread_settings(plan), plan, batch, from_settings=True)
            plan.add_batch(batch)
            problems = self._validate(plan)
            if errors := list(dict.fromkeys(self._iter_blocking_errors(plan, problems))):
                raise SetupError("\n".join(["Nothing was imported. Fix these and import again:", *errors]))
            changes = [*report.describe_removals(plan), *report.iter_overlay_remarks(plan)]
            lines = self._store_plan(plan)
        named = {file.source.path for file in batch.files if not file.source.from_settings}
        files = [file for file in plan.files if file.source.path in named]
        glossary = Glossary(self._store)
        for file in files:
            lines += report.describe_file(file, plan, problems, glossary)
        listed = {place for file in files if not file.is_hand_written for place in report.list_locations(file.source)}
        withdrawn = [f"Withdrawn: {problem}" for problem in problems if problem.source_location not in listed]
        return [*lines, *report.describe_unrecognized(batch), *changes, *withdrawn]

    def import_settings(self) -> list[str]:
        """Mirror the files and folders in ASKWELL_SOURCES. The build that follows checks their model."""
        with self._lock:
            plan = ImportPlan(self._store, self._configured)
            batch = self._read(self._options.source_files, plan, Batch(), from_settings=True)
            if errors := [error for file in batch.files for error in file.errors]:
                heading = "A file in ASKWELL_SOURCES has errors. Fix these and build again:"
                raise SetupError("\n".join([heading, *errors]))
            plan.add_batch(batch, is_all_settings=True)
            changes = [*report.describe_removals(plan), *report.iter_overlay_remarks(plan)]
            lines = self._store_plan(plan, is_quiet=True)
        lines += [f"{file.source.name}: {remark}" for file in plan.files for remark in file.remarks]
        for source in (file.source for file in plan.files if not file.source.time):
            texts = [row["text"] for row in source.rows.get("instructions", [])]
            lines += [f"{source.name}: {remark}" for remark in report.describe_instructions(texts)]
        return [*lines, *report.describe_unrecognized(batch), *changes]

    def remove(self, name: str) -> list[str]:
        """Remove the source with this name or path, or all that this folder supplied."""
        with self._lock:
            plan = ImportPlan(self._store, self._configured)
            plan.removed = _find_sources(name, list(plan.before.values()))
            for source in plan.removed:
                if source.path in self._configured or (source.folder and Path(source.folder) in self._configured):
                    raise SetupError(
                        f"{source.name} was not removed, because each build reads it again. "
                        "Take it out of ASKWELL_SOURCES, or out of its folder, and run `askwell build`."
                    )
            plan.add_batch(Batch())
            lines = [*report.describe_removals(plan), *report.iter_overlay_remarks(plan)]
            self._store_plan(plan)
        return lines

    def add_to_model(self, spec: ModelSpec, author: str) -> None:
        """Add whole elements to those that were saved in Slack."""
        added = spec.model_copy(deep=True)
        location = f"{SAVED_IN_SLACK} by {author}"
        for _, element in iter_elements(added):
            element.source_location = location
            element.inferred = False
        with self._lock:
            sources = self._sources.list_sources()
            current = merge_sources(sources).spec
            known = {(problem.subject, problem.message) for problem in self._validate_spec(current)}
            problems = [
                problem
                for problem in self._validate_spec(current + added)
                if (problem.subject, problem.message) not in known
            ]
            if problems:
                lines = [f"{problem.subject}: {problem.message}" for problem in problems]
                raise SetupError("\n".join(["Nothing was saved.", *lines]))
            if (new := select_new_elements(added, current)) != ModelSpec():
                blank = Source(None, {}, name=SAVED_IN_SLACK, kind=SAVED_IN_SLACK)
                saved = next((source for source in sources if source.kind == SAVED_IN_SLACK), blank)
                self._sources.replace([replace(saved, model=(saved.model or ModelSpec()) + new, time="")])

    def _read(self, paths: Sequence[Path], plan: ImportPlan, batch: Batch, from_settings: bool) -> Batch:
        context = ImportContext.load(self._probes.warehouse, self._sources, self._options.max_file_bytes)
        batch.read(paths, context, {source.path for source in plan.before.values()}, from_settings)
        return batch

    def _list_unread_settings(self, plan: ImportPlan) -> list[Path]:
        """Return the files and folders in ASKWELL_SOURCES that no build has read yet."""
        read = {place for source in plan.before.values() for place in (str(source.path), source.folder)}
        return [path for path in self._options.source_files if path.exists() and str(path.resolve()) not in read]

    def _validate(self, plan: ImportPlan) -> list[ModelProblem]:
        """Validate the whole model as it would be, because one file may depend on another."""
        restored = [source for _, sources in plan.restored for source in sources]
        if not any(source.model for source in [*(file.source for file in plan.files), *restored, *plan.removed]):
            return []
        merged = merge_sources(plan.after)
        return [*merged.problems, *self._validate_spec(merged.spec)]

    def _validate_spec(self, spec: ModelSpec) -> list[ModelProblem]:
        catalog = Catalog(self._probes.warehouse.list_tables(), self._probes.warehouse.default_schema)
        return validate_model(spec, catalog, self._probes, self._options.calendar())[1]

    def _iter_blocking_errors(self, plan: ImportPlan, problems: list[ModelProblem]) -> Iterator[str]:
        """Yield the errors in the team's own files if any of them changed, and each new clash between two files."""
        files = [file for file in plan.files if file.source.stored_name or not file.source.from_settings]
        hand_written = [file for file in files if file.is_hand_written]
        yield from (error for file in plan.files for error in file.errors)
        for file in hand_written:
            if not file.source.time:
                yield from self._check_verified_queries(file)
        has_changed = any(not file.source.time for file in hand_written) or any(s.kind == MODEL for s in plan.removed)
        strict = {place for file in hand_written if has_changed for place in report.list_locations(file.source)}
        changed = [file.source for file in files if not file.source.time]
        changed += [source for _, sources in plan.restored for source in sources]
        new = {place for source in changed for place in report.list_locations(source)}
        for problem in problems:
            is_clash = problem.rival not in ("", problem.source_location)
            if is_clash and (problem.source_location in new or problem.rival in new):
                yield str(problem)
                if not {problem.source_location, problem.rival} <= new:
                    yield "If one file has taken the other's place, remove the old one with `askwell sources --remove`."
            elif problem.source_location in strict:
                yield str(problem)

    def _check_verified_queries(self, file: ParsedFile) -> Iterator[str]:
        warehouse = self._probes.warehouse
        for query in file.verified_queries:
            try:
                warehouse.validate(query.sql, Policy())
                if period := find_frozen_period(query.question, warehouse.parse(query.sql)):
                    yield f"{query.source_location}: the SQL has fixed dates for “{period}”. Use CURRENT_DATE."
            except QueryError as error:
                yield f"{query.source_location}: {error}"

    def _store_plan(self, plan: ImportPlan, is_quiet: bool = False) -> list[str]:
        """Write a plan in one transaction, and report on its exports. `is_quiet` skips those that change nothing."""
        lines = []
        has_new_edits = any(
            source.kind == EXPORT_EDITS
            for source in [*plan.removed, *(file.source for file in plan.files if not file.source.time)]
        )
        with self._store.db.atomic():
            for file, sources in plan.restored:
                chat_before = read_chat_rows(self._store)
                self._sources.restore(sources)
                count = sum(bool(source.model) + sum(map(len, source.rows.values())) for source in sources)
                try:
                    chat_rows = file.export.chat_rows if file.export else {}
                    count += restore_chat_rows(self._store, chat_rows, revives=is_named_by_hand(file))
                except ValueError as error:
                    raise SetupError(f"{file.source.path}: {error}") from error
                if count or has_new_edits or not is_quiet:
                    restored = report.describe_restored(sources, chat_before, read_chat_rows(self._store))
                    remarks = [f"new rows restored: {count:,}", *restored, *file.remarks]
                    lines += [f"{file.source.name}: {remark}" for remark in remarks]
            written = [*(file.source for file in plan.files), *plan.rewritten]
            self._sources.replace(written, removed=[source.name for source in plan.removed])
        return lines


def _require_contents(batch: Batch, plan: ImportPlan) -> None:
    """Refuse a folder that holds nothing to import and never did, which is probably the wrong one."""
    sources = [*plan.before.values(), *(file.source for file in batch.files)]
    for folder in batch.unrecognized:
        paths = (source.path for source in sources if source.path and source.folder)
        if str(folder) not in {source.folder for source in sources} and not any(folder in p.parents for p in paths):
            lines = [f"{folder} has no file that askwell can import. Check the path."]
            raise SetupError("\n".join([*lines, *report.describe_unrecognized(batch)]))


def _find_sources(name: str, sources: list[Source]) -> list[Source]:
    path = Path(name).expanduser().resolve()
    for found in (
        [source for source in sources if source.name == name],
        [source for source in sources if path == source.path or str(path) == source.folder],
        [source for source in sources if source.project and source.project == name],
    ):
        if found:
            return found
    raise SetupError(f"There is no source “{name}”. `askwell sources` lists their names.")
