"""What imported artifacts state about tables: comments, keys, lineage, owners and marks."""

from collections.abc import Iterable
from datetime import date
from typing import Any

from data.catalog import ForeignKey
from kg.build.probes import Probes
from kg.schema.tables import Catalog


def apply_facts(facts: Iterable[tuple[str, str, Any]], catalog: Catalog, probes: Probes, today: date) -> list[str]:
    """Returns the statements that the warehouse does not bear out."""
    untrue = []
    for name, kind, value in facts:
        if not (table := catalog.find_table(name)):
            untrue.append(f"{name} exists")
        elif kind == "comment":
            if target := table.find_column(value[0]) if value[0] else table:
                target.description = target.description or value[1]
        elif kind == "built_from":
            table.built_from += [parent.label for parent in [catalog.find_table(value)] if parent]
        elif kind == "deprecated":
            lead = f"Deprecated since {value}" if value <= str(today) else f"Will be deprecated on {value}"
            table.description = f"{lead if value else 'Deprecated'}. {table.description}".strip()
        elif kind == "owner":
            table.owner = value
        elif kind == "certified":
            table.certified = True
        elif kind == "unique":
            columns = [column.name for column in map(table.find_column, value) if column]
            if len(columns) != len(value) or probes.is_unique(table, columns) is False:
                untrue.append(f"{table.label} is unique on {', '.join(value)}")
            elif not table.primary_key:
                table.primary_key = columns
        elif table.find_column(value[0]) and (other := catalog.find_table(value[1])) and other.find_column(value[2]):
            table.foreign_keys.append(ForeignKey([value[0]], other.schema, other.name, [value[2]]))
        else:
            untrue.append(f"{table.label}.{value[0]} refers to {value[1]}.{value[2]}")
    return list(dict.fromkeys(untrue))
