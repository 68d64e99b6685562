"""Tables and columns, with what people wrote about them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from data.catalog import Column, Table


@dataclass
class Profile:
    kind: str
    """text, number, time, flag or other, as the values bear out."""
    filled: int
    distinct: int
    span: list[str] = field(default_factory=list)
    """A time's first and last day."""
    values: list[str] = field(default_factory=list)
    """All of them, where they are few and not personal."""


@dataclass
class KnownTable(Table):
    """A table in the graph. Its foreign keys are among the graph's joins, which a policy filters."""

    id: int = 0
    queries: int = 0
    """Past queries that read it, counting each person's repeats once."""
    rows: int | None = None
    profiles: dict[str, Profile] = field(default_factory=dict)
    built_from: list[str] = field(default_factory=list)

    def is_unique(self, column: str, filled: bool = False) -> bool:
        """Whether the profile shows no value twice and, with `filled`, no NULL."""
        about = self.profiles.get(column)
        return bool(about and about.distinct == (self.rows if filled else about.filled))

    @property
    def deprecated(self) -> bool:
        return self.description.lstrip("[(* ").lower().startswith("deprecated")

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "KnownTable":
        columns = [Column(**column) for column in fields.pop("columns")]
        del fields["foreign_keys"]
        profiles = {name: Profile(**about) for name, about in fields.pop("profiles").items()}
        return cls(**fields, columns=columns, profiles=profiles)


class Catalog:
    """All tables of one build, found by any spelling of their names."""

    def __init__(self, tables: Iterable[Table], default_schema: str) -> None:
        self.tables = [KnownTable(**vars(table), id=number) for number, table in enumerate(tables)]
        self._default_schema = default_schema
        self._by_name = {f"{table.schema}.{table.name}".lower(): table for table in self.tables}
        self._by_name |= {table.label.lower(): table for table in self.tables}

    def named(self, name: str) -> KnownTable | None:
        return self._by_name.get(name.lower())

    def lookup(self, schema: str, name: str) -> KnownTable | None:
        return self.named(f"{schema or self._default_schema}.{name}")

    def describe(self, descriptions: Iterable[tuple[str, str, str]]) -> list[str]:
        """Put descriptions in place of the warehouse's comments. Returns the names that matched nothing."""
        unmatched = []
        for table_name, column_name, text in descriptions:
            table = self.named(table_name)
            target = table.column(column_name) if table and column_name else table
            if target:
                target.description = text
            else:
                unmatched.append(f"{table_name}.{column_name}" if table and column_name else table_name)
        return list(dict.fromkeys(unmatched))
