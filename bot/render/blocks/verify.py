"""The form behind "Verify", and the views that follow it while its query runs and once it is saved."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from agents.core.answer import Answer
from agents.results.formatting import clip
from bot.app.verified_drafts import MAX_QUESTION_LENGTH, QUESTION_FIELD, name_sql_field
from bot.render.blocks import kit
from bot.render.blocks.kit import Block
from bot.render.labels import list_notes, list_warnings
from bot.render.table_preview import build_preview, format_single_number
from kg.store.sections import SavedSection

VERIFY_FORM = "verify"
REPAIR_FORM = "repair"
_TITLE = "Verify this answer"
_PREVIEW_ROWS = 5
_MAX_PREVIEW_LINE = 120
_MAX_LISTED = 8
_MAX_LINE = 1_000


@dataclass(frozen=True, kw_only=True)
class VerifyForm:
    """What the form shows."""

    name: str
    question: str
    sections: Sequence[SavedSection]
    follow_up: str = ""
    """What the asker typed, if that makes sense only in its thread."""
    complaints: list[str] = field(default_factory=list)
    history: list[str] = field(default_factory=list)
    error: str = ""
    trial: Answer | None = None
    """The result that has warnings, for the steward to accept or to correct."""


def render_verify_form(form: VerifyForm) -> Block:
    """Render the form. SQL that is too long for an input can be verified, but not edited."""
    blocks = kit.paragraph(f"✖ {clip(form.error, _MAX_LINE)}") if form.error else []
    if form.trial:
        advice = "Check this result:" if form.trial.result else "To run it at this cost, press Verify anyway."
        blocks += [*kit.paragraph(f"Not verified yet. {advice}", bold=True), *_render_result(form.trial)]
    blocks += kit.bullets([clip(text, _MAX_LINE) for text in form.complaints[:_MAX_LISTED]], "What was wrong")
    blocks.append(
        kit.text_input(
            QUESTION_FIELD,
            "The question, as people will ask it",
            example="Revenue last month",
            max_length=MAX_QUESTION_LENGTH,
            value=form.question,
        )
    )
    blocks += kit.small_print(
        f"It was typed as a follow-up: {form.follow_up}" if form.follow_up else None,
        "Put braces around a value or period that askers may change, as in: busiest hours in {Brooklyn}",
    )
    blocks += _render_sql_inputs(form.sections)
    queries = "these queries" if len(form.sections) > 1 else "this query"
    blocks += kit.small_print(f"I try it first. Then this question is answered with {queries}, under your name.")
    blocks += kit.bullets(form.history, "History")
    return kit.form(form.name, _TITLE, blocks, submit="Verify anyway" if form.trial else "Verify")


def render_running(all_sql: Sequence[str]) -> Block:
    """Render the view that stands in for the form while its query runs."""
    return kit.modal(
        _TITLE, [*kit.paragraph("Running the query…"), *(block for sql in all_sql for block in kit.code(sql))]
    )


def render_verified(notice: str, answer: Answer, reach: list[str]) -> Block:
    blocks = [*kit.paragraph(f"✅ {notice}", bold=True), *_render_result(answer)]
    return kit.modal(_TITLE, [*blocks, *kit.bullets(clip(line, _MAX_LINE) for line in reach)])


def _render_sql_inputs(sections: Sequence[SavedSection]) -> list[Block]:
    blocks = []
    is_analysis = len(sections) > 1
    for position, section in enumerate(sections):
        label = f"{position + 1}. {section.title or 'SQL'}" if is_analysis else "The SQL that answers it"
        if len(section.sql) <= kit.MAX_INPUT:
            sql_input = kit.text_input(
                name_sql_field(position), label, example="SELECT …", max_length=kit.MAX_INPUT, value=section.sql
            )
            blocks.append(sql_input | {"optional": True} if position else sql_input)
        else:
            blocks += kit.small_print(label, "Its SQL is too long to edit here. `askwell verify` takes longer SQL.")
    if is_analysis:
        blocks += kit.small_print("To leave out a section after the first, delete its SQL.")
    return blocks


def _render_result(answer: Answer) -> list[Block]:
    """Render each section's finding and first rows, and the warnings. A modal takes no table block."""
    blocks = []
    for section in answer.sections:
        blocks += kit.paragraph(clip(section.text, _MAX_LINE))
        query = section.query
        preview = build_preview(query, answer.question, _PREVIEW_ROWS) if query else None
        if query and preview and not format_single_number(query):
            lines = [clip("  |  ".join(row), _MAX_PREVIEW_LINE) for row in [preview.headings, *preview.rows]]
            blocks += [*kit.code("\n".join(lines)), *kit.small_print(preview.extent)]
    for issue in list_warnings(answer)[:_MAX_LISTED]:
        blocks += kit.paragraph(f"⚠️ {clip(issue.message, _MAX_LINE)}")
    return [*blocks, *kit.small_print(" ".join(list_notes(answer)))]
