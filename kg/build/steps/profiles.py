"""Profiles the tables in turn within the time budget. One that cannot be read keeps its last good profile."""

from dataclasses import asdict, replace
from datetime import date

from pydantic import TypeAdapter

from kg.build.measure_table import Measurement, measure_table
from kg.build.probes import Probes
from kg.build.progress import ProgressCallback, count_progress
from kg.build.samples import MAX_ROWS_READ_IN_FULL
from kg.schema.keys import list_key_candidates
from kg.schema.tables import ColumnProfile, KnownTable

MAX_PROFILED_TABLES = 10_000
MODELLED_WEIGHT = 100
"""A table in the team's model counts as if this many past queries read it."""
# What profiling costs, in rows.
_COST_OF_ANY_TABLE = 10_000
_MAX_COST = 4 * MAX_ROWS_READ_IN_FULL

_REMEMBERED = TypeAdapter(tuple[str, Measurement])
"""The day of a table's last good measurement, and that measurement."""


def profile_tables(
    ranked_tables: list[KnownTable], modelled: set[str], probes: Probes, today: date, progress: ProgressCallback
) -> None:
    """Fill in each table's `rows` and `profiles`, or else its `skip_reason`. `modelled` holds labels."""
    readable = [table for table in ranked_tables if table.columns]
    chosen = sorted(readable[:MAX_PROFILED_TABLES], key=lambda table: _estimate_cost_per_use(table, modelled))
    measurements = {table.label: Measurement(skip_reason="rank") for table in readable}
    advance = count_progress(chosen, "Profiling tables", progress)

    def measure(table: KnownTable) -> None:
        advance()
        measurements[table.label] = measure_table(table, probes)
        if table.primary_key and probes.dialect.may_violate_keys:
            probes.check_unique(table, table.primary_key)  # It is cached, so this is only to give it a turn.

    probes.lanes.take_turns(chosen, measure)
    for table in readable:
        _apply_measurement(table, measurements[table.label], probes, today)


def _estimate_cost_per_use(table: KnownTable, modelled: set[str]) -> float:
    """Estimate what a profile costs for each query that it serves. A view may be as slow as anything."""
    rows = table.estimated_rows
    if rows is None:
        rows = _MAX_COST if table.is_view else _COST_OF_ANY_TABLE
    uses = 1 + table.queries + (MODELLED_WEIGHT if table.label in modelled else 0)
    return (_COST_OF_ANY_TABLE + min(rows, _MAX_COST)) / uses


def _apply_measurement(table: KnownTable, measured: Measurement, probes: Probes, today: date) -> None:
    table.rows = measured.rows
    table.profiles = dict(measured.profiles)
    table.skip_reason = measured.skip_reason
    remembered = probes.reader.recall(table) if measured.skip_reason else None
    day, last = _REMEMBERED.validate_python(remembered) if remembered else ("", None)
    if last and not (table.is_profiled and last.skip_reason):
        _carry_over(table, measured, last, day)
    elif table.is_profiled:
        probes.reader.remember(table, [str(today), asdict(measured)])

    if measured.rows is None and not measured.profiles:
        probes.reader.abandon(table)
    if table.primary_key:
        unique = probes.is_unique(table, table.primary_key)
        if unique is False:
            table.primary_key = []  # Some engines do not enforce a declared key.
        elif unique is None:
            table.add_unconfirmed_key(table.primary_key)


def _carry_over(table: KnownTable, measured: Measurement, last: Measurement, day: str) -> None:
    """Fill the gaps in a table's profile from an earlier one. What was exact then is only an estimate now."""
    table.carried_over_from = day
    if table.rows is None and last.rows is not None:
        table.estimated_rows = last.rows
    for name, last_profile in last.profiles.items():
        if name not in measured.profiles or name in measured.unchecked_numbers:
            table.profiles[name] = _reduce_to_estimates(last_profile)
    for name in list_key_candidates(table):
        key_profile = last.profiles.get(name)
        was_unique = key_profile and key_profile.is_unique
        if was_unique and table.profiles[name].distinct is None and table.primary_key != [name]:
            table.add_unconfirmed_key([name])


def _reduce_to_estimates(profile: ColumnProfile) -> ColumnProfile:
    return replace(profile, filled=None, distinct=None, span=[], values=[])
