"""States what a metric query's result shows. Code writes every word, so no model is called."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple

from agents.core.answer import QueryResult
from agents.results.formatting import clip, format_cell
from agents.results.periods import format_bucket, is_partly_counted, is_under_way, parse_first_day
from agents.results.row_names import Grouping, name_rows
from agents.writer.figures import Figures, are_level, join_words
from agents.writer.record_summary import describe_records
from data.results import Cell
from kg.metric_questions.to_text import format_metric
from kg.semantic.columns import ColumnRole, find_metric_columns
from kg.semantic.compiler import CompiledQuery
from kg.semantic.measures import are_additive, expand_metric, is_quantity
from kg.semantic.model import SemanticModel
from kg.semantic.query import MetricQuery
from kg.semantic.units import SHARE

MAX_NAME_CHARACTERS = 100
MAX_NAMED = 3
"""How many tied rows, or parent groups, are named."""


class _Row(NamedTuple):
    name: str
    cells: list[Cell]


def state_finding(answered: QueryResult, compiled: CompiledQuery, model: SemanticModel, today: date) -> str:
    """Return the figure if there is one, and otherwise what stands out among the rows."""
    query = answered.metric_query
    assert query
    assert answered.result
    if not answered.result.rows:
        return "there are none" if query.thresholds or query.records else "no rows match"
    if query.records:
        return describe_records(answered, query, query.records)
    names = [format_metric(name, model) for name in dict.fromkeys(query.metrics)]
    finding = _Finding(answered, query, names, is_total(query, compiled, model), today)
    return finding.state(answered.result.rows, is_truncated=answered.result.truncated)


def is_total(query: MetricQuery, compiled: CompiledQuery, model: SemanticModel) -> bool:
    """Return whether every metric is a sum or a count, whose groups add up to the whole."""
    formulas = (expand_metric(model.get_metric(name), model, []) for name in query.metrics)
    are_quantities = all(is_quantity(formula, model.dialect) for formula in formulas)
    return are_quantities and are_additive(compiled.measures, model.dialect)


@dataclass(frozen=True)
class _Finding:
    answered: QueryResult
    query: MetricQuery
    metric_names: list[str]
    is_total: bool
    today: date

    @cached_property
    def _metrics(self) -> list[Figures]:
        columns = self.answered.columns
        return [Figures(positions, columns) for positions in find_metric_columns(columns).values()]

    @property
    def _first(self) -> Figures:
        return self._metrics[0]

    def state(self, rows: list[list[Cell]], *, is_truncated: bool) -> str:
        query = self.query
        groupings = self.answered.groupings
        if not groupings:
            return self._describe(rows[0])
        parents = query.limit_within or (query.share.within if query.share and not query.grain else [])
        if is_truncated:
            text = f"more than {len(rows):,} rows, of which only the first {len(rows):,} were fetched"
            is_sorted = not (query.grain or parents or query.uses_date_parts)
            return f"{text}; {self._rank(self._name(rows, groupings), is_whole=False)}" if is_sorted else text
        if parents and len(groupings) > len(parents):
            return self._rank_within(rows, parents)
        picks_rows = query.order or query.limit or (query.thresholds and not query.count_groups)
        if query.grain and not picks_rows:
            return self._follow_series(rows, groupings[1:])

        named = self._name(rows, groupings)
        text = self._compare_groups(named)
        if query.thresholds and not query.count_groups and not query.limit:
            return f"there {'is 1' if len(rows) == 1 else f'are {len(rows):,}'}; {text}"
        if 1 < query.limit < len(rows):
            return f"{text}; with ties, that makes {len(rows):,} rows"
        return text

    def _describe(self, cells: list[Cell]) -> str:
        """Return all the figures of a row, with the metrics' names if there are several."""
        texts = [figures.describe(cells) for figures in self._metrics]
        if len(texts) == 1:
            return texts[0]
        named = [f"{name} {text}" for name, text in zip(self.metric_names, texts, strict=True)]
        return "; ".join(named) if self.query.compare else join_words(named)

    def _name(self, rows: list[list[Cell]], groupings: list[Grouping]) -> list[_Row]:
        others = [grouping for grouping in groupings if grouping.name != self.query.grain]
        names = name_rows(rows, others, self.answered.columns)
        named = []
        for name, cells in zip(names, rows, strict=True):
            parts = [self._name_period(cells)] if len(others) < len(groupings) else []
            if others:
                parts.append(clip(name, MAX_NAME_CHARACTERS))
            named.append(_Row(" / ".join(parts), cells))
        return named

    def _name_period(self, cells: list[Cell]) -> str:
        grain = self.query.grain
        first_day = parse_first_day(cells[0])
        if not first_day:
            return format_cell(cells[0])
        name = format_bucket(first_day, grain, self.answered.year_start)
        if grain == "week":
            name = f"the week of {name}"
        if is_under_way(first_day, grain, self.today):
            return f"{name} so far"
        return f"part of {name}" if self._is_partial(cells) else name

    def _is_partial(self, cells: list[Cell]) -> bool:
        first_day = parse_first_day(cells[0])
        answered = self.answered
        return not first_day or is_partly_counted(
            first_day, self.query.grain, answered.period, answered.date_ranges, self.today
        )

    def _compare_groups(self, rows: list[_Row]) -> str:
        if len(rows) == 1:
            is_picked = self.query.limit or self.query.thresholds or self.query.grain
            return f"{rows[0].name}{', with' if is_picked else ':'} {self._describe(rows[0].cells)}"
        if self.query.compare and not (self.query.order or self.query.limit or self.query.count_groups):
            return self._find_movers(rows)
        if self.query.order and (leaders := self._pick_leaders(rows)[0]) and any(map(self._is_unnamed, leaders)):
            named = [row for row in rows if not self._is_unnamed(row)]
            return f"leaving out the rows with no value, {self._rank(named, is_whole=False)}"
        return self._rank(rows, is_whole=not (self.query.limit or self.query.thresholds))

    def _is_unnamed(self, row: _Row) -> bool:
        return all(cell is None for grouping in self.answered.groupings for cell in grouping.read(row.cells))

    def _split_leaders(self, rows: list[_Row], role: ColumnRole, *, is_lowest: bool) -> tuple[list[_Row], list[_Row]]:
        """Return the rows that tie for first place, and the others in order. Rows without a figure are left out."""

        def read(row: _Row) -> float:
            return float(self._first.read(row.cells, role) or 0)

        filled = [row for row in rows if self._first.read(row.cells, role) is not None]
        ranked = sorted(filled, key=read, reverse=not is_lowest)
        count = len([row for row in ranked if are_level(read(row), read(ranked[0]))])
        return ranked[:count], ranked[count:]

    @property
    def _ranked_by(self) -> ColumnRole:
        query = self.query
        if query.count_groups:
            return "value"
        is_share_of_each = query.share and query.share.of and not (query.order or query.limit)
        return "share" if is_share_of_each else query.rank_by

    def _pick_leaders(self, rows: list[_Row]) -> tuple[list[_Row], list[_Row]]:
        return self._split_leaders(rows, self._ranked_by, is_lowest=self.query.order == "lowest")

    def _describe_leaders(self, leaders: list[_Row]) -> str:
        """Return words such as "North is highest at 80" or "North and South tie for highest at 80"."""
        place: str = self.query.order or "highest"
        cells = leaders[0].cells
        if self.query.rank_by != "value":
            place = f"{place} by {'change' if self.query.rank_by == 'change' else 'growth'}"
        elif len(self._metrics) > 1:
            place = f"{place} by {self.metric_names[0]}"
        if len(leaders) == 1 and self.query.rank_by != "value":
            return f"{leaders[0].name} is {place}, with {self._first.describe(cells)}"
        if len(leaders) == 1:
            return f"{leaders[0].name} is {place} at {self._first.describe(cells)}"
        return f"{_list_names(leaders)} tie for {place} at {self._first.format(cells, self._ranked_by)}"

    def _rank(self, rows: list[_Row], *, is_whole: bool) -> str:
        """Name the first and the second place. `is_whole` means that no group is missing from the rows."""
        leaders, others = self._pick_leaders(rows)
        if not leaders:
            return "no row has a value"
        text = self._describe_leaders(leaders)
        if len(leaders) > 1 or not others:
            return text
        values = [float(self._first.read(row.cells) or 0) for row in rows]
        is_plain = not (self.query.has_figure_transform or self.query.count_groups)
        if is_whole and is_plain and self.is_total and min(values) >= 0:
            share = float(self._first.read(leaders[0].cells) or 0) / sum(values)
            text += f" ({format_cell(share, '', SHARE)} of the total)"
        seconds, _ = self._pick_leaders(others)
        if len(seconds) > 1:
            return f"{text}, then {_list_names(seconds)}, which tie"
        separator = ";" if self.query.compare else ","
        return f"{text}{separator} then {seconds[0].name} at {self._first.describe(seconds[0].cells)}"

    def _rank_within(self, rows: list[list[Cell]], parent_names: list[str]) -> str:
        """Name the first of each parent group, or of the latest periods."""
        parents = [grouping for grouping in self.answered.groupings if grouping.name in parent_names]
        children = [grouping for grouping in self.answered.groupings if grouping not in parents]
        families: defaultdict[str, list[_Row]] = defaultdict(list)
        for parent, child in zip(self._name(rows, parents), self._name(rows, children), strict=True):
            families[parent.name].append(child)
        is_by_period = self.query.grain in parent_names
        shown = list(families)[-MAX_NAMED:] if is_by_period else list(families)[:MAX_NAMED]
        leaders = {parent: self._pick_leaders(families[parent])[0] for parent in shown}
        parts = [f"in {parent}, {self._describe_leaders(first)}" for parent, first in leaders.items() if first]
        if len(families) > MAX_NAMED:
            parts.append(f"the table has {len(families) - MAX_NAMED:,} more")
        if self.query.limit and any(len(family) > self.query.limit for family in families.values()):
            parts.append("rows that tie for the last place are all listed")
        return "; ".join(parts) or "no row has a value"

    def _find_movers(self, rows: list[_Row]) -> str:
        """Say how many groups rose, and which moved most in each direction."""
        risen = [row for row in rows if self._first.find_direction(row.cells) > 0]
        fallen = [row for row in rows if self._first.find_direction(row.cells) < 0]
        subject = f"{self.metric_names[0]} " if len(self._metrics) > 1 else ""
        if all(self._first.read(row.cells, "change") is None for row in rows):
            return f"{subject}no group has a figure in both periods, so none can be compared"
        if not risen and not fallen:
            return f"{subject}neither up nor down in any of the {len(rows):,}"
        counts = [f"{verb} in {len(moved):,}" for verb, moved in (("up", risen), ("down", fallen)) if moved]
        parts = [f"{subject}{' and '.join(counts)} of {len(rows):,}"]
        if unmatched := sum(self._first.read(row.cells, "change") is None for row in rows):
            parts[0] += f" ({unmatched:,} {'has' if unmatched == 1 else 'have'} a figure in only one period)"
        for verb, moved in (("rose", risen), ("fell", fallen)):
            leaders, _ = self._split_leaders(moved, "change", is_lowest=verb == "fell")
            if len(leaders) > 1:
                size = self._first.format(leaders[0].cells, "change").removeprefix("-")
                parts.append(f"{_list_names(leaders)} {verb} most, each by {size}")
            elif leaders:
                cells = leaders[0].cells
                change = self._first.describe_change(cells)
                parts.append(f"{leaders[0].name} {verb} most, to {self._first.format(cells)} ({change})")
        return "; ".join(parts)

    def _follow_series(self, rows: list[list[Cell]], dimensions: list[Grouping]) -> str:
        """Describe a series by its whole periods. One that is only partly counted is named as such, and last."""
        dated = [cells for cells in rows if cells[0] is not None] or rows
        whole = [cells for cells in dated if self.query.running or not self._is_partial(cells)] or dated
        last = whole[-1]
        if dimensions:
            latest = [cells for cells in whole if cells[0] == last[0]]
            return f"in {self._name_period(last)}, {self._compare_groups(self._name(latest, dimensions))}"
        if self.query.running:
            end = "with" if self._is_partial(last) else "by the end of"
            return f"it reaches {self._describe(last)} {end} {self._name_period(last)}"
        text = self._describe_growth(whole) if self.query.compare else self._describe_course(whole)
        if dated[-1] is not last:
            text += f"; {self._name_period(dated[-1])} has {self._describe(dated[-1])}"
        return text

    def _place(self, cells: list[Cell]) -> str:
        return f"{self._describe(cells)} {'on' if self.query.grain == 'day' else 'in'} {self._name_period(cells)}"

    def _describe_course(self, rows: list[list[Cell]]) -> str:
        if len(rows) == 1:
            return self._place(rows[0])
        text = f"from {self._place(rows[0])} to {self._place(rows[-1])}"
        role: ColumnRole = "share" if "share" in self._first.positions else "value"
        peaks, _ = self._split_leaders([_Row("", cells) for cells in rows], role, is_lowest=False)
        is_at_an_end = any(peak.cells in (rows[0], rows[-1]) for peak in peaks)
        if not peaks or is_at_an_end or len(self._metrics) > 1:
            return text
        names = _list_names([_Row(self._name_period(peak.cells), peak.cells) for peak in peaks])
        preposition = "on" if self.query.grain == "day" else "in"
        return f"{text}, with a peak of {self._first.format(peaks[0].cells, role)} {preposition} {names}"

    def _describe_growth(self, rows: list[list[Cell]]) -> str:
        text = f"{self._name_period(rows[-1])} had {self._describe(rows[-1])}"
        compared = [
            cells
            for cells in rows
            if self._first.read(cells, "change") is not None
            and not self.answered.is_compared_with_gap(parse_first_day(cells[0]) or self.today)
        ]
        if len(compared) < 2 or len(self._metrics) > 1:
            return text
        rises = len([cells for cells in compared if self._first.find_direction(cells) > 0])
        return f"{text}; it was up in {rises:,} of {len(compared):,} {self.query.grain}s"


def _list_names(rows: list[_Row]) -> str:
    names = [row.name for row in rows]
    if len(names) > MAX_NAMED:
        names = [*names[: MAX_NAMED - 1], f"{len(names) - MAX_NAMED + 1:,} others"]
    return join_words(names)
