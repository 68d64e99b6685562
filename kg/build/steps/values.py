"""Reads the values of category and name columns within a budget, so that a question's words can be matched to them."""

import threading
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from data.sql.predicates import make_not_null_test
from data.sql.quoting import make_column_ref
from kg.build.probes import Probes
from kg.build.row_reader import Reading
from kg.build.samples import is_large, iter_samples
from kg.schema.keys import are_machine_keys
from kg.schema.pii import has_personal_values, is_personal
from kg.schema.records import Link
from kg.schema.tables import ColumnProfile, KnownTable
from kg.semantic.join_builder import JoinBuilder
from kg.semantic.model import Dimension, SemanticModel, get_value_source
from kg.semantic.spec import Attribute, Entity, Value

MAX_LENGTH = 200
MAX_MEAN_LENGTH = 60
"""A column with longer values than these holds prose, and is not indexed."""
MAX_NUMERIC_CODES = 1_000
"""A column with more values than this, and no letters in them, holds numbers or times, and is not indexed."""
MAX_REFERENCES = 1_000
"""A foreign key with more values than this is not indexed, because the table that it refers to has them."""
SAMPLE_SIZE = 200
MAX_UNEXPECTED_VALUES = 10_000
"""How many values are read beyond twice the profiled number. This is the limit for a computed attribute."""
SAMPLED_COUNT_MARGIN = 10
"""A large table may have this many times the values that its sample suggests."""
MAX_SAMPLED_VALUES = 500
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
    """Unless a source is carried over, it is here in full, so a value that is not here does not exist."""
    carried_over: list[ValueSource] = field(default_factory=list)
    """The sources that could not be read in full, and have the values of an earlier build or of a sample."""
    synonyms: list[ValueSynonym] = field(default_factory=list)
    skipped: list[ValueSource] = field(default_factory=list)
    """The sources that did not fit in the budget, or could not be read in full."""


class _ModelAttribute(NamedTuple):
    entity: Entity
    attribute: Attribute
    source: ValueSource


class _ValueQuery(NamedTuple):
    table: KnownTable
    rows: exp.Select
    """Selects the source's value from each row in which it is not NULL."""
    expected_count: int
    """The estimated number of distinct values. A computed attribute has no profile, and counts as 0."""


def index_values(
    tables: list[KnownTable],
    entities: list[Entity],
    model: SemanticModel,
    foreign_keys: list[Link],
    probes: Probes,
    budget: int,
) -> ValueIndex:
    """Read up to `budget` values from the text columns and computed categories, and add them to the column profiles.

    `entities` are the team's own, not the inferred ones. Sources with few values are read first, so the budget leaves
    out only the largest. Personal data and machine-made keys are never indexed.
    """
    attributes = [
        _ModelAttribute(entity, attribute, ValueSource(entity.table, get_value_source(model, entity, attribute)))
        for entity in entities
        for attribute in entity.attributes
    ]
    personal_sources = {source for _, attribute, source in attributes if attribute.personal}
    queries = _build_column_queries(tables, probes) | _build_computed_queries(
        attributes, tables, model, personal_sources
    )
    references = {ValueSource(link.left, column) for link in foreign_keys for column, _ in link.pairs}
    references -= {source for _, _, source in attributes}
    sources = [
        source
        for source, query in queries.items()
        if source not in personal_sources and not (source in references and query.expected_count > MAX_REFERENCES)
    ]
    sources.sort(key=lambda source: (queries[source].expected_count, queries[source].table.estimated_rows or 0))

    readings: dict[ValueSource, Reading[list[Value]] | None] = dict.fromkeys(sources)
    counts = dict.fromkeys(sources, 0)
    lock = threading.Lock()
    room = budget

    def read(source: ValueSource) -> None:
        nonlocal room
        reading = _read_values(source, queries[source], room + counts[source], probes)
        with lock:
            room += counts[source]  # It may have had an earlier turn.
            fits = reading is not None and len(reading.value) <= room  # Another lane may have taken the room.
            readings[source] = reading if fits else None
            counts[source] = len(reading.value) if reading and fits else 0
            room -= counts[source]

    probes.lanes.take_turns(sources, read)

    index = ValueIndex(synonyms=_list_synonyms(attributes))
    for source, reading in readings.items():
        if reading is None:
            index.skipped.append(source)
        elif reading.value:
            index.by_source[source] = reading.value
            if not reading.is_current:
                index.carried_over.append(source)
            if profile := queries[source].table.profiles.get(source.name):
                _add_to_profile(profile, reading)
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
            if not profile or profile.kind != "text" or is_personal(table, column):
                continue
            if profile.estimated_fill or is_large(table):  # A sample may miss the few rows that have a value.
                value = make_column_ref(column.name, probes.dialect)
                exact_value = probes.dialect.to_exact_text(value.copy(), column.type)
                rows = probes.build_select(table, exact_value).where(make_not_null_test(value))
                queries[ValueSource(table.label, column.name)] = _ValueQuery(table, rows, profile.estimated_distinct)
    return queries


