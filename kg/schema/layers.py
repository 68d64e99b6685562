"""Tells raw and staging tables from the marts that are built from them."""

from collections import defaultdict
from collections.abc import Collection

from kg.schema.heuristics import infer_row_noun
from kg.schema.tables import KnownTable
from kg.text.tokens import name_to_phrase, split_words

LAYER_WORDS = frozenset({"raw", "stg", "staging", "src", "bronze"})
"""These mark a table that is not meant for analysis, at either end of its name or in that of its schema."""
_WORDS_NEEDING_LINEAGE = frozenset({"base", "int", "intermediate", "landing", "silver", "source"})
"""These mark one only if something is built from it: `base_stations` is an ordinary table."""


def assign_marts(tables: list[KnownTable], modelled: Collection[str]) -> None:
    """Fill in `marts` on each raw or staging table, by lineage or else by name.

    A table that is certified, or whose label is in `modelled`, counts as a mart whatever it is called.
    """
    children = defaultdict(list)
    for table in tables:
        for parent in table.built_from:
            children[parent].append(table)

    def is_preparatory(table: KnownTable) -> bool:
        if table.certified or table.label in modelled:
            return False
        if table.label not in children:
            return _is_marked(table, LAYER_WORDS)
        return not table.built_from or _is_marked(table, LAYER_WORDS | _WORDS_NEEDING_LINEAGE)

    preparatory = {table.label: table for table in tables if is_preparatory(table)}
    marts_by_noun = defaultdict(list)
    for table in tables if preparatory else []:
        if table.label not in preparatory and table.is_representative:
            marts_by_noun[_find_noun(table)].append(table)

    for table in preparatory.values():
        if table.label in children:
            marts = _find_nearest_marts(table, children, preparatory)
            marts = [mart for mart in marts if _find_noun(mart) == _find_noun(table)] or marts
        else:
            marts = _choose_namesakes(table, marts_by_noun[_find_noun(table)])
        table.marts = [mart.label for mart in marts if not mart.deprecated]


def asks_for_raw_data(question: str) -> bool:
    return not LAYER_WORDS.isdisjoint(split_words(question))


def _is_marked(table: KnownTable, markers: frozenset[str]) -> bool:
    words = split_words(table.name)
    ends = [words[0], words[-1]] if len(words) > 1 else []
    return not markers.isdisjoint([*ends, *split_words(table.schema)])


def _find_noun(table: KnownTable) -> tuple[str, ...]:
    """Return what a table's rows are, without its layer or the source system in `stg_shop__orders`."""
    words = name_to_phrase(table.name.rpartition("__")[2]) if "__" in table.name else infer_row_noun(table)
    return tuple(word for word in words if word not in LAYER_WORDS)


def _find_nearest_marts(
    table: KnownTable, children: dict[str, list[KnownTable]], preparatory: Collection[str]
) -> list[KnownTable]:
    """Follow the lineage down from a table, and return the first mart on each path."""
    reached = [table]
    seen = {table.label}
    for parent in reached:  # A breadth-first search: the list grows as it is read.
        for child in children.get(parent.label, []) if parent.label in preparatory else []:
            if child.label not in seen:
                seen.add(child.label)
                reached.append(child)
    return [other for other in reached if other.label not in preparatory]


def _choose_namesakes(table: KnownTable, namesakes: list[KnownTable]) -> list[KnownTable]:
    """Return the marts that share a column with a table: those of its schema, or else the only one elsewhere."""
    names = {column.name.lower() for column in table.columns}
    similar = [mart for mart in namesakes if any(column.name.lower() in names for column in mart.columns)]
    in_schema = [mart for mart in similar if mart.schema == table.schema]
    return in_schema or (similar if len(similar) == 1 else [])
