"""Plain records that the build, the graph and search share."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SearchProfile:
    """Who is asking and where, so that search can favour the tables that they are likely to mean."""

    login: str = ""
    """The asker's name or email address in the query log."""
    channel: str = ""
    people: tuple[str, ...] = ()
    """The logins of the people who belong to the channel."""
    tables: tuple[str, ...] = ()
    """The tables that the settings name for the channel."""


ANONYMOUS_PROFILE = SearchProfile()
"""The profile of an unknown asker, which favours no tables."""


@dataclass(frozen=True)
class JargonTerm:
    """A term that a description or a past question defines in passing."""

    term: str
    meaning: str
    table: str
    """The label of the table that the definition belongs to."""
    found_in: str
    """Where it was found, to show as its author: a table's label, `table.column`, or "a past question"."""

    def is_from_column(self, column_name: str) -> bool:
        """Return whether it was found in the description of this column of its table."""
        return self.found_in.lower() == self.format_column(self.table, column_name).lower()

    @staticmethod
    def format_column(table: str, column_name: str) -> str:
        """Return `found_in` for a term in a column's description."""
        return f"{table}.{column_name}"


@dataclass(frozen=True, order=True)
class Link:
    """A way to join two tables, given by their labels. A foreign key points from `left` to `right`."""

    left: str
    right: str
    pairs: tuple[tuple[str, str], ...]
    """Each column of `left` with the column of `right` that it equals, in sorted order."""

    def get_columns(self, table: str) -> list[str]:
        """Return the columns of `table` that the link uses. In a self-join, these are the columns of both sides."""
        columns = []
        if table == self.left:
            columns += [left_column for left_column, _ in self.pairs]
        if table == self.right:
            columns += [right_column for _, right_column in self.pairs]
        return columns

    def get_other_table(self, table: str) -> str:
        return self.right if table == self.left else self.left

    def flip(self) -> "Link":
        """Return the same link in the opposite direction."""
        pairs = sorted((right_column, left_column) for left_column, right_column in self.pairs)
        return Link(self.right, self.left, tuple(pairs))


@dataclass(frozen=True)
class Join:
    """A link between two tables, with the evidence for it. As text, it is the join condition."""

    link: Link
    declared: bool
    """Whether a foreign key declares it."""
    uses: int
    """The number of past queries that use it."""

    def __str__(self) -> str:
        link = self.link
        return " AND ".join(
            f"{link.left}.{left_column} = {link.right}.{right_column}" for left_column, right_column in link.pairs
        )


@dataclass(frozen=True)
class Example:
    """A query that shows how some tables are used. graph.db stores these fields by name."""

    question: str
    """The question that it answers. Most logged queries have none."""
    sql: str
    tables: list[str]
    """The labels of the tables that it reads."""
    verified_by: str = ""
    users: int = 0
    """The number of people who ran it."""
    synthetic: bool = False
    """Whether the build made it from a template."""
