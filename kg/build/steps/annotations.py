"""Applies the facts that imported artifacts state about tables: comments, keys, lineage, SQL, owners and status."""

from collections.abc import Iterable
from datetime import date
from typing import Any

from data.catalog import ForeignKey
from kg.build.probes import Probes
from kg.schema.tables import Catalog, KnownTable


def apply_facts(facts: Iterable[tuple[str, str, Any]], catalog: Catalog, probes: Probes, today: date) -> list[str]:
    """Record the facts on the catalog's tables, and return in words those that do not match the warehouse.

    Each fact is a table's name, a kind, and a value whose form depends on the kind.
    """
    untrue = []
    for table_name, kind, value in facts:
        table = catalog.find_table(table_name)
        if table is None:
            untrue.append(f"{table_name} exists")
        elif kind == "comment":
            column_name, comment = value
            _add_comment(table, column_name, comment)
        elif kind == "built_from":
            if parent := catalog.find_table(value):
                table.built_from.append(parent.label)
        elif kind == "model_sql":
            table.model_sql = value
        elif kind == "deprecated":
            _deprecate(table, value or None, today)
        elif kind == "owner":
            table.owner = value
        elif kind == "certified":
            table.certified = True
        elif kind == "unique":
            if not _add_unique_key(table, value, probes):
                untrue.append(f"{table.label} is unique on {', '.join(value)}")
        else:  # The one remaining kind is "refers_to".
            column_name, target_name, target_column = value
            if not _add_foreign_key(table, column_name, catalog.find_table(target_name), target_column):
                untrue.append(f"{table.label}.{column_name} refers to {target_name}.{target_column}")
    return list(dict.fromkeys(untrue))


def _add_comment(table: KnownTable, column_name: str, comment: str) -> None:
    """Use a comment as the description of a column, or without one of the table, unless it already has one."""
    if column_name:
        column = table.find_column(column_name)
        if column and not column.description:
            column.description = comment
    elif not table.description:
        table.set_team_description(comment)


def _deprecate(table: KnownTable, iso_date: str | None, today: date) -> None:
    """Mark a table as deprecated, unless the date is still to come, and start its description with a notice."""
    table.deprecated = iso_date is None or iso_date <= today.isoformat()
    if iso_date is None:
        notice = "Deprecated"
    elif table.deprecated:
        notice = f"Deprecated since {iso_date}"
    else:
        notice = f"Will be deprecated on {iso_date}"
    table.description = f"{notice}. {table.description}".strip()


def _add_unique_key(table: KnownTable, column_names: list[str], probes: Probes) -> bool:
    """Make the columns the primary key of a table that has none. Return False if they are missing or not unique."""
    key = [column.name for name in column_names if (column := table.find_column(name))]
    is_unique = len(key) == len(column_names) and probes.is_unique(table, key)
    if is_unique is False:
        return False
    if is_unique is None:
        table.add_unconfirmed_key(key)
    if not table.primary_key:
        table.primary_key = key
    return True


def _add_foreign_key(table: KnownTable, column_name: str, target: KnownTable | None, target_column: str) -> bool:
    """Add a foreign key to the table. Return False if the target or either column does not exist."""
    if not target or not table.find_column(column_name) or not target.find_column(target_column):
        return False
    table.foreign_keys.append(ForeignKey([column_name], target.schema, target.name, [target_column]))
    return True
