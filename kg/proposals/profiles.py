"""Finds the counts and totals that the column profiles alone suggest."""

from collections.abc import Collection, Iterator

from sqlglot import exp

from data.sql.quoting import make_column_ref
from kg.proposals.candidates import Candidate, group_by
from kg.proposals.conditions import Condition
from kg.proposals.expressions import make_signature
from kg.proposals.history import PastUse, count_votes
from kg.proposals.safety import adds_up_snapshots, is_quantity, is_rate
from kg.schema.keys import is_named_like_key
from kg.schema.tables import KnownTable
from kg.semantic.spec import Entity, Metric
from kg.sql_checks.rules.context import make_count_star
from kg.text.tokens import name_to_phrase, normalize_phrase
from kg.view import View

MAX_TABLES = 10
"""How many tables that no past query aggregates get proposals."""
MAX_TOTALS = 3
"""For each table."""
MIN_RULE_QUERIES = 3
MIN_RULE_AGGREGATES = 2
"""How many queries, and different aggregates, must share an exclusion before it counts as a rule for their table."""
_AMOUNT_WORDS = set(
    normalize_phrase("amount amt total subtotal revenue sales spend cost fee tax profit quantity qty value")
)


def list_profile_candidates(view: View, used_entities: Collection[str], past_uses: list[PastUse]) -> list[Candidate]:
    """Return the counts and totals of the tables whose rows are safe to count, the most queried first.

    An entity in `used_entities` gets only its count, as the drafted one would go once it has a metric.
    """
    uses_by_entity = group_by(past_uses, lambda past: [past.use.entity])
    queries = view.graph.table_traits["queries"]
    candidates = []
    unused = 0
    for table_id in sorted(view.visible_tables.nonzero()[0].tolist(), key=lambda table_id: -queries[table_id]):
        for entity in view.list_entities(view.graph.table_names[table_id]):
            is_used = entity.name in used_entities
            exclusions = _find_usual_exclusions(uses_by_entity.get(entity.name, []))
            if (not is_used and unused == MAX_TABLES) or not _can_count(entity, exclusions, view):
                continue
            table = view.table_by_id(table_id)
            totals = [] if is_used or table.marts else list(_iter_totals(entity, table, view))[:MAX_TOTALS]
            if not table.rows or not (is_used or totals):
                continue
            unused += not is_used
            for value, evidence in [*totals, (make_count_star(), f"the profile of {table.label}")]:
                sql, signature = value.sql(view.warehouse.dialect.name), make_signature(value, entity.name)
                candidates.append(Candidate(entity.name, sql, signature, exclusions, evidence=evidence))
        if unused == MAX_TABLES and not queries[table_id]:
            break
    return candidates


def _can_count(entity: Entity, exclusions: frozenset[Condition], view: View) -> bool:
    """Return whether the build drafted a count, or past queries show which rows with a unique key to leave out."""
    if find_drafted_count(entity, view):
        return True
    has_id = len(entity.key) == 1 and is_named_like_key(entity.key[0])
    return entity.inferred and has_id and not entity.is_snapshot and bool(exclusions)


def find_drafted_count(entity: Entity, view: View) -> Metric | None:
    counts = (view.semantic_model.find(Metric, f"{name}_count") for name in (entity.noun, entity.name))
    return next((count for count in counts if count and count.inferred and count.entity == entity.name), None)


def _find_usual_exclusions(past_uses: list[PastUse]) -> frozenset[Condition]:
    users = group_by(past_uses, lambda past: [found for found in past.use.conditions if found.kind == "exclusion"])
    return frozenset(
        found
        for found, having in users.items()
        if 2 * count_votes(having) > count_votes(past_uses)
        and len({past.query for past in having}) >= MIN_RULE_QUERIES
        and len({past.use.signature for past in having}) >= MIN_RULE_AGGREGATES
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
