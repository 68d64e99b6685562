"""Conversations outside a chat: in the terminal and over MCP, the questions with one name are one thread."""

from dataclasses import replace

from agents.core.answer import Answer
from agents.core.question import Question
from agents.llm.budget import ProgressListener
from agents.watch.alerts.phrases import is_plain_alert_request
from bot.app import json_api
from bot.app.access import Principal
from bot.app.service import Service
from bot.conversation.answer_history import AnswerHistory
from bot.store.answers import NAMED_THREADS, AnswerStore
from bot.store.jobs import Job, make_ts
from bot.store.tasks import Ask
from kg.text.hashing import digest

ALERTS_NEED_CHAT = "No alert was set, as I cannot post here later. Ask for it in Slack, or in `askwell chat`."


def ask_in_thread(
    service: Service, question: Question, principal: Principal, name: str, listener: ProgressListener | None = None
) -> json_api.CommandReply:
    """Answer a question as the next message of the named thread, or on its own if the name is empty.

    Each interface and user has its own names, because each may have its own policy.
    """
    if is_plain_alert_request(question.text):
        answer = Answer("declined", ALERTS_NEED_CHAT, question=question.text)
        return json_api.CommandReply(answer, json_api.serialize_answer(answer))
    if not name:
        return json_api.ask(service, question, principal, listener)
    user = principal.person.id
    channel = f"{NAMED_THREADS}{principal.interface}:{user}"
    thread = digest(name)
    history = AnswerHistory(service)
    messages = history.build_thread(AnswerStore(service.team_db).list_in_thread(channel, thread), {}, principal)
    question = replace(question, asker=user, history=messages)
    reply = json_api.ask(service, question, principal, listener)
    history.add(reply.answer, question, Job(channel, make_ts(), thread, user, Ask(question.text)), principal)
    return reply
