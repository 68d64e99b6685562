"""Chooses the buttons under an answer: its suggested questions, and the actions that apply to it."""

from collections.abc import Iterator
from dataclasses import dataclass

from agents.core.answer import Answer, QueryResult, Suggestion
from bot.render.blocks import kit, payloads
from bot.render.blocks.kit import Block
from bot.render.blocks.schedules import render_stop_button
from bot.render.table_preview import format_single_number

MAX_INLINE_SQL_LINES = 12
MAX_INLINE_SQL_CHARACTERS = 700


@dataclass(frozen=True, kw_only=True)
class ButtonOptions:
    """What the settings and the occasion allow."""

    can_verify: bool = False
    can_save_metric: bool = False
    can_escalate: bool = False
    can_explore: bool = False
    is_first_answer: bool = False
    """It is the first in a person's DM with the bot."""
    is_correction: bool = False
    """It replaces an earlier answer in its thread."""
    schedule_id: int | None = None
    """The schedule that posts the answer."""


def render_buttons(answer: Answer, answer_id: int, options: ButtonOptions) -> list[Block]:
    """Render a row of suggested questions and a row of actions."""
    actions = [
        *_iter_query_buttons(answer, answer_id, options),
        *_iter_feedback_buttons(answer, answer_id, options),
    ]
    if options.is_first_answer:
        actions.append(kit.button("What can I ask?", payloads.WelcomeButton()))
    if options.schedule_id:
        actions.append(render_stop_button(options.schedule_id))
    return [*_render_suggestions(answer), *kit.buttons(actions)]


def is_sql_behind_button(query: QueryResult, answer: Answer) -> bool:
    """Return whether a query is too long to show. Where the SQL itself is the answer, it is always shown."""
    if not query.sql or answer.intent != "write":
        return False
    return len(query.sql.splitlines()) > MAX_INLINE_SQL_LINES or len(query.sql) > MAX_INLINE_SQL_CHARACTERS


def render_sql_button(query: QueryResult, answer: Answer, answer_id: int) -> Block:
    """Render the button that opens one of the answer's queries."""
    position = [other is query for other in answer.queries if other.sql].index(True)
    label = "Show SQL" if is_sql_behind_button(query, answer) else "Edit SQL"
    return kit.button(label, payloads.SqlButton(answer_id, position))


def _render_suggestions(answer: Answer) -> list[Block]:
    buttons: list[Block] = []
    spelled_out = []
    for suggestion in answer.suggestions:
        payload = _make_payload(suggestion)
        if not suggestion.question.strip() or not kit.fits_button(payload):
            continue
        label = suggestion.label.strip() or suggestion.question
        buttons.append(kit.button(label, payload, index=len(buttons)))
        # To choose between readings, people need more than a short label.
        if answer.status == "clarify" and (label != suggestion.question or len(label) > kit.MAX_BUTTON_LABEL):
            spelled_out.append(f"{label}: {suggestion.question}")
    return [*kit.bullets(spelled_out), *kit.buttons(buttons)]


def _make_payload(suggestion: Suggestion) -> payloads.ButtonPayload:
    """Return a suggestion's metric query or, if it has none that fits a button, its words."""
    if suggestion.query:
        payload = payloads.MetricQueryButton(
            question=suggestion.question,
            metric_query=suggestion.query.metric_query,
            explain_change=suggestion.query.explain_change,
        )
        if kit.fits_button(payload):
            return payload
    return payloads.AskButton(suggestion.question)


def _has_table(query: QueryResult) -> bool:
    return bool(query.sql and query.result and query.result.rows and not format_single_number(query))


def _iter_query_buttons(answer: Answer, answer_id: int, options: ButtonOptions) -> Iterator[Block]:
    is_over_scan_limit = any(issue.code == "expensive" for issue in answer.issues)
    if is_over_scan_limit:
        yield kit.button("Run it anyway", payloads.RunAnywayButton(answer_id))
    if answer.query and answer.sql and answer.intent == "write" and len(answer.sections) == 1:
        yield render_sql_button(answer.query, answer, answer_id)
    if any(map(_has_table, answer.queries)):
        yield kit.button("Get CSV", payloads.CsvButton(answer_id))
    if any(query.explanation for query in answer.queries):
        yield kit.button("Explain", payloads.ExplainButton(answer_id))
    if options.can_explore and not is_over_scan_limit and _may_improve_by_exploring(answer):
        yield kit.button("Dig deeper", payloads.ExploreButton(answer_id))


def _may_improve_by_exploring(answer: Answer) -> bool:
    is_unsettled = answer.trust in ("generated", "drafted") or answer.status in ("failed", "declined")
    is_analysis = len(answer.queries) > 1  # An exploration writes only one query.
    return answer.intent == "write" and is_unsettled and not answer.candidates and not is_analysis


def _iter_feedback_buttons(answer: Answer, answer_id: int, options: ButtonOptions) -> Iterator[Block]:
    if answer.status == "answered":
        yield kit.button("Helpful", payloads.HelpfulButton(answer_id))
        yield kit.button("Wrong", payloads.WrongButton(answer_id))
    is_lone_change_analysis = [query.is_change_analysis for query in answer.queries] == [True]
    if options.can_verify and answer.intent == "write" and answer.sql and not is_lone_change_analysis:
        yield kit.button("Verify", payloads.VerifyButton(answer_id))
    if options.can_verify and answer.verified_question:
        yield kit.button("Take back", payloads.TakeBackButton(answer_id))
    if options.can_verify and options.can_save_metric:
        yield kit.button("Save as metric", payloads.SaveAnswerButton(answer_id))
    if options.can_escalate and answer.intent not in ("other", "fix"):
        yield kit.button("Ask the data team", payloads.EscalateButton(answer_id))
    if answer.intent in ("write", "find", "qa") and answer.status != "failed":
        yield kit.button("Define a term", payloads.DefineButton())
