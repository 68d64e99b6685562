"""What a warehouse says about its own tables."""

from dataclasses import dataclass, field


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

    def column(self, name: str) -> Column | None:
        return next((column for column in self.columns if column.name.lower() == name.lower()), None)


def label_of(schema: str, name: str, default_schema: str) -> str:
    return name if schema.lower() in ("", default_schema.lower()) else f"{schema}.{name}"
