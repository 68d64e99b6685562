"""Finds how tables join, from their declared foreign keys and from past queries."""

from collections import Counter
from collections.abc import Iterator

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from kg.schema.name_resolution import ColumnOrigin, NameResolver
from kg.schema.records import Join, Link
from kg.schema.tables import Catalog

_ColumnPair = tuple[ColumnOrigin | None, ColumnOrigin | None]
"""Two columns that a query equates. None is a column that cannot be traced to a table."""


def collect_joins(catalog: Catalog, link_uses: Counter[Link]) -> list[Join]:
    """Return the declared joins, followed by those that only past queries show, each with its number of uses."""
    undeclared_uses = link_uses.copy()
    joins = []
    for link in dict.fromkeys(_iter_declared_links(catalog)):
        uses = undeclared_uses.pop(link, 0) + undeclared_uses.pop(link.flip(), 0)
        joins.append(Join(link, declared=True, uses=uses))
    joins += [Join(link, declared=False, uses=uses) for link, uses in sorted(undeclared_uses.items())]
    return joins


def _iter_declared_links(catalog: Catalog) -> Iterator[Link]:
    """Yield a link for each foreign key whose target and columns all exist."""
    for table in catalog.tables:
        for key in table.foreign_keys:
            target = catalog.lookup(key.schema, key.table)
            if target is None:
                continue
            pairs = []
            for name, target_name in zip(key.columns, key.references, strict=False):
                column = table.find_column(name)
                target_column = target.find_column(target_name)
                if column and target_column:
                    pairs.append((column.name, target_column.name))
            if len(pairs) == len(key.columns):
                yield Link(table.label, target.label, tuple(sorted(pairs)))


def extract_links(resolver: NameResolver) -> set[Link]:
    """Return the joins of one query. A link has the same direction whichever way round the query wrote it."""
    links = set()
    for scope in resolver.scopes:
        pairs_by_tables: dict[tuple[str, str], set[tuple[str, str]]] = {}
        for first, second in (*_iter_equalities(resolver, scope), *_iter_using_pairs(resolver, scope)):
            if first and second and first != second:
                left, right = sorted([first, second], key=lambda origin: (origin.table, origin.column))
                pairs_by_tables.setdefault((left.table, right.table), set()).add((left.column, right.column))
        for (left_table, right_table), pairs in pairs_by_tables.items():
            links.add(Link(left_table, right_table, tuple(sorted(pairs))))
    return links


def _iter_equalities(resolver: NameResolver, scope: Scope) -> Iterator[_ColumnPair]:
    """Yield the two sides of each `column = column`, unless both belong to the same row."""
    for equality in scope.find_all(exp.EQ):
        left = equality.left
        right = equality.right
        if not isinstance(left, exp.Column) or not isinstance(right, exp.Column):
            continue
        if left.table or right.table:
            is_same_row = left.table == right.table
        else:
            is_same_row = len(resolver.get_visible_relations(scope)) == 1
        if not is_same_row:
            yield resolver.find_origin(scope, left), resolver.find_origin(scope, right)


def _iter_using_pairs(resolver: NameResolver, scope: Scope) -> Iterator[_ColumnPair]:
    """Yield the two columns that each name in a `JOIN … USING` equates."""
    relations = resolver.get_relations(scope)
    for join in scope.expression.args.get("joins") or []:
        joined = relations.get(join.alias_or_name.lower())
        for identifier in join.args.get("using") or []:
            name = identifier.name.lower()
            earlier = next((relation for relation in relations.values() if name in relation.columns), None)
            if joined and earlier:
                yield earlier.columns[name], joined.columns.get(name)
