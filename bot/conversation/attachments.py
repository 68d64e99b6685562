"""An answer's chart and its CSV, as files for the thread."""

import logging

from agents.core.answer import Answer
from agents.results.formatting import clip
from bot.conversation.transport import File
from bot.render.csv_export import export_csv
from data.results import Result
from kg.text.periods import Calendar
from kg.text.tokens import slugify

log = logging.getLogger(__name__)


def chart(answer: Answer, calendar: Calendar) -> list[File]:
    """One or none. An answer never fails for want of its chart."""
    try:
        if not (chosen := answer.sections[0].chart if answer.sections else None):
            return []
        from bot.render.chart_png import draw_chart

        picture = draw_chart(chosen)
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
    return File(_name(question, "csv"), f"{extent}, fetched just now: {clip(question, 150)}", export_csv(result))


def _name(question: str, suffix: str) -> str:
    return f"{slugify(question)[:50] or 'result'}.{suffix}"
