"""Taking files into team.db, after checking any semantic model among them against the warehouse."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from data.errors import QueryError, SetupError
from data.policy import Policy
from data.warehouse import Warehouse
from kg.build.probes import Probes
from kg.build.validate_model import ModelProblem, validate_model
from kg.importers.source_reader import Read, read_source
from kg.schema.tables import Catalog
from kg.semantic.spec import ModelSpec
from kg.store.export_rows import restore
from kg.store.glossary import Glossary
from kg.store.sources import Source, SourceStore
from kg.store.team_db import TeamStore
from kg.text.normalize import find_frozen_period
from kg.text.periods import Calendar


def import_files(paths: Sequence[Path], store: TeamStore, probes: Probes, calendar: Calendar) -> list[str]:
    """Store the files' rows, all or none, and say what each gave."""
    sources, glossary = SourceStore(store), Glossary(store)
    read = [read_source(path, probes.dialect) for path in paths]
    faults = _model_faults(read, sources, probes, calendar) if any(it.source.model for it in read) else []
    written = [it for it in read if it.is_by_hand]
    fatal = [fault for it in written for fault in (*it.faults, *_query_faults(it, probes.warehouse))]
    fatal += [str(fault) for it in written for fault in faults if fault.location.startswith(f"{it.source.path.name}:")]
    if fatal:
        raise SetupError("\n".join(["Nothing was imported. Mend these and import again:", *dict.fromkeys(fatal)]))
    with store.db.atomic():
        sources.replace([it.source for it in read if it.source.rows or it.source.model])
        lines = [_restore(it, store) for it in read if it.taught is not None]

    taught = {entry.key for entry in glossary.list_entries() if not entry.imported}
    outranked = [entry for entry in glossary.list_entries() if entry.imported and entry.key in taught]
    for it in (it for it in read if it.taught is None or it.is_by_hand):
        name = it.source.path.name
        remarks = [_counts(it.source), *it.remarks]
        remarks += [f"not carried over: {fault.subject}: {fault.message}" for fault in faults if fault.location == name]
        remarks += [f"“{entry.term}” stays as it was set with define" for entry in outranked if entry.author == name]
        lines += [f"{name}: {remark}" for remark in remarks]
    names = {it.source.path.name for it in read}
    return lines + [f"Withdrawn: {fault}" for fault in faults if fault.location.partition(":")[0] not in names]


def _restore(read: Read, store: TeamStore) -> str:
    try:
        return f"{read.source.path.name}: rows restored that were not here: {restore(store, read.taught or []):,}"
    except ValueError as error:
        raise SetupError(f"{read.source.path}: {error}") from error


def _model_faults(read: list[Read], sources: SourceStore, probes: Probes, calendar: Calendar) -> list[ModelProblem]:
    """The model is checked whole, since one file may rest on another."""
    stored = sources.load_model_spec(without=[it.source.path for it in read])
    whole = sum((it.source.model or ModelSpec() for it in read), stored)
    catalog = Catalog(probes.warehouse.list_tables(), probes.warehouse.default_schema)
    return validate_model(whole, catalog, probes, calendar)[1]


def _query_faults(read: Read, warehouse: Warehouse) -> Iterator[str]:
    for query in read.queries:
        try:
            warehouse.validate(query.sql, Policy())
            if period := find_frozen_period(query.question, warehouse.parse(query.sql)):
                yield f"{query.place}: the SQL has fixed dates for “{period}”. Use CURRENT_DATE."
        except QueryError as error:
            yield f"{query.place}: {error}"


def _counts(source: Source) -> str:
    counts = {kind: len(rows) for kind, rows in [*(source.model or []), *source.rows.items()]}
    return ", ".join(f"{kind}: {count:,}" for kind, count in counts.items() if count or len(counts) == 1) or "nothing"