def _build_computed_queries(
    attributes: list[_ModelAttribute],
    tables: list[KnownTable],
    model: SemanticModel,
    personal_sources: set[ValueSource],
) -> dict[ValueSource, _ValueQuery]:
    """Build a query for each category attribute that is computed, unless it is computed from personal data."""
    tables_by_label = {table.label: table for table in tables}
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
            queries[source] = _ValueQuery(tables_by_label[table.label], rows, expected_count=0)
    return queries


def _read_values(source: ValueSource, query: _ValueQuery, budget: int, probes: Probes) -> Reading[list[Value]] | None:
    """Read a source's values, the most common first unless the table is large.

    The result is None if they cannot all be read within `budget`, and empty if they are not worth indexing.
    """
    margin = SAMPLED_COUNT_MARGIN if is_large(query.table) else 2
    row_cap = min(budget, margin * query.expected_count + MAX_UNEXPECTED_VALUES)

    def fetch_values() -> list[Value] | None:
        if query.expected_count > MAX_NUMERIC_CODES:  # A few rows may show that there is no need to read them all.
            first_rows = probes.fetch(query.rows.limit(SAMPLE_SIZE), SAMPLE_SIZE)
            if first_rows and are_machine_keys(source.name, {str(cell) for [cell] in first_rows.rows}):
                return []
        if not row_cap or query.expected_count > budget:
            return None
        result = probes.fetch(_build_value_list(query, row_cap), row_cap)
        if not result or result.truncated:
            return None
        values: list[Value] = [cell for [cell] in result.rows if isinstance(cell, str | int | float)]
        if is_large(query.table):
            values.sort(key=str)
        return values if _are_worth_indexing(source, [str(value) for value in values]) else []

    reading = probes.reader.read(query.rows, fetch_values)
    if reading is None and probes.reader.last_failure in ("bytes", "scan_limit"):
        reading = _read_sampled_values(source, query, probes)
    if reading is None or len(reading.value) > budget:  # Cached values may have been read under a larger budget.
        return None
    return reading


def _read_sampled_values(source: ValueSource, query: _ValueQuery, probes: Probes) -> Reading[list[Value]] | None:
    """Read the values in a sample of a column that has few of them, but that would cost too much to read in full."""
    if not is_large(query.table) or not 0 < query.expected_count <= MAX_SAMPLED_VALUES:
        return None
    value = exp.alias_(query.rows.selects[0].copy(), "sampled_value")
    sample = next(iter_samples(query.table, [value], probes.dialect))
    select = exp.select("sampled_value").distinct().from_(sample.subquery("sampled"))
    result = probes.fetch(select, 2 * MAX_SAMPLED_VALUES)
    values: list[Value] = sorted(cell for [cell] in result.rows if isinstance(cell, str)) if result else []
    return Reading(values, is_current=False) if values and _are_worth_indexing(source, list(map(str, values))) else None


def _build_value_list(query: _ValueQuery, row_cap: int) -> exp.Select:
    if is_large(query.table):  # Counting each value would make some engines sort all the rows on disk.
        return query.rows.distinct().limit(row_cap + 1)
    return query.rows.group_by("1").order_by(exp.Count(this=exp.Star()).desc(), "1", copy=False)


def _are_worth_indexing(source: ValueSource, texts: list[str]) -> bool:
    """Return whether values are names: not prose, keys, contact details, or a mass of numbers or times."""
    lengths = [len(text) for text in texts]
    is_prose = sum(lengths) > MAX_MEAN_LENGTH * len(texts) or max(lengths, default=0) > MAX_LENGTH
    sample = texts[:: len(texts) // SAMPLE_SIZE + 1]
    has_letters = any(character.isalpha() for text in sample for character in text)
    are_numbers = len(texts) > MAX_NUMERIC_CODES and not has_letters
    return not (is_prose or are_numbers or has_personal_values(sample) or are_machine_keys(source.name, sample))


def _add_to_profile(profile: ColumnProfile, reading: Reading[list[Value]]) -> None:
    texts = [str(value) for value in reading.value]
    profile.top = texts[:TOP_VALUES]
    if not reading.is_current:
        return
    if profile.distinct is None:
        profile.distinct = len(texts)
        profile.estimated_distinct = len(texts)
    if len(texts) <= MAX_LISTED_VALUES:
        profile.values = sorted(texts)
