"""An answer's sections as team.db keeps them: each one's query and title, and none of its figures."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter
from sqlglot import exp

from kg.semantic.query import MetricQuery
from kg.text.normalize import find_frozen_period

_YEAR = re.compile(r"\b(?:19|20)\d\d\b")


@dataclass(frozen=True)
class Lead:
    """A way in which values stand out in a result: by a column's highest or lowest figures, or by coming first."""

    column: str = ""
    """Empty for the order of the rows."""
    is_lowest: bool = False


@dataclass(frozen=True)
class Choice:
    """Values from a column of the first section's result, to which a later section is limited."""

    column: str
    values: tuple[str, ...]
    leads: tuple[Lead, ...] = ()
    """How they stood out when they were chosen."""


@dataclass(frozen=True)
class SavedSection:
    """One section of an answer, to be run again. Its fields are stored and exported, so their names must not change."""

    sql: str
    request: str = ""
    """Its metric query as JSON, if it has one. A relative period stays relative."""
    explain_change: bool = False
    """It analysed why the metric changed, and did not just run the metric query."""
    title: str = ""
    """For a metric query, this names the dates of the stored SQL."""
    trust: str = ""
    explanation: str = ""
    assumptions: tuple[str, ...] = ()
    choices: tuple[Choice, ...] = ()
    overview_day: str = ""
    """In an overview, the day on which it was made. It is worked out anew from the question, and not from its SQL."""

    @property
    def metric_query(self) -> MetricQuery | None:
        return MetricQuery.model_validate_json(self.request) if self.request else None

    def has_fixed_dates(self, position: int, parse: Callable[[str], exp.Expr]) -> bool:
        """Return whether written SQL may have fixed dates. A later section may have nothing to do with time."""
        return position == 0 or any(_YEAR.match(literal.name) for literal in parse(self.sql).find_all(exp.Literal))


_SECTIONS = TypeAdapter(tuple[SavedSection, ...])


def encode_sections(sections: Sequence[SavedSection]) -> str:
    """Return sections as JSON, or an empty text if there are none."""
    return _SECTIONS.dump_json(tuple(sections), exclude_defaults=True).decode() if sections else ""


def decode_sections(text: str) -> tuple[SavedSection, ...]:
    """Read what `encode_sections` wrote. Raises `ValueError` for anything else."""
    return _SECTIONS.validate_json(text) if text else ()


def find_frozen_section(
    question: str, sections: Sequence[SavedSection], parse: Callable[[str], exp.Expr]
) -> tuple[int, str] | None:
    """Return the position of a section that would not move on with the question's relative period, and that period."""
    for position, section in enumerate(sections):
        if not section.sql or section.overview_day:
            continue
        tree = parse(section.sql)
        if metric_query := section.metric_query:
            is_fixed = len(sections) > 1 and bool(_YEAR.search(metric_query.period))
        else:
            is_fixed = section.has_fixed_dates(position, parse)
        has_chosen_date = any(_YEAR.match(value) for choice in section.choices for value in choice.values)
        if is_fixed and not has_chosen_date and (period := find_frozen_period(question, tree)):
            return position, period
    return None
