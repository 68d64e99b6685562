"""Finds the counts and totals that the column profiles alone suggest."""

from collections.abc import Collection, Iterator

from sqlglot import exp

from data.sql.quoting import make_column_ref
from kg.proposals.candidates import Candidate, StandardFilter
from kg.proposals.conditions import Condition
from kg.proposals.expressions import make_signature
from kg.proposals.safety import adds_up_snapshots, is_quantity, is_rate
from kg.schema.tables import KnownTable
from kg.semantic.spec import Entity, Metric
from kg.sql_checks.rules.context import make_count_star
from kg.text.tokens import name_to_phrase, normalize_phrase
from kg.view import View

MAX_TABLES = 10
"""How many tables that no past query aggregates get proposals."""
MAX_TOTALS = 3
"""For each table."""
_AMOUNT_WORDS = set(
    normalize_phrase("amount amt total subtotal revenue sales spend cost fee tax profit quantity qty value")
)


def list_profile_candidates(
    view: View, used_entities: Collection[str], filters: dict[str, StandardFilter]
) -> list[Candidate]:
    """Return the counts and totals of tables for which the build drafted a count, as it saw no risk in that.

    An entity that past queries aggregate gets only its count, which would go once it has a metric.
    """
    candidates = []
    unused = 0
    traits = view.graph.table_traits
    table_ids = sorted(view.visible_tables.nonzero()[0].tolist(), key=lambda table_id: -traits["queries"][table_id])
    for table_id in table_ids:
        label = view.graph.table_names[table_id]
        for name in view.graph.list_inferred_metrics(label) or _list_joined_counts(label, view):
            count = view.semantic_model.find(Metric, name)
            if not count or not count.inferred or not count.entity:
                continue
            is_used = count.entity in used_entities
            if not is_used and unused == MAX_TABLES:
                continue
            entity, table = view.semantic_model.get(Entity, count.entity), view.table_by_id(table_id)
            totals = [] if is_used or table.marts else list(_iter_totals(entity, table, view))[:MAX_TOTALS]
            if not table.rows or not (is_used or totals):
                continue
            unused += not is_used
            conditions = _list_standard_conditions(entity, filters)
            rows = (make_count_star(), f"the profile of {label} ({table.rows:,} rows)")
            for value, evidence in [*totals, rows]:
                sql, signature = value.sql(view.warehouse.dialect.name), make_signature(value, entity.name)
                candidates.append(Candidate(entity.name, sql, signature, conditions, "", count.time, [], evidence))
    return candidates


def _list_joined_counts(label: str, view: View) -> list[str]:
    """Return the names that a table's drafted count may have if it takes its time from another table."""
    names = (f"{entity.noun}_count" for entity in view.list_entities(label))
    counts = (view.semantic_model.find(Metric, name) for name in names)
    return [count.name for count in counts if count and count.entity in view.graph.list_entity_names(label)]


def _list_standard_conditions(entity: Entity, filters: dict[str, StandardFilter]) -> frozenset[Condition]:
    standard = filters[entity.name].conditions if entity.name in filters else ()
    return frozenset(
        Condition(found.own_sql, found.signature, found.kind, found.words, found.owner, found.own_sql)
        for found in standard
        if found.kind == "exclusion"
    )


def _iter_totals(entity: Entity, table: KnownTable, view: View) -> Iterator[tuple[exp.Expr, str]]:
    """Yield a sum, with its evidence, for each column that is named as an amount and holds one currency."""
    currencies = [profile for name, profile in table.profiles.items() if "currency" in name_to_phrase(name)]
    if any(profile.distinct != 1 for profile in currencies):
        return
    for column in table.columns:
        profile = table.profiles.get(column.name)
        if not profile or not profile.span or _AMOUNT_WORDS.isdisjoint(name_to_phrase(column.name)[-2:]):
            continue
        total = exp.Sum(this=make_column_ref(column.name, view.warehouse.dialect))
        is_amount = profile.kind == "number" and is_quantity(table, column.name, view)
        is_snapshot = adds_up_snapshots(total, entity, table, spans_periods=False)
        if is_amount and not is_snapshot and not is_rate(table, column.name):
            yield total, f"the profile of {table.label}.{column.name} (a number that is named as an amount)"
