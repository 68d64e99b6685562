"""An answer's chart and its CSV, as files for the thread."""

import logging

from agents.answer import Answer
from agents.context import clip
from bot.results.charts import chart_of
from bot.results.spreadsheet import as_csv
from bot.talk.transport import File
from data.results import Result
from kg.semantic.periods import Calendar
from kg.words import slug

log = logging.getLogger(__name__)


def chart(answer: Answer, calendar: Calendar) -> list[File]:
    """One or none. An answer never fails for want of its chart."""
    try:
        if not (chosen := chart_of(answer, calendar)):
            return []
        from bot.results.drawing import draw

        picture = draw(chosen)
    except Exception:
        log.exception("A chart could not be drawn")
        return []
    kind = "Line" if chosen.is_over_time else "Bar"
    return [File(_name(answer.question, "png"), f"{kind} chart: {clip(chosen.title, 200)}", picture)] if picture else []


def spreadsheet(question: str, result: Result) -> File:
    count = len(result.rows)
    extent = (
        f"The first {count:,} rows, which is the most (ASKWELL_CSV_ROWS)"
        if result.truncated
        else f"All rows ({count:,})"
    )
    return File(_name(question, "csv"), f"{extent}, fetched just now: {clip(question, 150)}", as_csv(result))


def _name(question: str, suffix: str) -> str:
    return f"{slug(question)[:50] or 'result'}.{suffix}"
