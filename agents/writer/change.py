"""Why a metric changed: its change between two periods, split among the values of a dimension."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from agents.answer import Answer, Suggestion
from agents.attempt import attempt
from agents.formats import PERCENT, heading, is_number, show
from agents.run import Run
from agents.writer.governed import answer_request
from data.results import Cell, Result
from kg.grammar.reader import Reading
from kg.grammar.why import Why, as_why
from kg.semantic.compiler import compile_request
from kg.semantic.cuts import categories_of
from kg.semantic.request import Request, Unanswerable
from kg.standing import is_drafted, objections

MAX_DIMENSIONS, SHOWN_VALUES = 6, 8
TOTAL = "Total"


@dataclass(frozen=True)
class Part:
    label: str
    before: float | None
    now: float | None
    contribution: float


@dataclass(frozen=True)
class Breakdown:
    request: Request
    sql: str
    tables: list[str]
    column: str
    parts: list[Part]
    """The largest contribution first."""
    unevenness: float
    """How far one value's contribution is from what its size alone would give."""


def answer_why(why: Why, run: Run) -> Answer:
    """Raises `Ambiguous` or `Unanswerable`, as any request does."""
    asked, remarks = _comparable(why.reading.request, run)
    whole = asked.model_copy(update={"dimensions": []})
    answer = answer_request(
        why.said, Reading(whole, (*why.reading.remarks, *remarks), why.reading.terms, why.reading.sure), run
    )
    if not answer.result:
        return answer
    now, before = (_amount(cell) for cell in answer.result.rows[0][:2])
    metric, view = run.view.model.metric(asked.metrics[0]), run.view
    names = asked.dimensions or list(categories_of(whole, view))[:MAX_DIMENSIONS]
    run.step("splitting the change")
    found = [it for name in names if (it := _breakdown(whole, name, before, now, bool(asked.dimensions), run))]
    if not found:
        answer.suggestions = []
        answer.text += ". I cannot split that change: its parts would not add up to it by any dimension that I tried."
        return answer
    best = max(found, key=lambda it: it.unevenness)
    answer.text = _told(why, answer.text, best, now - before, metric.unit)
    answer.result, answer.sql, answer.tables, answer.request = (
        _table(best, before, now),
        best.sql,
        best.tables,
        best.request,
    )
    answer.units = dict.fromkeys(answer.result.columns[1:4], metric.unit) | {"share_of_change": PERCENT}
    answer.question, answer.is_breakdown = as_why(best.request, view.model), True
    answer.subject = f"{answer.subject}: the change by {best.column.replace('_', ' ')}"
    answer.assumptions.append("This shows where the change sits, not what caused it.")
    if metric.denominator:
        answer.assumptions.append(
            "A value contributes to a ratio through its own ratio and through its weight in the whole."
        )
    if found[1:]:
        answer.assumptions.append(
            f"Of the {len(found)} dimensions that I tried, the change is most uneven by this one."
        )
    others = (it for it in found if it is not best)
    answer.suggestions = [
        Suggestion(f"By {it.column.replace('_', ' ')}", as_why(it.request, view.model)) for it in others
    ][:4]
    return answer


def _comparable(request: Request, run: Run) -> tuple[Request, list[str]]:
    """A period that is under way is held against the same days of the one before."""
    if request.metrics[1:] or request.dimensions[1:]:
        raise Unanswerable("I split the change of one metric, by one dimension at a time.")
    phrase, remarks = request.period, []
    if not phrase or request.grain:
        phrase = f"last {request.grain or 'month'}"
        remarks.append(f"The change is that of {phrase}. Name another period to see that one's.")
    period, today = run.calendar.period(phrase), run.calendar.now.date()
    if period and period.start and period.end and period.start <= today < period.end:
        so_far = run.calendar.period(f"{period.unit} to date")
        if not so_far or so_far.start != period.start or period.unit == "day":
            raise Unanswerable("That period is not over, so its change would mislead. Name a finished one.")
        phrase = f"{period.unit} to date"
    conditions = [it for it in request.conditions if not (request.limit and it.operator == "is_set")]
    changes = {"period": phrase, "grain": "", "compare": True, "limit": 0, "order": "", "conditions": conditions}
    return request.model_copy(update=changes), remarks


