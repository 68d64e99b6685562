"""The intent classifier: one fast model call that also rewrites a follow-up, or a few rules without a model."""

import re
from itertools import pairwise, takewhile
from typing import Literal

from pydantic import BaseModel

from agents.core.question import Question
from agents.core.run_context import RunContext
from agents.llm.tool_loop import ToolLoop
from agents.prompts import wrap_data, wrap_question
from agents.qa import answer_by_lookup
from agents.subtasks.thanks import THANKS_REPLY, is_thanks
from agents.tools.extract_sql import contains_sql
from agents.tools.metric_tools import MetricTools, find_likely_metrics, format_metric_line
from agents.tools.prompt_context import format_definitions, format_thread, format_value_matches
from kg.metric_questions.change_questions import is_plain_why
from kg.search.definitions import find_definitions
from kg.search.metrics import search_metrics
from kg.search.values import find_mentioned_values
from kg.semantic.query import MetricQuery
from kg.semantic.spec import Metric
from kg.text.normalize import strip_courtesies
from kg.view import View

_ASKS_WHERE = re.compile(r"where (?:can|do|would) (?:i|we) (?:find|get|keep|store|see)\b")
_ASKS_FOR_TABLES = re.compile(
    r"\b(?:which|what|any|find|a)(?: \w+)? (?:tables?|views?|datasets?)\b|^tables?\b"
    rf"|^{_ASKS_WHERE.pattern}|^where\b.*\b(?:data|stored|kept)\b"
)
_ASKS_FOR_MEANING = re.compile(r"what (?:does|do) .+ mean|what do (?:we|you) mean by .+")
_SMALL_TALK = re.compile(r"|help|(?:who|what) are you|what can (?:you do|i ask)")
_OPENS_WITH_THANKS = re.compile(r"(?:thanks?|thx|cheers|great|nice|cool|perfect)\b", re.I)
_SOUNDS_LIKE_A_REQUEST = re.compile(
    r"\?|\b(?:please|only|by)\b|^(?:and|just|per|for|without|what|which|how|who|show|list|top|now|same)\b", re.I
)
_MAY_NAME_PERIOD = re.compile(r"\d|\b(?:today|yesterday|(?:day|week|month|quarter|year)s?)\b", re.I)

RouteIntent = Literal["write", "find", "fix", "qa", "other", "not_for_me"]


# The model sees these two schemas; the prompts describe their fields.
class Route(BaseModel):
    intent: RouteIntent
    question: str
    reply: str


class RouteWithMetricQuery(Route):
    request: MetricQuery | None
    unplaced: list[str]
    assumptions: list[str]


def route_question(question: Question, run: RunContext) -> Route:
    """Return a question's intent and its wording as it stands alone, and its metric query if the model sees one."""
    if not run.llm:
        intent = _classify_by_rules(question, run.view)
        reply = THANKS_REPLY if _OPENS_WITH_THANKS.match(question.text) else ""
        return Route(intent=intent, question=question.text, reply=reply)
    route = _ask_model(question, run)
    if route.intent == "not_for_me" and not question.overheard:
        route.intent = "other"
    # A rewrite can only lose something where there is no thread to add, or where the SQL is right here.
    holds_query = route.intent == "fix" and contains_sql(question.text)
    if not question.history or holds_query or not route.question.strip():
        route.question = question.text
    return route


def asks_about_data(text: str) -> bool:
    """Return whether a message asks where data is or what a term means, which the grammar could misread."""
    text = strip_courtesies(text)
    return bool(_ASKS_WHERE.match(text) or _ASKS_FOR_MEANING.fullmatch(text))


def seems_addressed(question: Question) -> bool:
    """Guess, without a model, whether an overheard message is a request that follows the bot's answer."""
    return follows_own_answer(question) and bool(_SOUNDS_LIKE_A_REQUEST.search(question.text))


def follows_own_answer(question: Question) -> bool:
    """Return whether the message comes right after the bot's answer to the same person, thanks aside."""
    history = [message for message in question.history if message.by_bot or not is_thanks(message.text)]
    return len(history) > 1 and history[-1].by_bot and history[-2].speaker == question.asker


def may_edit_unasked(question: Question) -> bool:
    """Return whether an overheard message that reads as an edit of the thread's query can be taken for one.

    The bot must have answered its author before. After a colleague's question, "last month" is a reply to that
    colleague, and so is "why?" after any remark of theirs.
    """
    history = question.history
    if not any(asked.speaker == question.asker and answer.by_bot for asked, answer in pairwise(history)):
        return False
    since_answer = takewhile(lambda message: not message.by_bot, reversed(history))
    remarks = [message.text for message in since_answer if message.speaker != question.asker]
    if is_plain_why(question.text):
        return all(map(is_thanks, remarks))
    return not remarks or "?" not in remarks[0]


def _classify_by_rules(question: Question, view: View) -> RouteIntent:
    text = strip_courtesies(question.text)
    if question.overheard and not seems_addressed(question):
        return "not_for_me"
    if contains_sql(question.text):
        return "fix"
    if answer_by_lookup(question.text, view):
        return "qa"
    if _ASKS_FOR_TABLES.search(text):
        return "find"
    if _SMALL_TALK.fullmatch(text) or _is_wordy_thanks(question.text, view):
        return "other"
    return "write"


def _is_wordy_thanks(text: str, view: View) -> bool:
    """Return whether a message opens with thanks, and goes on with nothing that sounds like a request for data."""
    if not _OPENS_WITH_THANKS.match(text) or _SOUNDS_LIKE_A_REQUEST.search(text):
        return False
    return not search_metrics(text, view, 1) and not _MAY_NAME_PERIOD.search(text)


def _ask_model(question: Question, run: RunContext) -> Route:
    prompt = [format_thread(question.history, run.view), f"The latest message is from {question.asker}."]
    if question.overheard:
        prompt.append("The latest message is overheard: it does not mention askwell.")
    prompt.append(wrap_question(question.text))
    if not run.view.graph.governed_elements:
        return ToolLoop(run, "router", "router", Route).send(*prompt)
    tools = MetricTools(run.view, run.calendar)
    router = ToolLoop(run, "router", "router_slots", RouteWithMetricQuery, tools.lookup_tools())
    return router.send(*_describe_likely_metrics(question, tools, run), *prompt)


def _describe_likely_metrics(question: Question, tools: MetricTools, run: RunContext) -> list[str]:
    """Return enough of the semantic model that most questions need no tool call. It does not grow with the model."""
    view = run.view
    elements = find_likely_metrics(question, view)
    best = next((element for element in elements if isinstance(element, Metric)), None)
    return [
        wrap_data("metrics", "\n".join(format_metric_line(element) for element in elements)),
        wrap_data("get_metric", tools.get_metric(best.name) if best else ""),
        wrap_data("values", format_value_matches(find_mentioned_values(question.text, view), view)),
        wrap_data("definitions", format_definitions(find_definitions(question.text, view, depth=1))),
        run.date_context,
    ]
