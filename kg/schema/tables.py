"""Tables as the graph knows them: the warehouse's catalog, plus descriptions, usage and column profiles.

The fields of `KnownTable` and `ColumnProfile` are stored in graph.db by name, so a change to them needs a new
`GRAPH_FORMAT`.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from data.catalog import Column, Table, Wildcard, widen_wildcard
from kg.text.hashing import digest

_TYPE_FRAGMENTS_BY_KIND = {
    "other": ("[", "STRUCT", "MAP", "BLOB", "BINARY", "JSON", "INTERVAL", "POINT", "UNION", "ARRAY", "ROW(", "RANGE"),
    "time": ("DATE", "TIMESTAMP"),
    "flag": ("BOOL",),
    "text": ("CHAR", "TEXT", "CLOB", "STRING", "ENUM", "UUID"),
    "number": ("INT", "REAL", "NUM", "DEC", "FLOAT", "DOUBLE", "MONEY"),
}
"""The first kind that matches wins, so INTERVAL and INT[] are not taken for numbers."""


SkipReason = Literal["time", "error", "scan_limit", "bytes", "rank"]

SKIP_EXPLANATIONS: dict[SkipReason, str] = {
    "time": "a lock or a slow query used up the time that ASKWELL_SCAN_SECONDS and ASKWELL_QUERY_TIMEOUT allow",
    "error": "a query failed on the data",
    "scan_limit": "a query would scan more than ASKWELL_SCAN_LIMIT_GB",
    "bytes": "a query would be billed for more than ASKWELL_BUILD_SCAN_GB allows",
    "rank": "other tables are used more",
}
"""Each completes "not profiled, because …"."""


@dataclass
class ColumnProfile:
    """What the build found out about the values in one column.

    The estimates may come from a sample or from an earlier build. They serve ranking and prompts, and never a claim
    about the data. The other facts were read from every row in the last build, and are None or empty if they were not.
    """

    kind: str
    """One of text, number, time, flag and other. It follows the values where they differ from the declared type."""
    estimated_fill: float
    """The share of rows in which the column is not NULL."""
    estimated_distinct: int
    estimated_span: list[str] = field(default_factory=list)
    top: list[str] = field(default_factory=list)
    """Some values, if they are not personal data. They are the most common ones if `filled` is known."""

    filled: int | None = None
    """The number of rows in which the column is not NULL."""
    distinct: int | None = None
    """The number of distinct values."""
    span: list[str] = field(default_factory=list)
    """The first and last day of a time column, or the minimum and maximum of a number column."""
    values: list[str] = field(default_factory=list)
    """Every value, if there are few of them and they are not personal data."""
    cells: list[str] = field(default_factory=list)
    """In a small lookup table: the value in each row as JSON, in the same order for every column."""

    time_format: str = ""
    """For times that are stored as text, how they are written, such as DD/MM/YYYY. It may come from a sample."""
    time_grain: str = ""
    """The unit that its times are cut to, from "hour" to "year", or "moment". In a large table, going by a sample."""

    @property
    def is_unique(self) -> bool:
        """Whether it is known that no value is repeated."""
        return self.distinct is not None and self.distinct == self.filled


@dataclass
class KnownTable(Table):
    """A warehouse table with everything that the build learned about it.

    A table that is read from the graph has no `foreign_keys`. They are among the graph's joins, which a policy filters.
    """

    id: int = 0
    queries: int = 0
    """The number of past queries that read it. One person's repeats of a query count once."""
    rows: int | None = None
    """The exact row count, or None if the last build did not count them. For ranking, use `estimated_rows`."""
    profiles: dict[str, ColumnProfile] = field(default_factory=dict)
    """By column name."""
    skip_reason: SkipReason | None = None
    """Why the last build did not profile it, or not in full."""
    carried_over_from: str = ""
    """The day of the earlier build whose profile fills the gaps, as ISO text."""
    unconfirmed_keys: list[list[str]] = field(default_factory=list)
    """Keys that were declared, or were unique at an earlier build, but that the last build could not check."""
    built_from: list[str] = field(default_factory=list)
    """The labels of the tables that it is derived from, according to imported lineage."""
    marts: list[str] = field(default_factory=list)
    """For a raw or staging table: the labels of the tables that are meant to be read in its place."""
    model_sql: str = ""
    """The SQL of the dbt model that builds it."""
    observed_key: list[str] = field(default_factory=list)
    """Without a simpler key: leading columns whose combination was unique at the last build."""
    column_uses: dict[str, int] = field(default_factory=dict)
    """The number of past queries that use each column."""
    generated: str = ""
    """A description written by the LLM, for a table that nobody described."""
    owner: str = ""
    certified: bool = False
    deprecated: bool = False
    """Whether an imported fact, or the team's own description, says that it should no longer be used."""
    shards: list[str] = field(default_factory=list)
    """On the newest shard of a sharded table: the labels of all the shards, oldest first."""
    family: int | None = None
    """On every shard of a sharded table: the id of the newest shard."""
    shape: str = ""
    """A hash that changes when the table's name or columns change."""

    @property
    def representative_id(self) -> int:
        """The id of the table that represents this one in search: the newest shard, or else the table itself."""
        return self.id if self.family is None else self.family

    @property
    def is_representative(self) -> bool:
        return self.representative_id == self.id

    @property
    def is_profiled(self) -> bool:
        """Whether any build has read its rows."""
        return self.rows is not None or bool(self.profiles) or bool(self.carried_over_from)

    @property
    def latest_date(self) -> str | None:
        """The latest day in any of its time columns at the last build, as ISO text, or None if that is not known."""
        for column in self.columns:
            profile = self.profiles.get(column.name)
            was_read = profile and (profile.span or profile.filled is not None)
            if self.get_column_kind(column) == "time" and not was_read:
                return None
        last_days = [profile.span[1] for profile in self.profiles.values() if profile.kind == "time" and profile.span]
        return max(last_days, default=None)

    def set_team_description(self, text: str) -> None:
        """Use text that the team wrote as the description. Text that starts with "deprecated" deprecates the table."""
        self.description = text
        self.deprecated = announces_deprecation(text)

    def get_column_kind(self, column: Column) -> str:
        """Return the column's kind from its profile or, if it has none, from its declared type."""
        profile = self.profiles.get(column.name)
        return profile.kind if profile else classify_column(column)

    def is_unique(self, column: str, *, filled: bool = False) -> bool:
        """Return whether the last build found no repeated value in any row and, with `filled`, no NULL either."""
        profile = self.profiles.get(column)
        return profile is not None and profile.is_unique and (not filled or profile.filled == self.rows)

    def is_presumed_unique(self, column: str, *, filled: bool = False) -> bool:
        """Return whether the column is unique, or is an unconfirmed key, which must be checked before use."""
        profile = self.profiles.get(column)
        if profile and [column] in self.unconfirmed_keys:
            return not filled or profile.estimated_fill == 1
        return self.is_unique(column, filled=filled)

    @property
    def confirmed_primary_key(self) -> list[str]:
        """The primary key, unless the engine does not enforce it and the last build could not check it."""
        return [] if self.primary_key in self.unconfirmed_keys else self.primary_key

    def add_unconfirmed_key(self, columns: Sequence[str]) -> None:
        if list(columns) not in self.unconfirmed_keys:
            self.unconfirmed_keys.append(list(columns))

    def describe_skip(self) -> str:
        """Say why the last build did not profile it in full, without a full stop. The text is empty if it did."""
        if not self.skip_reason:
            return ""
        extent = "in full " if self.is_profiled else ""
        return (
            f"`{self.label}` was not profiled {extent}at the last build, because {SKIP_EXPLANATIONS[self.skip_reason]}"
        )

    def to_json(self) -> str:
        """Return the JSON object that graph.db stores for it. `deprecated` is stored among the tables' traits."""
        fields = {name: value for name, value in vars(self).items() if name != "deprecated"}
        return json.dumps(fields, default=vars)

    @classmethod
    def from_json(cls, fields: dict[str, Any], *, deprecated: bool) -> "KnownTable":
        """Make a table from the JSON object that graph.db stores for it. This consumes `fields`."""
        columns = [Column(**column) for column in fields.pop("columns")]
        profiles = {name: ColumnProfile(**profile) for name, profile in fields.pop("profiles").items()}
        del fields["foreign_keys"]
        fields["wildcard"] = fields["wildcard"] and Wildcard(**fields["wildcard"])
        return cls(**fields, columns=columns, profiles=profiles, deprecated=deprecated)


