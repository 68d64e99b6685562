"""Names the rows of a result as people would: a person by their full name, and with a key only if that is needed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from agents.results.formatting import format_label
from data.results import Cell
from kg.semantic.columns import OutputColumn
from kg.text.tokens import split_words

_NAME_PARTS = ("firstname", "middlename", "lastname", "givenname", "familyname", "forename", "surname")


@dataclass(frozen=True)
class Grouping:
    """The columns of a result that stand for one dimension, or for the grain."""

    name: str
    """As the metric query has it."""
    labels: tuple[int, ...]
    """The positions of the columns that name a group."""
    keys: tuple[int, ...] = ()
    """The positions of the columns that only keep groups of the same name apart."""

    def read(self, row: Sequence[Cell]) -> tuple[Cell, ...]:
        """Return the cells that identify a row's group."""
        return tuple(row[position] for position in (*self.keys, *self.labels))


def group_columns(positions: Sequence[int], columns: Sequence[OutputColumn]) -> list[Grouping]:
    """Return a grouping for each of these columns, except that the parts of a person's name make up one."""
    name_parts = tuple(position for position in positions if _is_name_part(columns[position].name))
    groupings = []
    for position in positions:
        if len(name_parts) < 2 or position not in name_parts:
            groupings.append(Grouping(columns[position].name, (position,)))
        elif position == name_parts[0]:
            groupings.append(Grouping("name", name_parts))
    return groupings


def name_rows(
    rows: Sequence[Sequence[Cell]], groupings: Sequence[Grouping], columns: Sequence[OutputColumn], year_start: int = 1
) -> list[str]:
    """Return the name of each row by these groupings."""
    names = [_name_groups(rows, grouping, columns, year_start) for grouping in groupings]
    return [" / ".join(parts) for parts in zip(*names, strict=True)] if names else [""] * len(rows)


def _name_groups(
    rows: Sequence[Sequence[Cell]], grouping: Grouping, columns: Sequence[OutputColumn], year_start: int
) -> list[str]:
    def join(row: Sequence[Cell], positions: tuple[int, ...]) -> str:
        filled = [position for position in positions if row[position] is not None] or positions[:1]
        return " ".join(format_label(row[position], columns[position], year_start).strip() for position in filled)

    rows_by_group = {grouping.read(row): row for row in rows}
    names = {group: join(row, grouping.labels) for group, row in rows_by_group.items()}
    uses = Counter(names.values())
    for group, row in rows_by_group.items():
        if grouping.keys and uses[names[group]] > 1:
            names[group] += f" (#{join(row, grouping.keys)})"
    return [names[grouping.read(row)] for row in rows]


def _is_name_part(column: str) -> bool:
    return "".join(split_words(column)).endswith(_NAME_PARTS)
