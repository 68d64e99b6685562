"""How tables join: by declared keys, and as past queries did."""

from collections.abc import Iterator

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from kg.schema.name_resolution import ColumnOrigin, NameResolver
from kg.schema.records import Link
from kg.schema.tables import Catalog


def declared_links(catalog: Catalog) -> Iterator[Link]:
    for table in catalog.tables:
        for key in table.foreign_keys:
            if not (target := catalog.lookup(key.schema, key.table)):
                continue
            ends = zip(map(table.find_column, key.columns), map(target.find_column, key.references), strict=False)
            pairs = sorted((a.name, b.name) for a, b in ends if a and b)
            if len(pairs) == len(key.columns):
                yield Link(table.label, target.label, tuple(pairs))


def links_in(names: NameResolver) -> set[Link]:
    """The joins of one query, each in one direction whichever way it was written."""
    links = set()
    for scope in names.scopes:
        pairs: dict[tuple[str, str], set[tuple[str, str]]] = {}
        for a, b in _equal_columns(names, scope):
            if a and b and a != b:
                a, b = sorted([a, b], key=lambda origin: (origin.table, origin.column))
                pairs.setdefault((a.table, b.table), set()).add((a.column, b.column))
        links |= {Link(*tables, tuple(sorted(columns))) for tables, columns in pairs.items()}
    return links


def _equal_columns(names: NameResolver, scope: Scope) -> Iterator[tuple[ColumnOrigin | None, ColumnOrigin | None]]:
    for equal in scope.find_all(exp.EQ):
        sides = [equal.left, equal.right]
        if isinstance(sides[0], exp.Column) and isinstance(sides[1], exp.Column):
            left, right = sides[0], sides[1]
            same_row = left.table == right.table and len(names.get_visible_relations(scope)) == 1
            if not same_row and not (left.table and left.table == right.table):
                yield names.find_origin(scope, left), names.find_origin(scope, right)
    relations = names.get_relations(scope)
    for join in scope.expression.args.get("joins") or []:
        joined = relations.get(join.alias_or_name.lower())
        for name in (column.name.lower() for column in join.args.get("using") or []):
            earlier = next((relation for relation in relations.values() if name in relation.columns), None)
            if joined and earlier:
                yield earlier.columns[name], joined.columns.get(name)
