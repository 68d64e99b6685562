"""An answer as messages: the result first, then its preview, SQL, sources and buttons."""

from collections.abc import Iterator
from dataclasses import dataclass

from agents.core.answer import Answer
from agents.results.formatting import clip
from bot.render import labels
from bot.render.blocks import kit, schedules
from bot.render.blocks.kit import Block, Message
from bot.render.table_preview import build_preview, format_single_number
from data.results import Result

PREVIEW_ROWS, CELL_CHARACTERS = 12, 80
MAX_TABLE_SIZE = 7_000
SHORT_SQL_LINES, SHORT_SQL_CHARACTERS = 12, 700
_MARKS = {"error": "✖", "warning": "⚠️"}
_TRUST_MARKS = {"verified": "✅", "governed": "📐", "drafted": "✏️", "generated": "🤖"}


@dataclass(frozen=True)
class Offers:
    """The buttons that depend on settings or on the occasion."""

    verify: bool = False
    ask_the_team: bool = False
    dig: bool = False
    welcome: bool = False
    schedule: int = 0
    """The one that posted this."""


def render_answer(answer: Answer, turn: int, heading: str = "", offers: Offers | None = None) -> list[Message]:
    """`turn` is what the buttons refer back to; `heading` says which question this answers."""
    number = format_single_number(answer.query) if answer.query else None
    if number and answer.summary.endswith(f": {number}"):
        blocks = [*kit.paragraph(answer.summary.removesuffix(f" {number}")), kit.header(number)]
    else:
        blocks = kit.paragraph(answer.summary, bold=answer.result is not None and len(answer.summary) <= 200)
        blocks += [kit.header(number)] if number else []
    for issue in answer.issues[:20]:
        if issue.severity != "note" and issue.message != answer.summary:
            blocks += kit.paragraph(f"{_MARKS[issue.severity]} {issue.message}")
    blocks += kit.small_print(heading)
    blocks += kit.bullets("", (f"`{table.name}`: {table.why}" for table in answer.found))
    blocks += kit.bullets("Changes", answer.changes)
    if answer.result and answer.result.rows and not number:
        blocks += _table(answer, answer.result)
    blocks += [] if _is_folded(answer) else kit.code(answer.sql or "")
    for title, lines in labels.list_detail_groups(answer):
        blocks += kit.bullets(title, lines)
    blocks += kit.small_print(
        f"{_TRUST_MARKS[answer.trust]} {labels.format_trust_label(answer.query)}"
        if answer.query and answer.trust and answer.result
        else "",
        f"Tables: {', '.join(answer.tables)}" if answer.sql and answer.tables else "",
    )
    blocks += kit.small_print(" ".join(issue.message for issue in answer.issues if issue.severity == "note"))
    standing = kit.buttons(list(_standing_buttons(answer, str(turn), offers or Offers())))
    return kit.messages(answer.summary, [*blocks, *_suggestions(answer), *standing])


def _is_folded(answer: Answer) -> bool:
    """Where the SQL is the answer, it stays in view."""
    sql = answer.sql or ""
    return answer.intent == "write" and (sql.count("\n") >= SHORT_SQL_LINES or len(sql) > SHORT_SQL_CHARACTERS)


def _table(answer: Answer, result: Result, rows: int = PREVIEW_ROWS) -> list[Block]:
    shown = build_preview(answer.query, answer.question, rows) if answer.query else None
    if not shown:
        return []
    table: Block = {
        "type": "table",
        "column_settings": [{"align": "right" if right else "left"} for right in shown.numeric],
        "rows": [[_cell(text) for text in row] for row in [shown.headings, *shown.rows]],
    }
    if kit.size_of(table) > MAX_TABLE_SIZE and rows > 1:
        return _table(answer, result, rows - 1)
    return [table, *kit.small_print(shown.extent)]


def _cell(text: str) -> Block:
    return {"type": "raw_text", "text": clip(" ".join(text.split()), CELL_CHARACTERS) or "(empty)"}


def _suggestions(answer: Answer) -> list[Block]:
    usable = [it for it in answer.suggestions if it.question.strip() and len(it.question) <= kit.MAX_BUTTON_VALUE]
    labelled = [(it.label.strip() or it.question, it.question) for it in usable]
    # A reading's short label is not enough to choose by.
    readings = [f"{label}: {question}" for label, question in labelled if label != question or len(label) > 75]
    elements = [kit.button(label, f"ask:{at}", question) for at, (label, question) in enumerate(labelled)]
    return [*kit.bullets("", readings if answer.status == "clarify" else []), *kit.buttons(elements)]


def _standing_buttons(answer: Answer, turn: str, offers: Offers) -> Iterator[Block]:
    is_open = answer.trust in ("generated", "drafted") or answer.status in ("failed", "declined")
    is_expensive = any(issue.code == "expensive" for issue in answer.issues)
    has_rows = bool(answer.sql and answer.result and answer.result.rows)
    offered = [
        ("Run it anyway", "scan", is_expensive),
        ("Show SQL" if _is_folded(answer) else "Edit SQL", "sql", answer.sql and answer.intent == "write"),
        ("Get CSV", "csv", has_rows and not (format_single_number(answer.query) if answer.query else None)),
        ("Explain", "explain", answer.query and answer.query.explanation),
        (
            "Dig deeper",
            "dig",
            offers.dig and answer.intent == "write" and is_open and not (answer.candidates or is_expensive),
        ),
        ("Helpful", "helpful", answer.status == "answered"),
        ("Wrong", "wrong", answer.status == "answered"),
        (
            "Verify",
            "verify",
            offers.verify
            and answer.intent == "write"
            and answer.sql
            and not (answer.query and answer.query.is_change_analysis),
        ),
        ("Ask the data team", "escalate", offers.ask_the_team and answer.intent not in ("other", "fix")),
    ]
    yield from (kit.button(label, action, turn) for label, action, applies in offered if applies)
    if answer.intent in ("write", "find", "qa") and answer.status != "failed":
        yield kit.button("Define a term", "define")
    if offers.welcome:
        yield kit.button("What can I ask?", "ask:0", "What can I ask?")
    if offers.schedule:
        yield schedules.stop_button(offers.schedule)
