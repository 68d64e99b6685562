"""A made-up history for a cold start: template queries over the keys, and personas who read along them."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from sqlglot import exp

from data.sql.quoting import make_column_ref, make_identifier, make_table_ref
from kg.build.probes import Probes
from kg.schema.records import Example, Link
from kg.schema.tables import KnownTable
from kg.text.tokens import slugify

MAX_TABLES = 500


def synthesize(
    tables: list[KnownTable], links: list[Link], probes: Probes
) -> tuple[list[Example], Counter[tuple[str, int]]]:
    """Examples for tables that no real query reads, and who might read them. Only what works is kept."""
    by_label = {table.label: table for table in tables}
    outgoing: dict[str, list[Link]] = defaultdict(list)
    for link in links:
        if link.right in by_label:
            outgoing[link.left].append(link)
    unread = [table for table in tables if not table.queries and not table.deprecated and table.columns]
    examples, reads = [], Counter[tuple[str, int]]()
    for table in sorted(unread, key=lambda table: -len(outgoing[table.label]))[:MAX_TABLES]:
        roles = Counter(
            link.right for link in outgoing[table.label]
        )  # An example of one role would mislead for another.
        parents = [(link, by_label[link.right]) for link in outgoing[table.label] if roles[link.right] == 1][:3]
        for question, query, read in _templates(table, parents, probes):
            if probes.works(query, max(it.rows or 0 for it in read)):
                examples.append(
                    Example(question, query.sql(probes.dialect.name), [it.label for it in read], synthetic=True)
                )
                # One persona looks after this table, and one after each table that it refers to.
                reads.update((f"persona {owner.id}", it.id) for owner in read for it in read)
    return examples, reads


def _templates(
    table: KnownTable, parents: list[tuple[Link, KnownTable]], probes: Probes
) -> Iterator[tuple[str, exp.Select, list[KnownTable]]]:
    dialect = probes.dialect
    count = exp.Alias(this=exp.Count(this=exp.Star()), alias=make_identifier("row_count", dialect))

    def by(column: exp.Column) -> exp.Select:
        source = make_table_ref(table, dialect, "a")
        return exp.select(column, count.copy()).from_(source).group_by(column.copy())

    if category := _category(table):
        yield (
            f"How many {_said(table.name)} by {_said(category)}?",
            by(make_column_ref(category, dialect, "a")),
            [table],
        )
    for link, parent in parents:
        shown = _category(parent) or link.pairs[0][1]
        on = [
            make_column_ref(ours, dialect, "a").eq(make_column_ref(theirs, dialect, "b")) for ours, theirs in link.pairs
        ]
        joined = make_table_ref(parent, dialect, "b")
        query = by(make_column_ref(shown, dialect, "b")).join(joined, on=exp.and_(*on), join_type="left")
        yield f"How many {_said(table.name)} by {_said(parent.name)} {_said(shown)}?", query, [table, parent]


def _category(table: KnownTable) -> str | None:
    """The text column with the fewest values that still tells rows apart. A personal one has none listed."""
    sizes = {name: about.distinct for name, about in table.profiles.items() if about.top and about.distinct > 1}
    return min(sizes, key=lambda name: sizes[name], default=None)


def _said(name: str) -> str:
    return slugify(name).replace("_", " ")
