"""The rules that build a metric query from a question's parts.

Each rule takes the parts that it understands, wherever they stand, and edits the query. It raises `NoReading` if they
make no sense together. A reading counts only if no part is left at the end.
"""

from collections.abc import Callable

from kg.metric_questions.parts import Reading, require
from kg.metric_questions.rules import (
    comparisons,
    groups,
    measures,
    periods,
    quotients,
    rankings,
    records,
    restrictions,
    shares,
    thresholds,
    windows,
)

RULES: tuple[Callable[[Reading], None], ...] = (
    measures.read_measure,
    windows.read_rolling_length,
    thresholds.read_bounds,
    records.read_key,
    comparisons.read_side_by_side,
    measures.read_other_metrics,
    quotients.read_quotient,
    periods.read_periods,
    windows.read_average,
    records.read_records,
    groups.read_subjects,
    groups.read_groups,
    restrictions.read_restrictions,
    groups.apply_groups,
    windows.read_windows,
    comparisons.read_growth,
    shares.read_share,
    records.rank_records,
    rankings.read_ranking,
    thresholds.read_count,
    quotients.fit_denominator,
    measures.check_measure,
)


def apply_rules(reading: Reading) -> None:
    for rule in RULES:
        rule(reading)
    require(reading.is_complete)
