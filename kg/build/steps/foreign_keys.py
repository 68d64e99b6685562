"""Finds the many-to-one links between tables, by checking declared and guessed foreign keys against the data."""

from collections import defaultdict
from collections.abc import Iterator

from kg.build.probes import Probes
from kg.schema.heuristics import find_id_column, infer_row_noun
from kg.schema.records import Join, Link
from kg.schema.tables import Catalog, KnownTable
from kg.text.tokens import name_to_phrase


def confirm_foreign_keys(catalog: Catalog, joins: list[Join], probes: Probes) -> list[Link]:
    """Return the links that point from many rows to one.

    The candidates are the declared keys, then the joins of past queries in both directions, then matching names.
    Columns that have a confirmed declared key get no other link.
    """
    declared_links = [join.link for join in joins if join.declared]
    used_links = [link for join in joins if not join.declared for link in (join.link, join.link.flip())]
    candidates = dict.fromkeys([*declared_links, *used_links, *_guess_links_from_names(catalog)])
    declared = set(declared_links)

    links_by_columns: defaultdict[tuple[str, tuple[str, ...]], list[Link]] = defaultdict(list)
    for link in candidates:
        links_by_columns[link.left, tuple(column for column, _ in link.pairs)].append(link)

    def confirm(rivals: list[Link]) -> list[Link]:
        confirmed: list[Link] = []
        for link in rivals:
            if not declared.intersection(confirmed) and _holds(link, link in declared, catalog, probes):
                confirmed.append(link)
        return confirmed

    return [link for links in probes.lanes.map(confirm, list(links_by_columns.values())) for link in links]


def _holds(link: Link, is_declared: bool, catalog: Catalog, probes: Probes) -> bool:
    table = catalog.find_table(link.left)
    target = catalog.find_table(link.right)
    if not table or not target or table is target:
        return False
    if is_declared:
        return bool(probes.is_unique(target, [target_column for _, target_column in link.pairs]))
    columns = tuple(column for column, _ in link.pairs)
    return _could_refer(table, columns, target) and probes.is_foreign_key(table, target, link.pairs)


def _could_refer(table: KnownTable, columns: tuple[str, ...], target: KnownTable) -> bool:
    """Return whether an undeclared link is worth checking against the data."""
    # A table's own id refers to nothing, even if its numbers happen to overlap with those of another table.
    is_own_id = columns == (find_id_column(table),)
    return _has_rows(table) and not is_own_id and not target.deprecated


def _has_rows(table: KnownTable) -> bool:
    return table.is_profiled and bool(table.estimated_rows)


def _guess_links_from_names(catalog: Catalog) -> Iterator[Link]:
    """Yield a link for each column that is named after the key of a table in the same schema.

    Both `orders.customer_id` and `orders.billing_customer_id` may refer to `customers`. Only the longest ending of a
    column's name that matches any table counts.
    """
    tables = [table for table in catalog.tables if _has_rows(table)]
    keys_by_name = _index_keys_by_reference_name(tables)
    for table in tables:
        for column in table.columns:
            words = name_to_phrase(column.name)
            for start in range(len(words)):
                if keys := keys_by_name.get((table.schema, words[start:])):
                    for target_label, key in keys:
                        yield Link(table.label, target_label, ((column.name, key),))
                    break


def _index_keys_by_reference_name(tables: list[KnownTable]) -> dict[tuple[str, tuple[str, ...]], list[tuple[str, str]]]:
    """Map a schema and the words of a name such as `customer_id` to the label and key column of each table it fits."""
    keys_by_name = defaultdict(list)
    for table in tables:
        key = table.primary_key[0] if len(table.primary_key) == 1 else find_id_column(table)
        if key and (key_words := name_to_phrase(key)):
            reference_name = (*infer_row_noun(table), key_words[-1])
            keys_by_name[table.schema, reference_name].append((table.label, key))
    return keys_by_name
