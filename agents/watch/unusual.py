"""Answers "anything unusual this week?" by holding metrics against their own history."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta

from agents.core.answer import Answer, Suggestion
from agents.core.run_context import RunContext
from agents.results.periods import format_dates
from agents.watch.days.detector import MIN_HISTORY_DAYS
from agents.watch.days.explain import describe_days, explain_series, format_days, show_series
from agents.watch.days.series import DailySeries, SeriesUnavailable, fetch_daily_series
from agents.watch.scope import Scope
from agents.watch.unusual_questions import parse_unusual_question
from agents.writer.figures import join_words
from kg.metric_questions.parser import ParsedQuery
from kg.metric_questions.to_text import query_to_text
from kg.schema.issues import Issue
from kg.semantic.query import Ambiguous, MetricQuery, Unanswerable
from kg.text.periods import Calendar, Period, make_duration

DEFAULT_PERIOD = "last 7 days"
MAX_DAYS = 366
MAX_EXPLAINED = 3
_DAY = timedelta(days=1)


def answer_unusual(text: str, run: RunContext) -> Answer | None:
    """Check the named or key metrics, or return None unless every word of the text asks for that."""
    try:
        asked = parse_unusual_question(text, run)
        answer = None if asked is None else _check(asked, run)
    except Ambiguous as ambiguous:
        answer = _ask_back(ambiguous, run)
    except Unanswerable:
        return None
    if answer:
        answer.question = text
    return answer


def explain_finding(scope: Scope, direction: int, run: RunContext) -> tuple[ParsedQuery, Answer] | None:
    """Say who accounts for the first metric with unusual days, if one has any. A `direction` picks high or low days."""
    period, _ = _choose_days(scope.period or DEFAULT_PERIOD, run.calendar)
    if not period:
        return None
    for parsed in scope.readings:
        try:
            series = fetch_daily_series(parsed.metric_query, period, run)
        except Unanswerable:
            continue
        if days := [day for day in _list_unusual_days(series) if series.judgements[day].direction != -direction]:
            sections = explain_series(series, days, run)
            cause = sections[1].text if len(sections) > 1 else "I found no breakdown that adds up to it."
            summary = f"{sections[0].text}\n{cause}"
            return parsed, Answer("answered", summary, sections=sections, definitions=series.definitions)
    return None


def _check(scope: Scope, run: RunContext) -> Answer:
    asked = scope.readings
    if not asked:
        return Answer("declined", "I know no metric to check. Ask a steward to define one.")
    period, remark = _choose_days(scope.period or DEFAULT_PERIOD, run.calendar)
    if not period:
        return Answer("declined", remark)

    run.report_step("checking the history")
    fetched: list[DailySeries] = []
    failures: dict[str, list[str]] = defaultdict(list)
    over_limit = None
    for parsed in asked:
        try:
            series = fetch_daily_series(parsed.metric_query, period, run)
        except Unanswerable as error:
            if isinstance(error, Ambiguous) and len(asked) == 1:
                candidates = [_restore_period(candidate, scope.period) for candidate in error.candidates]
                raise Ambiguous(str(error), candidates) from error
            reason = str(error)
            if isinstance(error, SeriesUnavailable):
                over_limit = error.answer
                if run.cost_refusal and over_limit.status == "clarify":  # One offer covers them all.
                    reason = "That would read too much."
            name = query_to_text(MetricQuery(metrics=parsed.metric_query.metrics), run.view.semantic_model)
            failures[reason].append(name)
        else:
            series.query.assumptions[:0] = parsed.remarks
            fetched.append(series)
    if over_limit and not fetched:
        return over_limit
    unchecked = [f"I could not check {join_words(names)}. {reason}" for reason, names in failures.items()]
    return _report(fetched, period, [*unchecked, remark], run)


def _choose_days(phrase: str, calendar: Calendar) -> tuple[Period | None, str]:
    """Return the whole days to judge and what to say of that choice, or None and why there are none."""
    today = calendar.now.date()
    period = calendar.parse_period(phrase)
    if not period or not period.start or (min(period.end or today, today) - period.start).days > MAX_DAYS:
        return None, "I check up to a year at a time. Name a shorter period, such as last month."
    if period.start > today:
        return None, "That period has not begun. Name an earlier one, such as last week."
    if period.start == today:
        earlier = Period(today - make_duration(period.unit, 1), today)
        if period.unit == "day":
            return earlier, "Today is not over, so I looked at yesterday instead."
        return earlier, f"No day of this {period.unit} is over yet, so I looked at last {period.unit} instead."
    if calendar.is_unfinished(period):
        return Period(period.start, today), "Today is not over, so it is not judged."
    return period, ""


def _report(fetched: list[DailySeries], period: Period, remarks: list[str], run: RunContext) -> Answer:
    """Put the findings first, then late data, what was usual, and what could not be judged."""
    judged = [series for series in fetched if series.judgements]
    findings = [series for series in judged if _list_unusual_days(series)]
    usual = [series for series in judged if not _list_unusual_days(series)]
    late = list(_describe_late(fetched))
    unjudged = list(_describe_unjudged(fetched))
    dates = format_dates(period)

    lines = [describe_days(series, _list_unusual_days(series)) for series in findings]
    sections = []
    for rank, (series, line) in enumerate(zip(findings, lines, strict=True)):
        days = _list_unusual_days(series)
        sections += explain_series(series, days, run) if rank < MAX_EXPLAINED else [show_series(series, line)]
    names = join_words([series.name for series in usual])
    is_partial = any(len(series.judgements) < len(series.asked_days) for series in usual)
    when = f"on the days that I could judge ({dates})" if is_partial else f"({dates})"
    if findings and usual:
        lines.append(f"Nothing unusual in {names} {when}.")
    elif usual:
        lines.append(f"Nothing unusual {when}. I checked {names}.")
    elif not findings:
        lines.append(f"I cannot say whether anything was unusual ({dates}).")
    summary = "\n".join(filter(None, [*lines, *late, *unjudged, *remarks]))

    if len(fetched) == 1 and usual:
        sections = [show_series(usual[0], summary)]
    if len(sections) == 1:
        sections[0].text = summary
    answer = Answer("answered" if judged or late else "declined", summary, sections=sections)
    answer.mentioned_tables = [table for series in fetched for table in series.query.tables]
    answer.definitions = list(dict.fromkeys(entry for series in fetched for entry in series.definitions))
    answer.general_issues = [issue for series in fetched for issue in series.query.issues]
    if drafted := [series.name for series in usual if series.query.trust == "drafted" and len(fetched) > 1]:
        text = f"I inferred {join_words(drafted)} from the tables. Ask a steward to confirm the definitions."
        answer.general_issues.append(Issue("note", "drafted_metrics", text))
    if blind := [series.name for series in judged if _hides_drops(series)]:
        text = f"I cannot detect a drop in {join_words(blind)}: a day with little or nothing is within the usual range."
        answer.general_issues.append(Issue("note", "drops_not_detected", text))
    if usual and not sections:
        answer.suggestions = [
            Suggestion(series.name, f"Anything unusual in {series.name} {period}?") for series in usual
        ]
    if findings:
        count = sum(len(series.judgements) for series in judged)
        text = f"About 1 ordinary day in 100 falls outside its range by chance. Daily figures checked: {count:,}."
        answer.general_issues.append(Issue("note", "chance", text))
    return answer


def _list_unusual_days(series: DailySeries) -> list[date]:
    return [day for day, judgement in series.judgements.items() if judgement.is_unusual]


def _hides_drops(series: DailySeries) -> bool:
    return series.is_quantity and all(judgement.low <= 0 for judgement in series.judgements.values())


def _describe_late(fetched: list[DailySeries]) -> Iterator[str]:
    for lateness in dict.fromkeys(series.lateness for series in fetched if series.lateness):
        affected = [series for series in fetched if series.lateness == lateness]
        days = [day for day in affected[0].asked_days if day >= lateness.first_day]
        lead = "Data is late" if lateness.is_certain else "Data may be late"
        names = join_words([series.name for series in affected])
        yield f"{lead}: {lateness.message} I did not judge {names} on {format_days(days)}."


def _describe_unjudged(fetched: list[DailySeries]) -> Iterator[str]:
    """Name the days that are not late, and still have no verdict."""
    names: dict[tuple[str, str], list[str]] = defaultdict(list)
    for series in fetched:
        reasons: dict[str, list[date]] = defaultdict(list)
        for day, value in zip(series.asked_days, series.values[series.start :], strict=True):
            if day in series.judgements or series.is_late(day):
                continue
            too_little = f"there is too little history (I need {MIN_HISTORY_DAYS} days, with enough that are not zero)"
            reasons["there is no figure" if value is None else too_little].append(day)
        for reason, days in reasons.items():
            names[format_days(days), reason].append(series.name)
    for (when, reason), group in names.items():
        yield f"I could not judge {join_words(group)} on {when}: {reason}."


def _restore_period(daily: MetricQuery, period: str) -> MetricQuery:
    return daily.model_copy(update={"grain": "", "period": period})


def _ask_back(ambiguous: Ambiguous, run: RunContext) -> Answer:
    readings = dict.fromkeys(query_to_text(query, run.view.semantic_model) for query in ambiguous.candidates)
    suggestions = [Suggestion(reading, f"Anything unusual in {reading}?") for reading in readings]
    return Answer("clarify", str(ambiguous), suggestions=suggestions)
