"""The intent classifier: one fast call that also rewrites a follow-up, or a few rules without a key."""

import re
from typing import Literal

from pydantic import BaseModel

from agents.core.answer import Question
from agents.core.run_context import Run
from agents.llm.tool_loop import Chat
from agents.prompts import as_data, as_question
from agents.qa import look_up
from agents.tools.extract_sql import holds_sql
from agents.tools.metric_tools import MetricTools, line_of
from agents.tools.prompt_context import definitions_text, thread_data, values_text
from kg.search.definitions import definitions_in
from kg.search.metrics import search_metrics
from kg.search.values import values_in
from kg.semantic.query import Request
from kg.semantic.spec import Metric
from kg.text.normalize import without_courtesies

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


class RouteWithSlots(Route):
    request: Request | None
    unplaced: list[str]
    assumptions: list[str]


def route(question: Question, run: Run) -> Route:
    if not run.model:
        return by_rules(question, run)
    mark = "The latest message is overheard: it does not mention askwell." if question.overheard else ""
    parts = [thread_data(question.earlier, run.view), f"The latest message is from {question.asker}.", mark]
    routed: Route
    if run.view.graph.governed:
        tools = MetricTools(run.view, run.calendar)
        chat = Chat(run, "router", "router_slots", RouteWithSlots, tools.slot_tools())
        routed = chat.send(*_likely_slots(question, tools, run), *parts, as_question(question.text))
    else:
        routed = Chat(run, "router", "router", Route).send(*parts, as_question(question.text))
    if routed.intent == "not_for_me" and not question.overheard:
        routed.intent = "other"
    # A rewrite can only lose something where there is no thread to add, or where the SQL is right here.
    if not question.earlier or not routed.question.strip() or (routed.intent == "fix" and holds_sql(question.text)):
        routed.question = question.text
    return routed


def _likely_slots(question: Question, tools: MetricTools, run: Run) -> list[str]:
    """Enough of the model that most questions need no tool. Its size does not depend on the model's."""
    view, last = run.view, next((said.request for said in reversed(question.earlier) if said.request), None)
    text = " ".join([question.text, *(last.metrics if last else [])])
    others = (view.model.find(Metric, name) for _, name in view.graph.governed[:SHOWN_METRICS])
    shown = list({it.name: it for it in [*search_metrics(text, view, 10), *filter(None, others)]}.values())[
        :SHOWN_METRICS
    ]
    best = next((part for part in shown if isinstance(part, Metric)), None)
    return [
        as_data("metrics", "\n".join(map(line_of, shown))),
        as_data("get_metric", tools.get_metric(best.name) if best else ""),
        as_data("values", values_text(values_in(question.text, view), view)),
        as_data("definitions", definitions_text(definitions_in(question.text, view, depth=1))),
        run.today,
    ]


def by_rules(question: Question, run: Run) -> Route:
    text, routed = without_courtesies(question.text), Route(intent="write", question=question.text, reply="")
    if question.overheard and not seems_addressed(question):
        routed.intent = "not_for_me"
    elif holds_sql(question.text):
        routed.intent = "fix"
    elif look_up(question.text, run.view):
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
    return len(question.earlier) > 1 and question.earlier[-1].by_bot and question.earlier[-2].speaker == question.asker
