"""The transforms of a metric query, in the order in which they apply. Each does nothing unless the query asks for it.

A figure transform changes what is computed for each row, or adds columns beside it. A row transform then picks rows.
"""

from collections.abc import Callable

from kg.semantic.plan import Figure, Plan, Rows
from kg.semantic.transforms import average, compare, count_groups, rolling, running, share, thresholds, top

FIGURE_TRANSFORMS: tuple[Callable[[Figure, Plan], Figure], ...] = (
    average.average_per_unit,
    running.add_running_total,
    rolling.add_rolling_mean,
    share.add_share,
    compare.add_comparison,
)
ROW_TRANSFORMS: tuple[Callable[[Rows, Plan], Rows], ...] = (
    thresholds.keep_groups_over_thresholds,
    top.keep_top_rows,
    count_groups.count_groups,
)
