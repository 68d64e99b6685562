"""Works out one metric's figures for a digest. Each is the answer to that metric and period, asked by itself."""

from dataclasses import dataclass, field, replace
from datetime import date, timedelta

from agents.core.answer import Answer, QueryResult
from agents.core.run_context import RunContext
from agents.results.formatting import Number, is_number
from agents.results.periods import format_dates, format_day
from agents.watch.digest.data_end import DataEnd
from agents.watch.digest.periods import Periods, has_same_days, match_periods
from agents.writer.late_start import find_late_start
from agents.writer.metric_answer import resolve_metric_query
from agents.writer.team_warnings import add_team_warnings
from kg.metric_questions.date_coverage import DateRange, find_date_ranges
from kg.metric_questions.parser import ParsedQuery
from kg.metric_questions.to_text import format_element_name
from kg.semantic.compiler import compile_query
from kg.semantic.data_span import MIN_TOLERANCE_DAYS
from kg.semantic.measures import MeasureSource
from kg.semantic.query import Unanswerable
from kg.semantic.spec import GRAINS, Metric
from kg.taught.warnings import CORRECTED_METRIC
from kg.text.periods import Period


class OverScanLimit(Exception):
    """A figure's query runs only if the asker agrees to its cost."""

    def __init__(self, offer: Answer) -> None:
        super().__init__(offer.summary)
        self.offer = offer


@dataclass(frozen=True)
class KeyMetric:
    """A metric with the digest's filter, and what dates its rows."""

    metric: Metric
    parsed: ParsedQuery
    sources: list[MeasureSource]
    date_ranges: list[DateRange]
    stored_grain: str

    @classmethod
    def inspect(cls, parsed: ParsedQuery, run: RunContext) -> "KeyMetric":
        """Look up a reading's metric. Raises `Unanswerable`."""
        model = run.view.semantic_model
        compiled = compile_query(parsed.metric_query, model, run.calendar)
        sources = list(dict.fromkeys(measure.source for measure in compiled.measures))
        times = [model.resolve_dimension(source.entity, source.time)[0] for source in sources if source.time]
        grain = max((time.attribute.grain for time in times if time.attribute), key=GRAINS.index, default="day")
        date_ranges = [date_range for date_range in find_date_ranges(compiled, run.view) if date_range]
        return cls(model.get_metric(parsed.metric_query.metrics[0]), parsed, sources, date_ranges, grain)

    @property
    def name(self) -> str:
        return name_metric(self.metric)

    @property
    def has_time(self) -> bool:
        return all(source.time for source in self.sources)

    @property
    def is_level(self) -> bool:
        """Whether it is read on one day, as a balance is, so that it needs no whole period."""
        return all(source.snapshot for source in self.sources)


@dataclass(frozen=True)
class Figure:
    """One number, with the answer that gave it."""

    value: Number
    column: str
    unit: str
    query: QueryResult
    answer: Answer

    @property
    def lacks_correction(self) -> bool:
        return any(issue.code == CORRECTED_METRIC for issue in self.query.issues)

    def is_like(self, other: "Figure") -> bool:
        """Return False if a steward's correction is in only one of two figures."""
        is_written = self.query.metric_query is None
        if is_written == (other.query.metric_query is None):
            return True
        return not (other if is_written else self).lacks_correction


@dataclass
class DigestRow:
    """A metric's figures. One that is missing, or would mislead, is None, and a note says why."""

    key: KeyMetric
    periods: Periods | None = None
    """None for a metric that has no time."""
    now: Figure | None = None
    previous: Figure | None = None
    last_year: Figure | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def figures(self) -> list[Figure]:
        return [figure for figure in (self.now, self.previous, self.last_year) if figure]

    @property
    def has_gap(self) -> bool:
        """Whether it lacks its figure, or that of the period before although it has a time."""
        return not self.now or (self.periods is not None and not self.previous)

    def compute_change(self, earlier: Figure | None) -> tuple[float | None, float | None]:
        """Return the change since an earlier figure, and that in percent. None where there is no fair one."""
        if not self.now or not earlier or not self.now.is_like(earlier):
            return None, None
        change = float(self.now.value) - float(earlier.value)
        return change, 100 * change / abs(float(earlier.value)) if earlier.value else None


