"""Reads the values of category and name columns within a budget, so that a question's words can be matched to them."""

from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from data.sql.predicates import make_not_null_test
from data.sql.quoting import make_column_ref
from kg.build.probes import Probes
from kg.schema.pii import has_personal_values, is_personal
from kg.schema.tables import ColumnProfile, KnownTable
from kg.semantic.join_builder import JoinBuilder
from kg.semantic.model import Dimension, SemanticModel, get_value_source
from kg.semantic.spec import Attribute, Entity, Value

MAX_LENGTH = 200
MAX_MEAN_LENGTH = 60
"""A column with longer values than these holds prose, and is not indexed."""
MAX_NUMERIC_CODES = 1_000
"""A column with more values than this, and no letters in them, holds numbers or times, and is not indexed."""
SAMPLE_SIZE = 200
MAX_UNEXPECTED_VALUES = 10_000
"""How many values are read beyond twice the profiled number. This is the limit for a computed attribute."""
TOP_VALUES = 5
MAX_LISTED_VALUES = 12
"""The writer is shown all the values of a column that has no more than this."""


class ValueSource(NamedTuple):
    """Where values come from: a column, or a computed attribute of the semantic model."""

    table: str
    """The table's label."""
    name: str
    """The column's name, or the attribute's SQL."""


class ValueSynonym(NamedTuple):
    """Another word for a stored value, which the semantic model gives."""

    word: str
    source: ValueSource
    value: Value


@dataclass
class ValueIndex:
    """The values that a build read, and their synonyms."""

    by_source: dict[ValueSource, list[Value]] = field(default_factory=dict)
    """The most common first. A source is here in full or not at all, so a value that is not here does not exist."""
    synonyms: list[ValueSynonym] = field(default_factory=list)
    skipped: list[ValueSource] = field(default_factory=list)
    """The sources that did not fit in the budget, or could not be read in full."""


class _ModelAttribute(NamedTuple):
    entity: Entity
    attribute: Attribute
    source: ValueSource


class _ValueQuery(NamedTuple):
    rows: exp.Select
    """Selects the source's value from each row in which it is not NULL."""
    expected_count: int
    """The number of distinct values in the profile. A computed attribute has no profile, and counts as 0."""


def index_values(
    tables: list[KnownTable], entities: list[Entity], model: SemanticModel, probes: Probes, budget: int
) -> ValueIndex:
    """Read up to `budget` values from the text columns and computed categories, and add them to the column profiles.

    `entities` are the team's own, not the inferred ones. Sources with few values are read first, so the budget leaves
    out only the largest. Personal data is never indexed.
    """
    attributes = [
        _ModelAttribute(entity, attribute, ValueSource(entity.table, get_value_source(model, entity, attribute)))
        for entity in entities
        for attribute in entity.attributes
    ]
    personal_sources = {source for _, attribute, source in attributes if attribute.personal}
    queries = _build_column_queries(tables, probes) | _build_computed_queries(attributes, model, personal_sources)
    sources = [source for source in queries if source not in personal_sources]
    sources.sort(key=lambda source: queries[source].expected_count)

    index = ValueIndex(synonyms=_list_synonyms(attributes))
    tables_by_label = {table.label: table for table in tables}
    for source in sources:
        values = _read_values(queries[source], budget, probes)
        if values is None:
            index.skipped.append(source)
        elif values:
            index.by_source[source] = values
            budget -= len(values)
            if profile := tables_by_label[source.table].profiles.get(source.name):
                _add_to_profile(profile, values)
    return index


def _list_synonyms(attributes: list[_ModelAttribute]) -> list[ValueSynonym]:
    synonyms = []
    for _, attribute, source in attributes:
        for value, words in attribute.values.items():
            synonyms += [ValueSynonym(word, source, value) for word in words]
    return synonyms


def _build_column_queries(tables: list[KnownTable], probes: Probes) -> dict[ValueSource, _ValueQuery]:
    """Build a query for each profiled text column that has values and does not look personal."""
    queries = {}
    for table in tables:
        for column in table.columns:
            profile = table.profiles.get(column.name)
            if profile and profile.kind == "text" and profile.distinct and not is_personal(table, column):
                value = make_column_ref(column.name, probes.dialect)
                rows = probes.build_select(table, value).where(make_not_null_test(value))
                queries[ValueSource(table.label, column.name)] = _ValueQuery(rows, profile.distinct)
    return queries


def _build_computed_queries(
    attributes: list[_ModelAttribute], model: SemanticModel, personal_sources: set[ValueSource]
) -> dict[ValueSource, _ValueQuery]:
    """Build a query for each category attribute that is computed, unless it is computed from personal data."""
    queries = {}
    for entity, attribute, source in attributes:
        if attribute.type != "category" or model.find_column(entity, attribute):
            continue
        builder = JoinBuilder(model, entity.name)
        value = builder.bind_attribute(Dimension((), entity), attribute)
        table = model.get_table(entity)
        inputs = [column for node in value.find_all(exp.Column) if (column := table.find_column(node.name))]
        has_personal_input = any(
            is_personal(table, column) or ValueSource(entity.table, column.name) in personal_sources
            for column in inputs
        )
        if not has_personal_input:
            rows = builder.build_select([value], [make_not_null_test(value)])
            queries[source] = _ValueQuery(rows, expected_count=0)
    return queries


def _read_values(value_query: _ValueQuery, budget: int, probes: Probes) -> list[Value] | None:
    """Return a source's values, the most common first.

    The result is None if they cannot all be read within `budget`, and empty if they are not worth indexing.
    """
    if value_query.expected_count > budget:
        return None
    row_cap = min(budget, 2 * value_query.expected_count + MAX_UNEXPECTED_VALUES)
    query = value_query.rows.group_by("1", copy=False).order_by(exp.Count(this=exp.Star()).desc(), "1", copy=False)

    def fetch_values() -> list[Value] | None:
        result = probes.fetch(query, row_cap) if row_cap else None
        if not result or result.truncated:
            return None
        values: list[Value] = [cell for [cell] in result.rows if isinstance(cell, str | int | float)]
        return values if _are_worth_indexing([str(value) for value in values]) else []

    values = probes.get_or_compute(query, fetch_values)
    if values is None or len(values) > budget:  # Cached values may have been read under a larger budget.
        return None
    return values


def _are_worth_indexing(texts: list[str]) -> bool:
    """Return whether values are names: not prose, contact details, or a mass of numbers or times stored as text."""
    lengths = [len(text) for text in texts]
    is_prose = sum(lengths) > MAX_MEAN_LENGTH * len(texts) or max(lengths, default=0) > MAX_LENGTH
    sample = texts[:: len(texts) // SAMPLE_SIZE + 1]
    has_letters = any(character.isalpha() for text in sample for character in text)
    are_numbers = len(texts) > MAX_NUMERIC_CODES and not has_letters
    return not (is_prose or are_numbers or has_personal_values(sample))


def _add_to_profile(profile: ColumnProfile, values: list[Value]) -> None:
    profile.top = [str(value) for value in values[:TOP_VALUES]]
    if len(values) <= MAX_LISTED_VALUES:
        profile.values = sorted(str(value) for value in values)
