"""What the compiler and the transforms share while they work on one metric query."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date

from sqlglot import exp

from kg.semantic.columns import OutputColumn
from kg.semantic.frames import Frame
from kg.semantic.query import MetricQuery
from kg.semantic.spec import Metric
from kg.semantic.statement import Statement
from kg.semantic.totals import Totals


@dataclass
class Plan:
    """One query's frame and totals, and what the transforms report about them."""

    query: MetricQuery
    statement: Statement
    frame: Frame
    totals: Totals
    key_names: dict[str, list[str]]
    """The names of the columns for the grain and for each dimension."""
    stored_grain: str
    """The coarsest grain at which the metrics' times are stored."""
    first_day: date | None
    """Where the data starts, as far as a mean is concerned."""
    is_cut_for_comparison: bool
    other_frame: Frame | None = None
    """In a comparison, the frame that the query's own is compared with."""
    notes: list[str] = field(default_factory=list)
    """What a reader could not tell from the figures."""


@dataclass(frozen=True)
class Figure:
    """One metric as the transforms so far have shaped it."""

    metric: Metric
    column: OutputColumn
    read: Callable[[Frame], exp.Expr]
    """Returns its SQL over any frame. A later transform calls this, so that it recomputes and never adds figures up."""
    before: dict[OutputColumn, exp.Expr] = field(default_factory=dict)
    """Further columns that stand before its own."""
    after: dict[OutputColumn, exp.Expr] = field(default_factory=dict)


@dataclass(frozen=True)
class Rows:
    """A SELECT with no ORDER BY, and its columns."""

    select: exp.Select
    columns: list[OutputColumn]

    def wrap(self, name: str, statement: Statement) -> exp.Select:
        """Make these rows a CTE, and return a SELECT of all their columns from it."""
        cte = statement.add_cte(name, self.select)
        return statement.select_from(cte, {column.name: statement.column(column.name) for column in self.columns})
