"""Compare a result with the gold one, allowing their figures to differ a little or by rounding."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from agents.evaluation.columns import Column, Number, count_places
from agents.results.compare import round_cell
from agents.results.formatting import is_number
from data.results import Cell

MAX_RELATIVE_GAP = 0.01
"""Figures that are further apart than this share are close only if one is the other rounded."""
_MAX_PAIRED_ROWS = 1000
"""Trying every pairing takes quadratic time, so more rows with the same labels are paired only by sorting."""
_FLOAT_NOISE = 1e-13

_Figures = tuple[Number, ...]


@dataclass(frozen=True)
class ColumnPair:
    """A gold column, and a column of the result that may stand for it."""

    gold: Column
    given: Column
    tolerance: float | None
    """The most by which two figures may differ. None allows rounding, and nothing else."""

    @property
    def is_exact(self) -> bool:
        return self.gold.is_exact or self.given.is_exact

    @property
    def rounding_error(self) -> float:
        return max(self.gold.rounding_error, self.given.rounding_error)

    def agrees(self, gold: Cell, given: Cell) -> bool:
        """Return whether two cells are equal, or are figures that are close enough."""
        if round_cell(gold) == round_cell(given):
            return True
        if self.is_exact or not is_number(gold) or not is_number(given):
            return False
        size = max(abs(float(gold)), abs(float(given)))
        gap = abs(float(gold) - float(given)) - size * _FLOAT_NOISE
        whole_count = sum(count_places(figure) == 0 for figure in (gold, given))
        if whole_count == 2 or (whole_count == 1 and gap > 0.5):
            return False
        if self.tolerance is None:
            return gap <= self.rounding_error
        return gap <= min(self.tolerance, max(self.rounding_error, size * MAX_RELATIVE_GAP))


def match_columns(given: list[Column], gold: list[Column], tolerance: float | None) -> list[ColumnPair] | None:
    """Pair each gold column with a given one so that all rows agree, or return None if that cannot be done."""
    candidates = [
        [pair for column in given if rows_agree([pair := ColumnPair(wanted, column, tolerance)])] for wanted in gold
    ]
    return next(_extend_match([], candidates), None) if all(candidates) else None


def rows_agree(pairs: list[ColumnPair]) -> bool:
    """Return whether each gold row has a given row of its own that agrees with it in these columns."""
    gold_groups = _group_by_labels([pair.gold for pair in pairs], pairs)
    given_groups = _group_by_labels([pair.given for pair in pairs], pairs)
    return gold_groups.keys() == given_groups.keys() and all(
        _can_pair_rows(rows, given_groups[labels], pairs) for labels, rows in gold_groups.items()
    )


def find_rounding_tolerance(given: list[Column], gold: list[Column]) -> float | None:
    """Return the tolerance that passes results which differ only by rounding, or None if they differ by more."""
    pairs = match_columns(given, gold, None)
    if not pairs:
        return None
    errors = sorted({pair.rounding_error for pair in pairs if not pair.is_exact})
    return next((error for error in errors if match_columns(given, gold, error)), None)


def _extend_match(matched: list[ColumnPair], candidates: list[list[ColumnPair]]) -> Iterator[list[ColumnPair]]:
    if len(matched) == len(candidates):
        yield matched
        return
    tried: list[list[Cell]] = []
    for pair in candidates[len(matched)]:
        if pair.given.cells in tried or any(pair.given is used.given for used in matched):
            continue
        tried.append(pair.given.cells)
        if not matched or rows_agree([*matched, pair]):
            yield from _extend_match([*matched, pair], candidates)


def _group_by_labels(columns: list[Column], pairs: list[ColumnPair]) -> dict[tuple[object, ...], list[_Figures]]:
    """Group rows by the cells that must be equal, and keep their other figures, with 0 in the place of a label."""
    are_exact = [pair.is_exact for pair in pairs]
    groups = defaultdict(list)
    for row in zip(*(column.cells for column in columns), strict=True):
        labels: list[object] = []
        figures: list[Number] = []
        for cell, is_exact in zip(row, are_exact, strict=True):
            figure = cell if is_number(cell) and not is_exact else None
            labels.append(round_cell(cell) if figure is None else ...)
            figures.append(figure or 0)
        groups[tuple(labels)].append(tuple(figures))
    return groups


def _can_pair_rows(gold: list[_Figures], given: list[_Figures], pairs: list[ColumnPair]) -> bool:
    def agree(gold_row: _Figures, given_row: _Figures) -> bool:
        return all(map(ColumnPair.agrees, pairs, gold_row, given_row))

    if len(gold) != len(given):
        return False
    if all(map(agree, sorted(gold), sorted(given))):
        return True
    if len(pairs) == 1 or len(gold) > _MAX_PAIRED_ROWS:
        return False
    # Rounding makes ties, so rows with several figures may sort differently on the two sides.
    agreements = csr_array([[agree(gold_row, given_row) for given_row in given] for gold_row in gold])
    return bool((maximum_bipartite_matching(agreements) >= 0).all())
