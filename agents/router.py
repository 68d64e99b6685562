"""The intent classifier: one fast call that also rewrites a follow-up, or a few rules without a key."""

import re
from typing import Literal

from pydantic import BaseModel

from agents.core.answer import Question
from agents.core.run_context import RunContext
from agents.llm.tool_loop import ToolLoop
from agents.prompts import wrap_data, wrap_question
from agents.qa import answer_by_lookup
from agents.tools.extract_sql import contains_sql
from agents.tools.metric_tools import MetricTools, format_metric_line
from agents.tools.prompt_context import format_definitions, format_thread, format_value_matches
from kg.search.definitions import find_definitions
from kg.search.metrics import search_metrics
from kg.search.values import find_mentioned_values
from kg.semantic.query import MetricQuery
from kg.semantic.spec import Metric
from kg.text.normalize import strip_courtesies

SHOWN_METRICS = 15
_FIND = re.compile(
    r"\b(?:which|what|any|find|a)(?: \w+)? (?:tables?|views?|datasets?)\b|^tables?\b"
    r"|^where (?:can|do|would) (?:i|we) (?:find|get|keep|store|see)\b|^where\b.*\b(?:data|stored|kept)\b"
)
_SMALL_TALK = re.compile(r"|help|(?:who|what) are you|what can (?:you do|i ask)|ok(?:ay)?|(?:great|nice|cool|thx)\b.*")
_REQUEST = re.compile(
    r"\?|\b(?:please|only|by)\b|^(?:and|just|per|for|without|what|which|how|who|show|list|top|now|same)\b", re.I
)


class Route(BaseModel):
    intent: Literal["write", "find", "fix", "qa", "other", "not_for_me"]
    question: str
    reply: str


class RouteWithMetricQuery(Route):
    request: MetricQuery | None
    unplaced: list[str]
    assumptions: list[str]


def route_question(question: Question, run: RunContext) -> Route:
    if not run.llm:
        return by_rules(question, run)
    mark = "The latest message is overheard: it does not mention askwell." if question.overheard else ""
    parts = [format_thread(question.history, run.view), f"The latest message is from {question.asker}.", mark]
    routed: Route
    if run.view.graph.governed_elements:
        tools = MetricTools(run.view, run.calendar)
        chat = ToolLoop(run, "router", "router_slots", RouteWithMetricQuery, tools.lookup_tools())
        routed = chat.send(*_likely_slots(question, tools, run), *parts, wrap_question(question.text))
    else:
        routed = ToolLoop(run, "router", "router", Route).send(*parts, wrap_question(question.text))
    if routed.intent == "not_for_me" and not question.overheard:
        routed.intent = "other"
    # A rewrite can only lose something where there is no thread to add, or where the SQL is right here.
    if not question.history or not routed.question.strip() or (routed.intent == "fix" and contains_sql(question.text)):
        routed.question = question.text
    return routed


def _likely_slots(question: Question, tools: MetricTools, run: RunContext) -> list[str]:
    """Enough of the model that most questions need no tool. Its size does not depend on the model's."""
    view, last = run.view, next((said.metric_query for said in reversed(question.history) if said.metric_query), None)
    text = " ".join([question.text, *(last.metrics if last else [])])
    others = (view.semantic_model.find(Metric, name) for _, name in view.graph.governed_elements[:SHOWN_METRICS])
    shown = list({it.name: it for it in [*search_metrics(text, view, 10), *filter(None, others)]}.values())[
        :SHOWN_METRICS
    ]
    best = next((part for part in shown if isinstance(part, Metric)), None)
    return [
        wrap_data("metrics", "\n".join(map(format_metric_line, shown))),
        wrap_data("get_metric", tools.get_metric(best.name) if best else ""),
        wrap_data("values", format_value_matches(find_mentioned_values(question.text, view), view)),
        wrap_data("definitions", format_definitions(find_definitions(question.text, view, depth=1))),
        run.date_context,
    ]


def by_rules(question: Question, run: RunContext) -> Route:
    text, routed = strip_courtesies(question.text), Route(intent="write", question=question.text, reply="")
    if question.overheard and not seems_addressed(question):
        routed.intent = "not_for_me"
    elif contains_sql(question.text):
        routed.intent = "fix"
    elif answer_by_lookup(question.text, run.view):
        routed.intent = "qa"
    elif _FIND.search(text):
        routed.intent = "find"
    elif _SMALL_TALK.fullmatch(text):
        routed.intent = "other"
    return routed


def seems_addressed(question: Question) -> bool:
    """Without a model to judge: whether an overheard message is a request that follows the bot's answer."""
    return follows_own_answer(question) and bool(_REQUEST.search(question.text))


def follows_own_answer(question: Question) -> bool:
    """Whether the message comes right after the bot's answer to the same person."""
    return len(question.history) > 1 and question.history[-1].by_bot and question.history[-2].speaker == question.asker
