"""Chooses the change that a digest leads with."""

from agents.core.run_context import RunContext
from agents.watch.digest.rows import DigestRow
from agents.writer.figures import are_level
from kg.semantic.measures import expand_metric, is_count, is_quantity

_MIN_COUNT = 30
_MIN_SHARE_OF_LARGEST = 0.1


def find_mover(rows: list[DigestRow], run: RunContext) -> DigestRow | None:
    """Return the row that changed most against the period before, relative to its size, unless that size is tiny.

    A growth rate or a running total is made from other periods, so its change counts only if no other metric has one.
    """
    moved = [
        row
        for row in rows
        if row.now and row.previous and row.compute_change(row.previous)[1]
        if not are_level(row.now.value, row.previous.value)
        if len(rows) == 1 or not _is_tiny(row, rows, run)
    ]
    plain = [row for row in moved if not any(source.timings for source in row.key.sources)]
    return max(plain or moved, key=lambda row: abs(row.compute_change(row.previous)[1] or 0), default=None)


def _is_tiny(row: DigestRow, rows: list[DigestRow], run: RunContext) -> bool:
    """Return whether a row is a handful in both periods, or a sum that is dwarfed by another in the same unit."""
    model = run.view.semantic_model
    if is_count(row.key.metric, model.dialect):
        return _measure_size(row) < _MIN_COUNT
    sums = [other for other in rows if is_quantity(expand_metric(other.key.metric, model, []), model.dialect)]
    unit = row.key.metric.unit
    if not unit or not any(other is row for other in sums):
        return False
    largest = max(_measure_size(other) for other in sums if other.key.metric.unit == unit)
    return _measure_size(row) < _MIN_SHARE_OF_LARGEST * largest


def _measure_size(row: DigestRow) -> float:
    return max((abs(float(figure.value)) for figure in (row.now, row.previous) if figure), default=0.0)
