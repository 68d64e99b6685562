"""Which tables and columns an asker may see."""

from dataclasses import dataclass

from data.catalog import matches_any_pattern


@dataclass(frozen=True)
class Grant:
    tables: tuple[str, ...] = ("*",)
    """Shell patterns over `schema.table`."""
    hidden: tuple[str, ...] = ()
    """Shell patterns over `column`, `table.column` or `schema.table.column`."""

    def shows(self, table: str, column: str = "") -> bool:
        return matches_any_pattern(table, self.tables) and not (column and _ends_like(f"{table}.{column}", self.hidden))

    def shows_whole(self, table: str) -> bool:
        """Whether a column that the table gains is shown too, as far as a name without a dot goes."""
        owners = tuple(it[:at] for it in self.hidden for at, sign in enumerate(it) if sign == ".")
        return self.shows(table) and all("." in it for it in self.hidden) and not _ends_like(table, owners)


@dataclass(frozen=True)
class Policy:
    clauses: frozenset[frozenset[Grant]] = frozenset()
    """Every clause must allow a thing, and does if one of its grants does. With none, there is no restriction."""

    @classmethod
    def from_grants(cls, *grants: Grant) -> "Policy":
        return cls(frozenset([frozenset(grants)]))

    def __and__(self, other: "Policy") -> "Policy":
        return Policy(self.clauses | other.clauses)

    def allows(self, schema: str, table: str, column: str = "") -> bool:
        return all(any(it.shows(f"{schema}.{table}", column) for it in clause) for clause in self.clauses)

    @property
    def hides_columns(self) -> bool:
        return any(it.hidden for clause in self.clauses for it in clause)

    def allows_all_columns(self, schema: str, table: str) -> bool:
        return all(any(it.shows_whole(f"{schema}.{table}") for it in clause) for clause in self.clauses)


def _ends_like(name: str, patterns: tuple[str, ...]) -> bool:
    return matches_any_pattern(name, [*patterns, *(f"*.{it}" for it in patterns)])
