"""Chooses the buttons under an answer: its suggested questions, and the actions that apply to it."""

from collections.abc import Iterator
from dataclasses import dataclass

from agents.core.answer import Answer, QueryResult, Suggestion
from bot.render.blocks import kit, payloads
from bot.render.blocks.kit import Block
from bot.render.blocks.layout import Part, Piece
from bot.render.table_preview import format_single_number

MAX_ACTIONS_IN_VIEW = 2

Action = tuple[str, payloads.ButtonPayload]
"""A label, and what choosing it does."""


@dataclass(frozen=True, kw_only=True)
class ButtonOptions:
    """What the settings and the occasion allow."""

    can_verify: bool = False
    can_save_metric: bool = False
    can_escalate: bool = False
    can_explore: bool = False
    is_first_answer: bool = False
    """It is the first in a person's DM with the bot."""
    is_private: bool = False
    """It goes to a response URL, which takes no file and gives no reason for refusing a block."""
    is_correction: bool = False
    """It replaces an earlier answer in its thread."""
    is_export: bool = False
    """A file was asked for, and this comes in its place."""
    schedule_id: int | None = None
    """The schedule that posts the answer."""
    is_alert: bool = False


def render_buttons(answer: Answer, answer_id: int, options: ButtonOptions) -> list[Part]:
    """Render the suggested questions, the one or two likeliest actions with a menu of the rest, and the thumbs."""
    likely = list(_iter_likely_actions(answer, answer_id, options))
    others = [*likely[MAX_ACTIONS_IN_VIEW:], *_iter_other_actions(answer, answer_id, options)]
    in_menu = [action for action in dict.fromkeys(others) if action not in likely[:MAX_ACTIONS_IN_VIEW]]
    in_view = [kit.button(*action) for action in likely[:MAX_ACTIONS_IN_VIEW]]
    spelled_out, suggested = _render_suggestions(answer)
    rows = [suggested, in_view] if in_view else [suggested]
    rows[-1] += kit.menus(in_menu)
    parts: list[Part] = [*kit.bullets(spelled_out), *(block for row in rows for block in kit.buttons(row))]
    if answer.status == "answered":
        verdicts = (("Helpful", payloads.HelpfulButton(answer_id)), ("Wrong", payloads.WrongButton(answer_id)))
        parts.append(Piece(kit.thumbs(*verdicts), kit.buttons([kit.button(*verdict) for verdict in verdicts])))
    return parts


def render_query_buttons(query: QueryResult, answer: Answer, answer_id: int) -> list[Block]:
    """Render the buttons that go with one of the answer's queries."""
    position = [other is query for other in answer.queries if other.sql].index(True)
    buttons = [kit.button("Edit SQL", payloads.SqlButton(answer_id, position))]
    if not position and any(other.explanation for other in answer.queries):
        buttons.append(kit.button("Explain", payloads.ExplainButton(answer_id)))
    return kit.buttons(buttons)


def _render_suggestions(answer: Answer) -> tuple[list[str], list[Block]]:
    """Return the suggestions that need spelling out, and a button for each suggestion."""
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
    return spelled_out, buttons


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


def _iter_likely_actions(answer: Answer, answer_id: int, options: ButtonOptions) -> Iterator[Action]:
    """Yield what the reader is likely to want next, the likeliest first."""
    is_over_scan_limit = any(issue.code == "expensive" for issue in answer.issues)
    if is_over_scan_limit:
        button = payloads.ExportAnywayButton if options.is_export else payloads.RunAnywayButton
        yield "Run it anyway", button(answer_id, max(issue.offered_bytes for issue in answer.issues))
    if options.schedule_id:
        yield f"Stop this {'alert' if options.is_alert else 'schedule'}", payloads.UnscheduleButton(options.schedule_id)
    if options.can_explore and not is_over_scan_limit and _may_improve_by_exploring(answer):
        yield "Dig deeper", payloads.ExploreButton(answer_id)
    if any(map(_has_table, answer.queries)):
        yield "Get CSV", payloads.CsvButton(answer_id)
    if options.is_first_answer:
        yield "What can I ask?", payloads.WelcomeButton()
    if answer.status in ("declined", "failed"):
        yield from _iter_ways_to_get_help(answer, answer_id, options)


def _may_improve_by_exploring(answer: Answer) -> bool:
    is_unsettled = answer.trust in ("generated", "drafted") or answer.status in ("failed", "declined")
    is_analysis = len(answer.queries) > 1 or bool(answer.overview_day)  # An exploration writes only one query.
    return answer.intent == "write" and is_unsettled and not answer.candidates and not is_analysis


def _iter_other_actions(answer: Answer, answer_id: int, options: ButtonOptions) -> Iterator[Action]:
    """Yield the menu's actions. Everyone sees a steward's, which are checked when they are chosen."""
    yield from _iter_ways_to_get_help(answer, answer_id, options)
    if not options.can_verify:
        return
    is_worked_out = answer.overview_day or [query.is_change_analysis for query in answer.queries] == [True]
    if answer.intent == "write" and answer.sql and not is_worked_out:
        yield "Verify", payloads.VerifyButton(answer_id)
    if answer.verified_question:
        yield "Take back", payloads.TakeBackButton(answer_id)
    if options.can_save_metric:
        yield "Save as metric", payloads.SaveAnswerButton(answer_id)


def _iter_ways_to_get_help(answer: Answer, answer_id: int, options: ButtonOptions) -> Iterator[Action]:
    if options.can_escalate and answer.intent not in ("other", "fix"):
        yield "Ask the data team", payloads.EscalateButton(answer_id)
    if answer.intent in ("write", "find", "qa") and answer.status != "failed":
        yield "Define a term", payloads.DefineButton()
