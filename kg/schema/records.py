"""Plain records that the build writes and search reads."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SearchProfile:
    login: str = ""
    """Their name or email address in the query log."""
    channel: str = ""
    people: tuple[str, ...] = ()
    """The channel's logins."""
    tables: tuple[str, ...] = ()
    """Tables that are named for the channel."""


NOBODY = SearchProfile()


@dataclass(frozen=True)
class JargonTerm:
    term: str
    meaning: str
    table: str
    found_in: str


@dataclass(frozen=True, order=True)
class Link:
    """Two tables, by label, and the pairs of columns that are equal. A declared key points left to right."""

    left: str
    right: str
    pairs: tuple[tuple[str, str], ...]

    def get_columns(self, table: str) -> list[str]:
        return [pair[side] for side, end in enumerate((self.left, self.right)) if end == table for pair in self.pairs]

    def get_other_table(self, table: str) -> str:
        return self.right if table == self.left else self.left

    def flip(self) -> "Link":
        return Link(self.right, self.left, tuple(sorted((b, a) for a, b in self.pairs)))


@dataclass(frozen=True)
class Join:
    link: Link
    declared: bool
    uses: int

    def __str__(self) -> str:
        link = self.link
        return " AND ".join(f"{link.left}.{a} = {link.right}.{b}" for a, b in link.pairs)


@dataclass(frozen=True)
class Example:
    question: str
    sql: str
    tables: list[str]
    verified_by: str = ""
    users: int = 0
    synthetic: bool = False
