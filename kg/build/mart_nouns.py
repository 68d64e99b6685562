"""Makes a plain noun in a drafted question mean the mart, and not the raw or staging table behind it."""

from kg.schema.heuristics import infer_row_noun
from kg.schema.tables import Catalog, KnownTable
from kg.semantic.spec import Entity, ModelSpec


def leave_nouns_to_marts(inferred: ModelSpec, catalog: Catalog, entities_by_table: dict[str, Entity]) -> None:
    """Take the synonyms from each inferred entity that has a mart for the same things.

    If that is a copy under another name, as `locations` may be of `raw_stores`, its drafted count gets them.
    """
    counts = {metric.entity: metric for metric in inferred.metrics}
    for entity in inferred.entities:
        table = catalog.find_table(entity.table)
        if not table:
            continue
        marts = [mart for label in table.marts if label in entities_by_table and (mart := catalog.find_table(label))]
        copies = [mart for mart in marts if _is_copy(mart, table, catalog)]
        if any(infer_row_noun(mart) == infer_row_noun(table) for mart in marts):
            entity.synonyms = []
        elif len(copies) == 1 and (count := counts.get(entities_by_table[copies[0].label].name)):
            count.synonyms = [*count.synonyms, *(f"{noun} count" for noun in entity.synonyms)]
            entity.synonyms = []


def _is_copy(mart: KnownTable, source: KnownTable, catalog: Catalog) -> bool:
    """Return whether a mart has as many rows as a table, and is built from nothing else."""
    table = mart
    seen = set()
    while table is not source and len(table.built_from) == 1 and table.label not in seen:
        seen.add(table.label)
        table = catalog.find_table(table.built_from[0]) or table
    return table is source and bool(source.rows) and mart.rows == source.rows