def name_metric(metric: Metric) -> str:
    name = format_element_name(metric)
    return name[:1].upper() + name[1:]


def build_row(
    key: KeyMetric, phrase: str, end: date, data_end: DataEnd | None, run: RunContext, *, against_last_year: bool
) -> DigestRow:
    """Fetch a metric's figures for a period's days before `end`. Raises `OverScanLimit`."""
    asked = run.calendar.parse_period(phrase)
    row = DigestRow(key)
    if not key.has_time or not asked:
        row.now = _fetch_figure(row, "", run)
        row.notes.append("This has no date, so the figure is for all time.")
        return row

    row.periods = periods = match_periods(
        asked, end, key.stored_grain, run.calendar, against_last_year=against_last_year
    )
    is_late = data_end is not None and data_end.end < (periods.now.end or date.max)
    if data_end and is_late and data_end.end <= (periods.now.start or date.min):
        row.notes.append(f"{data_end.message} So there is no figure.")
        return row
    row.now = _fetch_figure(row, phrase if has_same_days(periods.now, asked) else str(periods.now), run)
    if not row.now:
        return row
    if data_end and is_late:
        row.notes.append(f"{data_end.message} So it is not compared.")
    elif run.calendar.is_unfinished(periods.now) and not key.is_level:
        row.notes.append(f"{format_dates(periods.now)} is not over, so it is not compared.")
    else:
        row.previous = _fetch_earlier_figure(row, periods.previous, run)
        is_a_year = has_same_days(periods.previous, periods.last_year)
        row.last_year = row.previous if is_a_year else _fetch_earlier_figure(row, periods.last_year, run)
    if not all(map(row.now.is_like, row.figures)):
        row.notes.append("A steward's correction is in only some of its figures, so those are not compared.")
    return row


def _fetch_earlier_figure(row: DigestRow, period: Period, run: RunContext) -> Figure | None:
    """Fetch a figure to compare with, unless the data starts too late for it."""
    if not period.start or not period.end or period.is_empty:
        return None
    needed = period.end - timedelta(days=1) if row.key.is_level else period.start
    for dates in row.key.date_ranges:
        is_daily = dates.tolerance_days <= MIN_TOLERANCE_DAYS
        if (
            dates.starts_after(needed)
            or dates.is_outside(Period(None, period.end))
            or (is_daily and dates.first > needed)
        ):
            row.notes.append(f"The data starts on {format_day(dates.first)}, too late for {format_dates(period)}.")
            return None
    for source in row.key.sources if not row.key.is_level else ():
        if first := find_late_start(source, period, run):
            gap = f"I found no rows in the weeks before {format_day(first)}"
            row.notes.append(f"{gap}, so it is not compared with {format_dates(period)}.")
            return None
    return _fetch_figure(row, str(period), run)


def _fetch_figure(row: DigestRow, phrase: str, run: RunContext) -> Figure | None:
    """Answer the metric for one period, or note why that gives no number."""
    parsed = row.key.parsed
    asked = replace(parsed, metric_query=parsed.metric_query.model_copy(update={"period": phrase}))
    try:
        answer = resolve_metric_query("", asked, run)
    except Unanswerable as error:
        row.notes.append(str(error))
        return None
    if any(issue.code == "expensive" for issue in answer.issues):
        raise OverScanLimit(answer)
    add_team_warnings(answer, run)
    dates = format_dates(run.calendar.parse_period(phrase) or Period(None, None))
    query = answer.query
    if not query or not query.result:
        row.notes.append(f"There are no rows for {dates}." if answer.status == "declined" else answer.summary)
        return None
    cells = query.result.rows[0] if len(query.result.rows) == 1 else []
    for column, cell in zip(query.columns, cells, strict=False):
        is_the_figure = len(cells) == 1 or column.role == "value" or column.name.lower() == row.key.metric.name
        if is_the_figure and is_number(cell):
            return Figure(cell, column.name, column.unit or row.key.metric.unit, query, answer)
    if query.result.rows and any(cell is not None for cell in query.result.rows[0]):
        row.notes.append(f"Its verified answer for {dates} is not one figure, so ask for that by itself.")
    else:
        row.notes.append(f"There is no value for {dates}.")
    return None
