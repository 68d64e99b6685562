"""An answer as messages: the result first, then its preview, SQL, sources and buttons."""

from dataclasses import dataclass

from agents.answer import Answer
from agents.context import clip
from agents.figures import is_number, show
from bot import captions
from bot.blocks import kit
from bot.blocks.kit import Block, Message
from data.results import Result

PREVIEW_ROWS, PREVIEW_COLUMNS, CELL_CHARACTERS = 10, 8, 80
MAX_TABLE_SIZE = 7_000
_MARKS = {"error": "✖", "warning": "⚠️"}
_TRUST_MARKS = {"verified": "✅", "governed": "📐", "drafted": "✏️", "generated": "🤖"}


@dataclass(frozen=True)
class Offers:
    """The buttons that depend on settings."""

    verify: bool = False
    ask_the_team: bool = False
    dig: bool = False


def render(answer: Answer, turn: int, heading: str = "", offers: Offers | None = None) -> list[Message]:
    """`turn` is what the buttons refer back to; `heading` says which question this answers."""
    blocks = kit.paragraph(answer.text, bold=answer.result is not None and len(answer.text) <= 200)
    for issue in answer.issues[:20]:
        if issue.severity != "note" and issue.message != answer.text:
            blocks += kit.paragraph(f"{_MARKS[issue.severity]} {issue.message}")
    blocks += kit.small_print(heading)
    blocks += kit.bullets("", (f"`{table.name}`: {table.why}" for table in answer.found))
    blocks += kit.bullets("Changes", answer.changes)
    if answer.result and answer.result.rows:
        blocks += _preview(answer.result)
    blocks += kit.code(answer.sql or "")
    for title, lines in captions.sections(answer):
        blocks += kit.bullets(title, lines)
    blocks += kit.small_print(
        f"{_TRUST_MARKS[answer.trust]} {captions.trust(answer)}" if answer.trust and answer.result else "",
        f"Tables: {', '.join(answer.tables)}" if answer.sql and answer.tables else "",
        *(issue.message for issue in answer.issues if issue.severity == "note"),
    )
    return kit.messages(
        answer.text, [*blocks, *_suggestions(answer), *_standing_buttons(answer, turn, offers or Offers())]
    )


def _preview(result: Result) -> list[Block]:
    columns = result.columns[:PREVIEW_COLUMNS]
    rows = [[show(cell, name) for name, cell in zip(columns, row, strict=False)] for row in result.rows[:PREVIEW_ROWS]]
    numeric = [any(is_number(row[at]) for row in result.rows) for at in range(len(columns))]
    table: Block = {
        "type": "table",
        "column_settings": [{"align": "right" if right else "left"} for right in numeric],
        "rows": [[_cell(text) for text in row] for row in [columns, *rows]],
    }
    while kit.size_of(table) > MAX_TABLE_SIZE and len(table["rows"]) > 2:
        table["rows"].pop()
    return [table, *kit.small_print(captions.extent(result, len(table["rows"]) - 1, len(columns)))]


def _cell(text: str) -> Block:
    return {"type": "raw_text", "text": clip(" ".join(text.split()), CELL_CHARACTERS) or "(empty)"}


def _suggestions(answer: Answer) -> list[Block]:
    usable = [it for it in answer.suggestions if it.question.strip() and len(it.question) <= kit.MAX_BUTTON_VALUE]
    labelled = [(it.label.strip() or it.question, it.question) for it in usable]
    # A reading's short label is not enough to choose by.
    readings = (
        [question if label == question else f"{label}: {question}" for label, question in labelled]
        if answer.status == "clarify"
        else []
    )
    elements = [kit.button(label, f"ask:{at}", question) for at, (label, question) in enumerate(labelled)]
    return [*kit.bullets("", readings), *kit.buttons(elements)]


def _standing_buttons(answer: Answer, turn: int, offers: Offers) -> list[Block]:
    elements = [kit.button("Explain", "explain", str(turn))] if answer.explanation else []
    if any(issue.code == "expensive" for issue in answer.issues):
        return kit.buttons([kit.button("Run it anyway", "scan", str(turn))])
    is_open = answer.trust in ("generated", "drafted") or answer.status in ("failed", "declined")
    if offers.dig and answer.intent == "write" and is_open and not answer.candidates:
        elements.append(kit.button("Dig deeper", "dig", str(turn)))
    if answer.status == "answered":
        elements += [kit.button("Helpful", "helpful", str(turn)), kit.button("Wrong", "wrong", str(turn))]
    if answer.intent in ("write", "find", "qa") and answer.status != "failed":
        elements.append(kit.button("Define a term", "define"))
    if offers.verify and answer.intent == "write" and answer.sql:
        elements.append(kit.button("Verify", "verify", str(turn)))
    if offers.ask_the_team and answer.intent not in ("other", "fix"):
        elements.append(kit.button("Ask the data team", "escalate", str(turn)))
    return kit.buttons(elements)
