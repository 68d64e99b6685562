"""Words what the build and the semantic model know about a table, for the comments in its schema text."""

from collections.abc import Iterator, Sequence

from agents.results.formatting import clip
from data.catalog import Column
from data.results import to_json
from kg.build.samples import is_large
from kg.schema.keys import are_opaque_ids
from kg.schema.records import Join, Link
from kg.schema.tables import ColumnProfile, KnownTable, classify_column
from kg.semantic.spec import Attribute
from kg.view import View

MAX_JOINS = 12
MAX_ANCESTORS = 30

# Limits in characters.
MAX_ALL_VALUES_LENGTH = 250
MAX_TOP_VALUES_LENGTH = 120
MAX_LOOKUP_CELL_LENGTH = 60
MAX_LOOKUP_LENGTH = 1200

_EPOCH_UNITS = {1: "seconds", 1_000: "milliseconds", 1_000_000: "microseconds"}
_COARSE_GRAINS = {
    "week": "Holds only one day of each week",
    "month": "Holds only first days of months",
    "quarter": "Holds only first days of quarters",
    "year": "Holds only first days of years",
}
_GRAINS_WITH_TIME_OF_DAY = ("hour", "moment")


def describe_row_count(table: KnownTable) -> str:
    if table.rows is not None:
        return f"Rows: {table.rows:,}."
    if table.estimated_rows and not table.is_view:  # Of a view, only a lower bound may be known.
        return f"Rows: about {table.estimated_rows:,}."
    return ""


def describe_partitions(table: KnownTable) -> str:
    if table.requires_partition_filter:
        return f"Every query must compare the bare column {table.partition_column} with a constant."
    return f"Partitioned by {table.partition_column}." if table.partition_column else ""


def describe_marts(table: KnownTable, view: View) -> str:
    marts = view.list_marts(table)
    return f"Raw or staging data: prefer {', '.join(marts)}." if marts else ""


def find_attributes(table: KnownTable, view: View) -> dict[str, Attribute]:
    """Return the semantic model's attributes that are plain columns of a table, by column name."""
    return {
        column: attribute
        for entity in view.list_entities(table.label)
        for attribute in entity.attributes
        if (not attribute.inferred or attribute.type == "time")
        and (column := view.semantic_model.find_column(entity, attribute))
    }


def find_undeclared_key(table: KnownTable, view: View) -> list[str]:
    """Return the columns that tell the rows apart according to the semantic model, or else the data."""
    return next((entity.key for entity in view.list_entities(table.label) if entity.key), table.observed_key)


def describe_joins(table: KnownTable, view: View) -> dict[Link, str]:
    """Return a line for each join. A key is shown only at the table that holds it, so that it appears once."""
    joins = view.list_joins(table.label)
    declared = {join.link for join in joins if join.declared}
    lines: dict[Link, str] = {}

    def add(link: Link, kind: str) -> None:
        if link not in lines and link.flip() not in lines:
            lines[link] = f"{kind}: {Join(link, declared=False, uses=0)}"

    for link, relationship in view.list_modelled_joins(table.label):
        target = view.find_table(link.right)
        is_detour = relationship.inferred and target and view.list_marts(target) and not table.marts
        if link not in declared and not is_detour:
            kind = "one to one" if relationship.cardinality == "one_to_one" else "many to one"
            add(link, f"{kind}, going by the data" if relationship.inferred else kind)
    for join in joins:
        if not join.declared or join.link.left == table.label:
            add(join.link, "key" if join.declared else "past queries join")
    return dict(list(lines.items())[:MAX_JOINS])


def describe_time(column: Column, attribute: Attribute | None, table: KnownTable, view: View) -> Iterator[str]:
    """Say how a column writes times and how fine they are, where its type does not. This quotes no value."""
    if attribute and attribute.storage.encoding == "epoch":
        yield f"Epoch {_EPOCH_UNITS[attribute.storage.units_per_second]}"
    elif attribute and attribute.storage.encoding.startswith("compact"):
        yield "Format YYYYMMDD"
    profile = table.profiles.get(column.name)
    if not profile:
        return
    if profile.time_format:
        yield f"Text as {profile.time_format}"
    grain = _describe_grain(column, profile)
    if grain:
        yield f"{grain} (in a sample)" if is_large(table) else grain
    if source := find_finer_source(column, table, view):
        yield f"{source.label}.{column.name} has the time of day"


def find_finer_source(column: Column, table: KnownTable, view: View) -> KnownTable | None:
    """Return a table behind this one in which a column still has the time of day that it has lost here."""
    profile = table.profiles.get(column.name)
    if not profile or profile.time_grain in ("", *_GRAINS_WITH_TIME_OF_DAY):
        return None
    reached = [table]
    for child in reached:  # A breadth-first search: the list grows as it is read.
        for parent in view.list_source_tables(child):
            earlier = parent.profiles.get(column.name)
            if earlier and earlier.time_grain in _GRAINS_WITH_TIME_OF_DAY:
                return parent
            if len(reached) < MAX_ANCESTORS and all(parent.id != other.id for other in reached):
                reached.append(parent)
    return None


def describe_values(column: Column, table: KnownTable) -> Iterator[str]:
    """Say what the last build saw in a column: its values, their range, and how often it is NULL."""
    profile = table.profiles.get(column.name)
    if not profile:
        return
    if profile.values:
        yield f"Values: {clip(to_json(profile.values), MAX_ALL_VALUES_LENGTH)}"
    elif profile.top and not are_opaque_ids(column.name, profile.top):
        title = "Such as" if profile.filled is None or profile.is_unique else "Commonest"
        samples = profile.top[:1] if profile.time_format else profile.top
        yield f"{title}: {clip(to_json(samples), MAX_TOP_VALUES_LENGTH)}"
    if profile.estimated_span and column.name not in table.primary_key:
        lowest, highest = profile.estimated_span
        yield f"From {lowest} to {highest}" if profile.span else f"Includes {lowest} and {highest}"
    if null_share := 1 - profile.estimated_fill:
        about = "about " if profile.filled is None else ""
        yield f"NULL in {about}{max(null_share, 0.01):.0%}"  # A few NULLs must not be rounded to 0%.


def describe_lookup_rows(columns: Sequence[Column], table: KnownTable) -> tuple[list[str], str]:
    """Return the names of those columns whose every cell is known, and their rows as one line, if that is short."""
    cells = {
        column.name: profile.cells
        for column in columns
        if (profile := table.profiles.get(column.name))
        and profile.cells
        and all(len(cell) <= MAX_LOOKUP_CELL_LENGTH for cell in profile.cells)
    }
    rows = " ".join(f"[{', '.join(row)}]" for row in zip(*cells.values(), strict=True))
    if len(cells) < 2 or len(rows) > MAX_LOOKUP_LENGTH:
        return [], ""
    return list(cells), f"all rows of {to_json(list(cells))}: {rows}"


def _describe_grain(column: Column, profile: ColumnProfile) -> str:
    if profile.time_format:
        has_clock = "hh" in profile.time_format
    else:
        has_clock = classify_column(column) == "time" and column.type.upper() != "DATE"
    if profile.time_grain in _COARSE_GRAINS:
        is_evident = profile.time_format and "DD" not in profile.time_format
        return "" if is_evident else _COARSE_GRAINS[profile.time_grain]
    return f"Holds only whole {profile.time_grain}s" if has_clock and profile.time_grain in ("day", "hour") else ""
