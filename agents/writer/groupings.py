"""Finds which columns of a metric query's result name its rows."""

from agents.results.row_names import Grouping
from kg.semantic.columns import find_group_keys
from kg.semantic.compiler import CompiledQuery
from kg.semantic.conditions import get_display_attributes
from kg.semantic.date_parts import DATE_PARTS
from kg.semantic.group_keys import build_group_keys
from kg.semantic.model import SemanticModel
from kg.semantic.query import MetricQuery
from kg.semantic.spec import Entity
from kg.semantic.statement import Statement
from kg.text.periods import Calendar


def find_groupings(
    query: MetricQuery, compiled: CompiledQuery, model: SemanticModel, calendar: Calendar
) -> list[Grouping]:
    """Return the columns of the grain and of each dimension that the result has, or those that name a record."""
    if query.records:
        return [_find_record_name(compiled, model)]
    bases = list(dict.fromkeys(measure.source.entity for measure in compiled.measures))
    joins = Statement(model, calendar, bases).start_joins(compiled.measures[0].source)
    groupings = [Grouping(query.grain, (0,))] if query.grain else []
    start = len(groupings)
    for name in dict.fromkeys(query.dimensions):
        end = start + len(build_group_keys(name, joins, calendar))
        labels = [] if name in DATE_PARTS else get_display_attributes(joins.get_dimension(name))
        first_label = end - len(labels) if labels else start  # An entity's key comes before its label.
        groupings.append(Grouping(name, tuple(range(first_label, end)), tuple(range(start, first_label))))
        start = end
    key_count = len(find_group_keys(compiled.columns))  # A count of groups has no column for what it counts.
    return [grouping for grouping in groupings if grouping.labels[-1] < key_count]


def _find_record_name(compiled: CompiledQuery, model: SemanticModel) -> Grouping:
    entity = model.get(Entity, compiled.measures[0].source.entity)
    positions = {column.name: position for position, column in enumerate(compiled.columns)}
    keys = tuple(range(len(entity.key)))
    labels = tuple(positions[name] for name in entity.label if name in positions)
    return Grouping(entity.name, labels, keys) if labels else Grouping(entity.name, keys or (0,))
