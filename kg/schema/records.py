"""Plain records that the build writes and search reads."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Asker:
    login: str = ""
    """Their name or email address in the query log."""
    channel: str = ""
    people: tuple[str, ...] = ()
    """The channel's logins."""
    tables: tuple[str, ...] = ()
    """Tables that are named for the channel."""


NOBODY = Asker()


@dataclass(frozen=True)
class Mined:
    term: str
    meaning: str
    table: str
    place: str


@dataclass(frozen=True, order=True)
class Link:
    """Two tables, by label, and the pairs of columns that are equal. A declared key points left to right."""

    left: str
    right: str
    pairs: tuple[tuple[str, str], ...]

    def columns_of(self, table: str) -> list[str]:
        return [pair[side] for side, end in enumerate((self.left, self.right)) if end == table for pair in self.pairs]

    def other(self, table: str) -> str:
        return self.right if table == self.left else self.left

    def flipped(self) -> "Link":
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
