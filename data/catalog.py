"""The tables, columns, keys and logged queries that a warehouse reports about itself."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase


@dataclass
class Column:
    """A column of a table or view."""

    name: str
    type: str
    """The declared type, in the engine's own spelling."""
    description: str = ""
    is_field: bool = False
    """Whether it is nested in another column. Its name is then its path, as in `address.city`."""
    is_pseudo: bool = False
    """Whether the engine supplies it, and leaves it out of `SELECT *`."""

    @property
    def top_level_name(self) -> str:
        return self.name.partition(".")[0] if self.is_field else self.name


@dataclass
class Wildcard:
    """What a table such as `events_*` reads. All are names of tables in its own schema."""

    suffix_column: str
    """The pseudo-column that holds the part of each name that `*` stands for."""
    shards: list[str]
    """Those that end in a date, oldest first."""
    others: list[str]
    """Those that only happen to begin in the same way."""


@dataclass
class ForeignKey:
    """A declared key: `columns` of the table that owns it point to the `references` of `schema.table`."""

    columns: list[str]
    schema: str
    table: str
    references: list[str]


@dataclass
class Table:
    """A table or view. One that the login cannot read has no columns."""

    schema: str
    name: str
    label: str
    """The name that people see: `schema.name`, or just `name` in the default schema."""
    is_view: bool = False
    description: str = ""
    columns: list[Column] = field(default_factory=list)
    primary_key: list[str] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    definition: str = ""
    """A view's SQL as the engine reports it, a SELECT or a CREATE VIEW. Empty if the login may not read it."""
    estimated_rows: int | None = None
    """The row count in the engine's statistics, if it has one. It may be far off."""
    partition_column: str = ""
    requires_partition_filter: bool = False
    """Whether the engine refuses a query that has no condition on `partition_column`."""
    wildcard: Wildcard | None = None

    def find_column(self, name: str) -> Column | None:
        """Return the column of this name, in any letter case."""
        return next((column for column in self.columns if column.name.lower() == name.lower()), None)


def make_table_label(schema: str, name: str, default_schema: str) -> str:
    """Return the value of `Table.label` for a table."""
    return name if schema.lower() in ("", default_schema.lower()) else f"{schema}.{name}"


def widen_wildcard(name: str) -> str:
    """Return the name in the catalog of the table that a query calls `name`: `events_2024*` is part of `events_*`."""
    return re.sub(r"\d+\*$", "*", name) if name.endswith("*") else name


@dataclass(frozen=True)
class SchemaFilter:
    """The schemas that are in scope, as shell patterns that ignore case. Test a name with `in`."""

    include: tuple[str, ...] = ("*",)
    exclude: tuple[str, ...] = ()

    def __contains__(self, schema: str) -> bool:
        return matches_any_pattern(schema, self.include) and not matches_any_pattern(schema, self.exclude)


@dataclass(frozen=True)
class LoggedQuery:
    """A query from the warehouse's own log."""

    sql: str
    user: str
    time: str
    """ISO text in UTC, or empty if the engine does not log times."""


def matches_any_pattern(name: str, patterns: Iterable[str]) -> bool:
    """Return whether a name matches any of the shell patterns, ignoring case."""
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)
