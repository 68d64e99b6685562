"""Tables and columns, with what people wrote about them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from data.catalog import Column, Table
from kg.text.hashing import digest

_KINDS = {
    "other": ("[", "STRUCT", "MAP", "BLOB", "BINARY", "JSON", "INTERVAL", "POINT", "UNION", "ARRAY", "ROW(", "RANGE"),
    "time": ("DATE", "TIMESTAMP"),
    "flag": ("BOOL",),
    "text": ("CHAR", "TEXT", "CLOB", "STRING", "ENUM", "UUID"),
    "number": ("INT", "REAL", "NUM", "DEC", "FLOAT", "DOUBLE", "MONEY"),
}


@dataclass
class ColumnProfile:
    kind: str
    """text, number, time, flag or other, as the values bear out."""
    filled: int
    distinct: int
    span: list[str] = field(default_factory=list)
    """The first and last day of a time, or the least and greatest of a number."""
    values: list[str] = field(default_factory=list)
    """All of them, where they are few and not personal."""
    top: list[str] = field(default_factory=list)
    """The commonest, where they are not personal."""


@dataclass
class KnownTable(Table):
    """A table in the graph. Its foreign keys are among the graph's joins, which a policy filters."""

    id: int = 0
    queries: int = 0
    """Past queries that read it, counting each person's repeats once."""
    rows: int | None = None
    profiles: dict[str, ColumnProfile] = field(default_factory=dict)
    built_from: list[str] = field(default_factory=list)
    column_uses: dict[str, int] = field(default_factory=dict)
    generated: str = ""
    """A model's description, where people gave none."""
    owner: str = ""
    certified: bool = False
    shards: list[str] = field(default_factory=list)
    """On a family's newest table: all its tables, oldest first."""
    family: int | None = None
    """On each table of a family: the newest."""
    shape: str = ""
    """Changes when its name or columns do."""

    @property
    def representative_id(self) -> int:
        """The table that stands for this one in search."""
        return self.id if self.family is None else self.family

    @property
    def is_representative(self) -> bool:
        return self.representative_id == self.id

    @property
    def latest_date(self) -> str:
        """The latest day in any of its time columns, at the last build."""
        return max(
            (about.span[1] for about in self.profiles.values() if about.kind == "time" and about.span), default=""
        )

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
        profiles = {name: ColumnProfile(**about) for name, about in fields.pop("profiles").items()}
        return cls(**fields, columns=columns, profiles=profiles)


class Catalog:
    """All tables of one build, found by any spelling of their names."""

    def __init__(self, tables: Iterable[Table], default_schema: str) -> None:
        self.tables = [KnownTable(**vars(table), id=number) for number, table in enumerate(tables)]
        for table in self.tables:
            table.shape = digest(table.label, [(column.name, column.type) for column in table.columns])
        self._default_schema = default_schema
        self._by_name = {f"{table.schema}.{table.name}".lower(): table for table in self.tables}
        self._by_name |= {table.label.lower(): table for table in self.tables}

    def find_table(self, name: str) -> KnownTable | None:
        return self._by_name.get(name.lower())

    def lookup(self, schema: str, name: str) -> KnownTable | None:
        return self.find_table(f"{schema or self._default_schema}.{name}")

    def apply_descriptions(self, descriptions: Iterable[tuple[str, str, str]]) -> list[str]:
        """Put descriptions in place of the warehouse's comments. Returns the names that matched nothing."""
        unmatched = []
        for table_name, column_name, text in descriptions:
            table = self.find_table(table_name)
            target = table.find_column(column_name) if table and column_name else table
            if target:
                target.description = text
            else:
                unmatched.append(f"{table_name}.{column_name}" if table and column_name else table_name)
        return list(dict.fromkeys(unmatched))


def classify_column(column: Column) -> str:
    declared = column.type.upper().partition("('")[0]
    return next(
        (kind for kind, marks in _KINDS.items() if any(mark in declared for mark in marks)),
        "other" if declared else "text",
    )
