"""The intent classifier: one fast call that also rewrites a follow-up, or a few rules without a key."""

import re
from typing import Literal

from pydantic import BaseModel

from agents.answer import Question
from agents.context import thread_data
from agents.loop import Chat
from agents.paste import holds_sql
from agents.prompts import as_question
from agents.qa import look_up
from agents.run import Run
from kg.questions import without_courtesies

_FIND = re.compile(
    r"\b(?:which|what|any|find|a)(?: \w+)? (?:tables?|views?|datasets?)\b|^tables?\b"
    r"|^where (?:can|do|would) (?:i|we) (?:find|get|keep|store|see)\b|^where\b.*\b(?:data|stored|kept)\b"
)
_SMALL_TALK = re.compile(r"|help|(?:who|what) are you|what can (?:you do|i ask)|ok(?:ay)?|(?:great|nice|cool|thx)\b.*")
_REQUEST = re.compile(r"\?|^(?:and|by|only|just|per|for|without|what|which|how|who|show|list|top|now|same)\b", re.I)


class Route(BaseModel):
    intent: Literal["write", "find", "fix", "qa", "other", "not_for_me"]
    question: str
    reply: str


def route(question: Question, run: Run) -> Route:
    if not run.model:
        return by_rules(question, run)
    mark = "The latest message is overheard: it does not mention askwell." if question.overheard else ""
    routed = Chat(run, "router", "router", Route).send(
        thread_data(question.earlier),
        f"The latest message is from {question.asker}.",
        mark,
        as_question(question.text),
    )
    if routed.intent == "not_for_me" and not question.overheard:
        routed.intent = "other"
    # A rewrite can only lose something where there is no thread to add, or where the SQL is right here.
    if not question.earlier or not routed.question.strip() or (routed.intent == "fix" and holds_sql(question.text)):
        routed.question = question.text
    return routed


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
    """Whether an overheard message is a request that directly follows the bot's answer to the same person."""
    if len(question.earlier) < 2:
        return False
    asked, answered = question.earlier[-2:]
    return answered.by_bot and asked.speaker == question.asker and bool(_REQUEST.search(question.text))
