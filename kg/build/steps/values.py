"""The values of category and name columns, read within a budget."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlglot import exp

from data.sql.predicates import make_not_null_test
from data.sql.quoting import make_column_ref
from kg.build.probes import Probes
from kg.schema.pii import is_personal, look_personal
from kg.schema.tables import KnownTable
from kg.semantic.join_builder import JoinBuilder
from kg.semantic.model import Dimension, SemanticModel, get_value_source
from kg.semantic.spec import Entity, Value

MAX_LENGTH, MAX_MEAN_LENGTH = 200, 60
TOP = 5
FEW = 12
"""A column with no more values than this has them shown to the writer."""
MAX_COMPUTED, MAX_CODES = 10_000, 1_000


@dataclass
class Values:
    stored: dict[tuple[str, str], list[Value]] = field(default_factory=dict)
    """By table and source. A source is here whole or not at all, so that a value's absence means something."""
    synonyms: list[tuple[str, str, str, Value]] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def read_values(
    tables: list[KnownTable], entities: list[Entity], model: SemanticModel, probes: Probes, budget: int
) -> Values:
    """Columns with few values come first, so the budget cuts only the largest. `entities` are the team's own."""
    values = Values()
    declared = [(entity, it, get_value_source(model, entity, it)) for entity in entities for it in entity.attributes]
    private = {(entity.table, source) for entity, attribute, source in declared if attribute.personal}
    queries = {key: found for table in tables for key, found in _columns(table, probes)}
    for entity, attribute, source in declared:
        values.synonyms += [(word, entity.table, source, it) for it, said in attribute.values.items() for word in said]
        if attribute.type == "category" and not model.find_column(entity, attribute):
            frame, table = JoinBuilder(model, entity.name), model.get_table(entity)
            value = frame.bind_attribute(Dimension((), entity), attribute)
            inputs = filter(None, (table.find_column(column.name) for column in value.find_all(exp.Column)))
            if not any(is_personal(table, it) or (entity.table, it.name) in private for it in inputs):
                queries[entity.table, source] = (0, frame.build_select([value], [make_not_null_test(value)]))
    by_label = {table.label: table for table in tables}
    for (label, source), (size, query) in sorted(queries.items(), key=lambda item: item[1][0]):
        if (label, source) in private:
            continue
        found = _commonest_first(query, min(budget, 2 * size + MAX_COMPUTED), probes) if size <= budget else None
        if found is None or len(found) > budget:
            values.left_out.append(f"{label}.{source}")
        elif found:
            values.stored[label, source] = found
            budget -= len(found)
            if about := by_label[label].profiles.get(source):
                about.top = list(map(str, found[:TOP]))
                about.values = sorted(map(str, found)) if len(found) <= FEW else []
    return values


def _commonest_first(rows: exp.Select, cap: int, probes: Probes) -> list[Value] | None:
    """None if they cannot all be read, and nothing if they are no names."""
    query = rows.group_by("1", copy=False).order_by(exp.Count(this=exp.Star()).desc(), "1", copy=False)

    def read() -> list[Value] | None:
        result = probes.fetch(query, cap) if cap else None
        if not result or result.truncated:
            return None
        found: list[Value] = [cell for [cell] in result.rows if isinstance(cell, str | int | float)]
        return found if _are_names(list(map(str, found))) else []

    return probes.remembered(query, read)


def _are_names(texts: list[str]) -> bool:
    """Not prose, not contact details, and not a mass of numbers or times that are stored as text."""
    sample = texts[:: len(texts) // 200 + 1]
    is_prose = sum(map(len, texts)) > MAX_MEAN_LENGTH * len(texts) or max(map(len, texts), default=0) > MAX_LENGTH
    are_numbers = len(texts) > MAX_CODES and not any(sign.isalpha() for text in sample for sign in text)
    return not (is_prose or are_numbers or look_personal(sample))


def _columns(table: KnownTable, probes: Probes) -> Iterator[tuple[tuple[str, str], tuple[int, exp.Select]]]:
    for column in table.columns:
        about = table.profiles.get(column.name)
        if about and about.kind == "text" and about.distinct and not is_personal(table, column):
            value = make_column_ref(column.name, probes.dialect)
            yield (
                (table.label, column.name),
                (about.distinct, probes.select(table, value).where(make_not_null_test(value))),
            )
