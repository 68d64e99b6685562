"""What a warehouse says about its own tables."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase


@dataclass
class Column:
    name: str
    type: str
    description: str = ""


@dataclass
class ForeignKey:
    columns: list[str]
    schema: str
    table: str
    references: list[str]


@dataclass
class Table:
    schema: str
    name: str
    label: str
    """The name that people see: `schema.name`, or bare in the default schema."""
    is_view: bool = False
    description: str = ""
    columns: list[Column] = field(default_factory=list)
    primary_key: list[str] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)

    def find_column(self, name: str) -> Column | None:
        return next((column for column in self.columns if column.name.lower() == name.lower()), None)


def make_table_label(schema: str, name: str, default_schema: str) -> str:
    return name if schema.lower() in ("", default_schema.lower()) else f"{schema}.{name}"


@dataclass(frozen=True)
class SchemaFilter:
    """Which schemas count as the warehouse, as shell patterns in any letter case."""

    include: tuple[str, ...] = ("*",)
    exclude: tuple[str, ...] = ()

    def __contains__(self, schema: str) -> bool:
        return matches_any_pattern(schema, self.include) and not matches_any_pattern(schema, self.exclude)


@dataclass(frozen=True)
class LoggedQuery:
    sql: str
    user: str
    time: str
    """ISO text in UTC, or empty where the engine keeps none."""


def matches_any_pattern(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)
