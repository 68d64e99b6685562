"""Import files into team.db, after checking any semantic model among them against the warehouse."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from data.errors import QueryError, SetupError
from data.policy import Policy
from data.warehouse import Warehouse
from kg.build.probes import Probes
from kg.build.validate_model import ModelProblem, validate_model
from kg.importers.context import ImportContext
from kg.importers.source_reader import ParsedFile, read_source
from kg.schema.tables import Catalog
from kg.store.export_rows import restore_rows
from kg.store.glossary import Definition, Glossary
from kg.store.sources import SourceStore
from kg.store.team_db import TeamStore
from kg.text.normalize import find_frozen_period
from kg.text.periods import Calendar


def import_files(
    paths: Sequence[Path], store: TeamStore, probes: Probes, calendar: Calendar, max_file_bytes: float
) -> list[str]:
    """Store the contents of all the files or of none, and return the lines of a report."""
    sources = SourceStore(store)
    context = ImportContext.load(probes.warehouse, sources, max_file_bytes)
    files = [read_source(path, context) for path in paths]
    problems = _validate_combined_model(files, sources, probes, calendar)
    if errors := _collect_blocking_errors(files, problems, probes.warehouse):
        raise SetupError("\n".join(["Nothing was imported. Fix these and import again:", *errors]))

    with store.db.atomic():
        sources.replace([file.source for file in files if file.source.rows or file.source.model])
        report = [_restore_export(file, store) for file in files if file.export_rows is not None]

    overridden = _find_overridden_definitions(Glossary(store))
    for file in files:
        if file.export_rows is None or file.is_hand_written:
            report += _describe_import(file, problems, overridden)
        else:
            report += [f"{file.name}: {remark}" for remark in file.remarks]
    # The new files may break elements that were imported earlier from other files.
    new_locations = {location for file in files for location in file.element_locations}
    report += [f"Withdrawn: {problem}" for problem in problems if problem.source_location not in new_locations]
    return report


def _validate_combined_model(
    files: list[ParsedFile], sources: SourceStore, probes: Probes, calendar: Calendar
) -> list[ModelProblem]:
    """Validate the files' models together with the stored one, because one file may depend on another."""
    new_specs = [file.source.model for file in files if file.source.model]
    if not new_specs:
        return []
    stored_spec = sources.load_model_spec(without=[file.source.path for file in files])
    catalog = Catalog(probes.warehouse.list_tables(), probes.warehouse.default_schema)
    _, problems = validate_model(sum(new_specs, stored_spec), catalog, probes, calendar)
    return problems


def _collect_blocking_errors(files: list[ParsedFile], problems: list[ModelProblem], warehouse: Warehouse) -> list[str]:
    """Return the distinct errors in hand-written files, any of which stops the import."""
    hand_written = [file for file in files if file.is_hand_written]
    errors: list[str] = []
    for file in hand_written:
        errors += file.errors
        errors += _check_verified_queries(file, warehouse)
    for file in hand_written:
        errors += [str(problem) for problem in problems if problem.source_location in file.element_locations]
    return list(dict.fromkeys(errors))


def _check_verified_queries(file: ParsedFile, warehouse: Warehouse) -> Iterator[str]:
    for query in file.verified_queries:
        try:
            warehouse.validate(query.sql, Policy())
            if period := find_frozen_period(query.question, warehouse.parse(query.sql)):
                yield f"{query.source_location}: the SQL has fixed dates for “{period}”. Use CURRENT_DATE."
        except QueryError as error:
            yield f"{query.source_location}: {error}"


def _restore_export(file: ParsedFile, store: TeamStore) -> str:
    """Restore the rows of an export, and return its line of the report."""
    try:
        restored_count = restore_rows(store, file.export_rows or [])
    except ValueError as error:
        raise SetupError(f"{file.source.path}: {error}") from error
    return f"{file.name}: new rows restored: {restored_count:,}"


def _find_overridden_definitions(glossary: Glossary) -> list[Definition]:
    """Return the imported definitions of terms that a person has also defined, which takes priority."""
    entries = glossary.list_entries()
    defined_by_people = {entry.key for entry in entries if not entry.imported}
    return [entry for entry in entries if entry.imported and entry.key in defined_by_people]


def _describe_import(file: ParsedFile, problems: list[ModelProblem], overridden: list[Definition]) -> list[str]:
    remarks = [_describe_counts(file), *file.remarks]
    for problem in problems:
        if problem.source_location in file.element_locations:
            remarks.append(f"not carried over: {problem.subject}: {problem.message}")
    for entry in overridden:
        if entry.author == file.name:
            remarks.append(f"“{entry.term}” stays as it was set with define")
    return [f"{file.name}: {remark}" for remark in remarks]


def _describe_counts(file: ParsedFile) -> str:
    """Summarize a file as, for example, "metrics: 3, queries: 1". A count of 0 is shown only if it is the only one."""
    source = file.source
    counts = {section: len(elements) for section, elements in source.model or [] if section != "omitted_metrics"}
    if source.model and not file.is_hand_written:  # The hidden ones are inputs that the conversion made.
        counts["metrics"] = sum(not metric.hidden for metric in source.model.metrics)
    counts |= {table: len(rows) for table, rows in source.rows.items()}
    if len(counts) > 1:
        counts = {kind: count for kind, count in counts.items() if count}
    return ", ".join(f"{kind}: {count:,}" for kind, count in counts.items()) or "nothing"
