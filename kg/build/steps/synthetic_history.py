"""Makes up a query history for a cold start: queries from templates along the foreign keys, and their readers."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from data.dialects import Dialect
from data.sql.quoting import make_column_ref, make_identifier, make_table_ref
from kg.build.probes import Probes
from kg.schema.records import Example, Link
from kg.schema.tables import KnownTable
from kg.text.tokens import slugify

MAX_TABLES = 500
MAX_JOINS_PER_TABLE = 3

_TABLE_ALIAS = "a"
_PARENT_ALIAS = "b"


@dataclass
class SyntheticHistory:
    """Made-up queries, and made-up people (personas) who run them."""

    examples: list[Example] = field(default_factory=list)
    reads: Counter[tuple[str, int]] = field(default_factory=Counter)
    """How often each persona read each table, by the persona's name and the table's id."""


class _TemplateQuery(NamedTuple):
    question: str
    query: exp.Select
    tables: list[KnownTable]


def synthesize_history(tables: list[KnownTable], foreign_keys: list[Link], probes: Probes) -> SyntheticHistory:
    """Make up a history for the tables that no real query reads. Only queries that work are kept."""
    tables_by_label = {table.label: table for table in tables}
    keys_by_table: dict[str, list[Link]] = defaultdict(list)
    for link in foreign_keys:
        if link.right in tables_by_label:
            keys_by_table[link.left].append(link)
    unread = [table for table in tables if not table.queries and not table.deprecated and table.columns]
    unread.sort(key=lambda table: -len(keys_by_table[table.label]))

    history = SyntheticHistory()
    for table in unread[:MAX_TABLES]:
        parents = [(link, tables_by_label[link.right]) for link in _choose_joins(keys_by_table[table.label])]
        for template in _fill_templates(table, parents, probes.dialect):
            if probes.can_run(template.query, table_rows=max(read.estimated_rows or 0 for read in template.tables)):
                _record_query(history, template, probes.dialect)
    return history


def _choose_joins(foreign_keys: list[Link]) -> list[Link]:
    """Choose the keys to make examples of.

    A table that is referred to in several roles is left out, since an example of one role would mislead for another.
    """
    role_counts = Counter(link.right for link in foreign_keys)
    unambiguous = [link for link in foreign_keys if role_counts[link.right] == 1]
    return unambiguous[:MAX_JOINS_PER_TABLE]


def _record_query(history: SyntheticHistory, template: _TemplateQuery, dialect: Dialect) -> None:
    labels = [table.label for table in template.tables]
    history.examples.append(Example(template.question, template.query.sql(dialect.name), labels, synthetic=True))
    # Each table has a persona of its own, who runs every query that reads that table.
    for owned_table in template.tables:
        history.reads.update((f"persona {owned_table.id}", table.id) for table in template.tables)


def _fill_templates(
    table: KnownTable, parents: list[tuple[Link, KnownTable]], dialect: Dialect
) -> Iterator[_TemplateQuery]:
    """Yield queries that count the table's rows by one of its own columns, and by a column of each parent."""
    subject = _spell_out(table.name)
    if category := _choose_category(table):
        query = _build_count_query(table, make_column_ref(category, dialect, _TABLE_ALIAS), dialect)
        yield _TemplateQuery(f"How many {subject} by {_spell_out(category)}?", query, [table])

    for link, parent in parents:
        _, parent_key = link.pairs[0]
        group_by = _choose_category(parent) or parent_key
        conditions = [
            make_column_ref(column, dialect, _TABLE_ALIAS).eq(make_column_ref(parent_column, dialect, _PARENT_ALIAS))
            for column, parent_column in link.pairs
        ]
        query = _build_count_query(table, make_column_ref(group_by, dialect, _PARENT_ALIAS), dialect)
        query = query.join(make_table_ref(parent, dialect, _PARENT_ALIAS), on=exp.and_(*conditions), join_type="left")
        question = f"How many {subject} by {_spell_out(parent.name)} {_spell_out(group_by)}?"
        yield _TemplateQuery(question, query, [table, parent])


def _build_count_query(table: KnownTable, group_by: exp.Column, dialect: Dialect) -> exp.Select:
    count = exp.Alias(this=exp.Count(this=exp.Star()), alias=make_identifier("row_count", dialect))
    return exp.select(group_by, count).from_(make_table_ref(table, dialect, _TABLE_ALIAS)).group_by(group_by.copy())


def _choose_category(table: KnownTable) -> str | None:
    """Choose the text column that has the fewest values, but more than one.

    A column of personal data has no `top` values, so it is never chosen.
    """
    sizes = {name: profile.estimated_distinct for name, profile in table.profiles.items() if len(profile.top) > 1}
    return min(sizes, key=lambda name: sizes[name], default=None)


def _spell_out(name: str) -> str:
    return slugify(name).replace("_", " ")