def _breakdown(whole: Request, name: str, before: float, now: float, was_named: bool, run: Run) -> Breakdown | None:
    """None unless the values' figures add up to the whole's, which an average's or a distinct count's may not."""
    view, metric = run.view, run.view.model.metric(whole.metrics[0])
    request = queried = whole.model_copy(update={"dimensions": [name]})
    if metric.numerator and metric.denominator:
        inputs = {"metrics": [metric.numerator, metric.denominator], "filters": [*whole.filters, *metric.filters]}
        queried = request.model_copy(update=inputs)
    with suppress(Unanswerable):
        compiled = compile_request(queried, view.model, run.calendar)
        objections("", (), queried, compiled, view)
        if is_drafted(queried, compiled, view) and not is_drafted(
            whole, compile_request(whole, view.model, run.calendar), view
        ):
            return None
        tried = attempt(compiled.sql, run, compiled=True)
        if not tried.result or tried.result.truncated or len(tried.result.rows) < 2 - was_named:
            return None
        width = len(tried.result.columns) - 4 * len(queried.metrics)
        parts, unevenness = _parts(tried.result, width, before, now)
        if parts:
            column = tried.result.columns[width - 1]
            return Breakdown(request, tried.sql, tried.tables, column, parts, unevenness)
    return None


def _parts(result: Result, width: int, before: float, now: float) -> tuple[list[Part], float]:
    labels = [" / ".join(map(show, row[:width], result.columns)) for row in result.rows]
    nows, befores, *rest = (
        [_amount(cell) for cell in column] for column in list(zip(*result.rows, strict=True))[width:]
    )
    if is_ratio := len(rest) > 2:
        weights_now, weights_before = rest[2:4]
        total_now, total_before = sum(weights_now), sum(weights_before)
        if not total_now or not total_before:
            return [], 0
        parts = [
            Part(
                label,
                b / v if v else None,
                n / w if w else None,
                (n - before * w) / total_now - (b - before * v) / total_before,
            )
            for label, n, b, w, v in zip(labels, nows, befores, weights_now, weights_before, strict=True)
        ]
        sizes = [weight / total_before for weight in weights_before]
    else:
        total_now = total_before = 1
        parts = [Part(label, b, n, n - b) for label, n, b in zip(labels, nows, befores, strict=True)]
        sizes = [amount / before if before else 0 for amount in befores]
    sums = [(sum(nows) / total_now, now), (sum(befores) / total_before, before)]
    if not all(math.isclose(ours, whole, rel_tol=1e-6 if is_ratio else 1e-9, abs_tol=1e-9) for ours, whole in sums):
        return [], 0
    unevenness = max(abs(part.contribution - size * (now - before)) for part, size in zip(parts, sizes, strict=True))
    return sorted(parts, key=lambda part: -abs(part.contribution)), unevenness


def _table(best: Breakdown, before: float, now: float) -> Result:
    def rows() -> Iterator[Part]:
        cut = SHOWN_VALUES if best.parts[SHOWN_VALUES + 1 :] else len(best.parts)
        yield from best.parts[:cut]
        if rest := best.parts[cut:]:
            adds_up = all(
                it.now is not None and it.before is not None and it.contribution == it.now - it.before
                for it in best.parts
            )
            ends = [sum(getattr(it, end) for it in rest) if adds_up else None for end in ("before", "now")]
            yield Part(f"{len(rest)} others", ends[0], ends[1], sum(it.contribution for it in rest))
        yield Part(TOTAL, before, now, now - before)

    cells: list[list[Cell]] = [
        [it.label, it.before, it.now, it.contribution, _share(it.contribution, now - before)] for it in rows()
    ]
    return Result([best.column, "before", "now", "contribution", "share_of_change"], cells)


def _told(why: Why, comparison: str, best: Breakdown, change: float, unit: str) -> str:
    def signed(amount: float) -> str:
        return "+" * (amount > 0) + show(amount, "", unit)

    lead = (
        f"It did not {'rise' if why.direction > 0 else 'fall'}. "
        if why.direction and why.direction * change <= 0
        else ""
    )
    top = max(best.parts, key=lambda it: it.contribution * (math.copysign(1, change)))
    if (share := _share(top.contribution, change)) is None:
        return f"{lead}{comparison}. The total did not change."
    offset = " Others moved the other way." if share > 100.05 else ""
    return (
        f"{lead}{comparison}. By {heading(best.column).lower()}, {top.label} contributed most: "
        f"{signed(top.contribution)} of {signed(change)}, or {show(share, '', PERCENT)}.{offset}"
    )


def _share(contribution: float, change: float) -> float | None:
    return 100 * contribution / change if abs(change) > 1e-9 else None


def _amount(cell: Cell) -> float:
    return float(cell) if is_number(cell) else 0.0