class Catalog:
    """All the tables of one build. A table's id is its position in `tables`."""

    def __init__(self, tables: Iterable[Table], default_schema: str) -> None:
        self.tables = [KnownTable(**vars(table), id=table_id) for table_id, table in enumerate(tables)]
        for table in self.tables:
            table.deprecated = announces_deprecation(table.description)
            table.shape = digest(table.label, [(column.name, column.type) for column in table.columns])
        self._default_schema = default_schema
        self._by_name = {f"{table.schema}.{table.name}".lower(): table for table in self.tables}
        self._by_name |= {table.label.lower(): table for table in self.tables}

    def find_table(self, name: str) -> KnownTable | None:
        """Find a table by its label or by `schema.name`, in any letter case."""
        return self._by_name.get(name.lower())

    def lookup(self, schema: str, name: str) -> KnownTable | None:
        """Find a table as SQL names it, where no schema means the default schema."""
        return self.find_table(f"{schema or self._default_schema}.{widen_wildcard(name)}")

    def apply_descriptions(self, descriptions: Iterable[tuple[str, str, str]]) -> list[str]:
        """Replace the warehouse's comments with imported descriptions, and return the names that matched nothing.

        Each description is a table name, a column name (empty to describe the table itself) and the text.
        """
        unmatched = []
        for table_name, column_name, text in descriptions:
            table = self.find_table(table_name)
            if table is None:
                unmatched.append(table_name)
            elif not column_name:
                table.set_team_description(text)
            elif column := table.find_column(column_name):
                column.description = text
            else:
                unmatched.append(f"{table_name}.{column_name}")
        return list(dict.fromkeys(unmatched))


def announces_deprecation(description: str) -> bool:
    """Return whether a description starts with the word "deprecated", which is how teams mark a table by hand."""
    return description.lstrip("[(* ").lower().startswith("deprecated")


def classify_column(column: Column) -> str:
    """Classify a column by its declared type as text, number, time, flag or other. One without a type is text."""
    declared_type = column.type.upper().partition("('")[0]  # Leave out the members of an ENUM.
    if not declared_type:
        return "text"
    for kind, fragments in _TYPE_FRAGMENTS_BY_KIND.items():
        if any(fragment in declared_type for fragment in fragments):
            return kind
    return "other"
