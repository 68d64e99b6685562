"""Access policies, which say what tables and columns a user may see."""

from dataclasses import dataclass

from data.catalog import matches_any_pattern


@dataclass(frozen=True)
class Grant:
    """Permission to read some tables, except for their hidden columns."""

    tables: tuple[str, ...] = ("*",)
    """Shell patterns over `schema.table`."""
    hidden: tuple[str, ...] = ()
    """Shell patterns over `column`, `table.column` or `schema.table.column`."""

    def shows(self, table: str, column: str | None = None) -> bool:
        """Return whether the grant covers a table, given as `schema.table`, or one of its columns."""
        if not matches_any_pattern(table, self.tables):
            return False
        return not column or not _matches_last_parts(f"{table}.{column}", self.hidden)

    def shows_all_columns(self, table: str) -> bool:
        """Return whether every column is shown, even one that the table gains later (unless its name has a dot)."""
        if not self.shows(table):
            return False
        if any("." not in pattern for pattern in self.hidden):  # Such a pattern applies to every table.
            return False
        table_patterns = tuple(prefix for pattern in self.hidden for prefix in _list_dotted_prefixes(pattern))
        return not _matches_last_parts(table, table_patterns)


@dataclass(frozen=True)
class Policy:
    """A combination of grants. `a & b` allows only what both policies allow, and `Policy()` allows everything."""

    clauses: frozenset[frozenset[Grant]] = frozenset()
    """Something is allowed if every clause has at least one grant that shows it."""

    @classmethod
    def from_grants(cls, *grants: Grant) -> "Policy":
        """Return a policy that allows whatever any of the grants shows."""
        return cls(frozenset([frozenset(grants)]))

    def __and__(self, other: "Policy") -> "Policy":
        return Policy(self.clauses | other.clauses)

    @property
    def hides_columns(self) -> bool:
        return any(grant.hidden for clause in self.clauses for grant in clause)

    def allows(self, schema: str, table: str, column: str | None = None) -> bool:
        """Return whether a table, or one of its columns, may be read."""
        return all(any(grant.shows(f"{schema}.{table}", column) for grant in clause) for clause in self.clauses)

    def allows_all_columns(self, schema: str, table: str) -> bool:
        """Return whether every column may be read, including any that the catalog does not list yet."""
        return all(any(grant.shows_all_columns(f"{schema}.{table}") for grant in clause) for clause in self.clauses)


def _list_dotted_prefixes(pattern: str) -> list[str]:
    """Return the text before each dot: "a" and "a.b" for "a.b.c"."""
    return [pattern[:index] for index, character in enumerate(pattern) if character == "."]


def _matches_last_parts(name: str, patterns: tuple[str, ...]) -> bool:
    """Return whether a pattern matches the whole dotted name, or everything after one of its dots."""
    return matches_any_pattern(name, [*patterns, *(f"*.{pattern}" for pattern in patterns)])
