"""Access policies, which say what tables and columns a user may see."""

import fnmatch
import glob
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

from data.catalog import Table, matches_any_pattern


@dataclass(frozen=True)
class Grant:
    """Permission to read some tables, except for their hidden columns."""

    tables: tuple[str, ...] = ("*",)
    """Shell patterns over `schema.table`."""
    hidden: tuple[str, ...] = ()
    """Shell patterns over `column`, `table.column` or `schema.table.column`."""
    former_columns: tuple[tuple[str, str], ...] = ()
    """The `schema.table` and name of hidden columns that no longer exist. Stored text may still mention them."""

    def hide_columns(self, table: str, columns: Iterable[str], former: Iterable[str]) -> "Grant":
        """Return a grant that also hides these present and former columns of a table, by their exact names."""
        former_columns = [(table, column) for column in former]
        names = [*columns, *(column for _, column in former_columns)]
        return replace(
            self,
            hidden=(*self.hidden, *(glob.escape(f"{table}.{name}") for name in names)),
            former_columns=(*self.former_columns, *former_columns),
        )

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

    @property
    def allows_everything(self) -> bool:
        return all(any("*" in grant.tables and not grant.hidden for grant in clause) for clause in self.clauses)

    @property
    def former_columns(self) -> set[tuple[str, str]]:
        """The `schema.table` and name of the columns that no longer exist, and that stay hidden."""
        candidates = {column for clause in self.clauses for grant in clause for column in grant.former_columns}
        return {(table, column) for table, column in candidates if not self._shows(table, column)}

    def allows(self, schema: str, table: str, column: str | None = None) -> bool:
        """Return whether a table, or one of its columns, may be read."""
        return self._shows(f"{schema}.{table}", column)

    def list_allowed_columns(self, table: Table) -> list[str]:
        """Return the names of the columns that may be read.

        A column is hidden whole if any field in it is. A wildcard table shows only what all the tables behind it do.
        """
        names = [table.name, *([*table.wildcard.shards, *table.wildcard.others] if table.wildcard else [])]
        hidden = {
            column.top_level_name
            for column in table.columns
            if not all(self.allows(table.schema, name, column.name) for name in names)
        }
        return [column.name for column in table.columns if column.top_level_name not in hidden]

    def allows_all_columns(self, schema: str, table: str) -> bool:
        """Return whether every column may be read, including any that the catalog does not list yet."""
        return all(any(grant.shows_all_columns(f"{schema}.{table}") for grant in clause) for clause in self.clauses)

    def _shows(self, table: str, column: str | None) -> bool:
        return all(any(grant.shows(table, column) for grant in clause) for clause in self.clauses)


def select_hidden_columns(patterns: Iterable[str], table: str, columns: Iterable[str]) -> set[str]:
    """Return the columns of a table, given as `schema.table`, that any of these hiding patterns matches."""
    patterns = tuple(patterns)
    return {column for column in columns if _matches_last_parts(f"{table}.{column}", patterns)}


def _list_dotted_prefixes(pattern: str) -> list[str]:
    """Return the text before each dot: "a" and "a.b" for "a.b.c"."""
    return [pattern[:index] for index, character in enumerate(pattern) if character == "."]


def _matches_last_parts(name: str, patterns: tuple[str, ...]) -> bool:
    """Return whether a pattern matches the whole dotted name, or everything after one of its dots."""
    return bool(patterns) and _compile_last_parts(patterns).match(name.lower()) is not None


@lru_cache(maxsize=1024)
def _compile_last_parts(patterns: tuple[str, ...]) -> re.Pattern[str]:
    """Compile the patterns into one expression, because it is tried on every column of the warehouse."""
    return re.compile(
        "|".join(fnmatch.translate(start + pattern.lower()) for pattern in patterns for start in ("", "*."))
    )
