"""Turns one job into the posts that answer it."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace

from agents.core.answer import Answer
from agents.core.question import MetricQuestion, Question
from agents.pipeline.state import NotAddressedToBot
from agents.router import follows_own_answer, may_edit_unasked
from agents.subtasks.starter_questions import wants_welcome
from agents.subtasks.thanks import THANKS_REPLY, is_thanks
from bot.app.access import IdentityUnavailable, NotAllowed, Principal
from bot.app.service import Service
from bot.conversation.alert_checks import AlertChecker
from bot.conversation.alerts import AlertCommands
from bot.conversation.answer_history import AnswerHistory
from bot.conversation.attachments import make_csv_files
from bot.conversation.build_question import QuestionBuilder, make_rerun_question
from bot.conversation.notices import describe_error, render_notice
from bot.conversation.onboarding import Onboarding
from bot.conversation.parse_recurrence import describe_recurrence
from bot.conversation.progress import ProgressTracker
from bot.conversation.reply_access import digest_access, may_still_post
from bot.conversation.schedule_requests import read_schedule_request, suggest_schedule
from bot.conversation.schedules import ScheduleCommands
from bot.conversation.snippets import inline_snippets
from bot.conversation.transport import NEEDS_NO_ACCESS, File, PermanentPostError, Post, TransientPostError, Transport
from bot.render.blocks.answer import render_answer
from bot.render.blocks.answer_buttons import ButtonOptions
from bot.render.blocks.kit import Message
from bot.render.blocks.schedules import render_alert_notice, render_lost_access
from bot.store import tasks
from bot.store.alerts import Alert
from bot.store.answers import AnswerStore
from bot.store.jobs import Job
from bot.store.schedules import Schedule
from data.errors import AskwellError
from kg.proposals.proposer import propose_from_sql
from kg.taught.warnings import CORRECTED_METRIC

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Reply:
    question: Question
    answer: Answer
    heading: str | None


@dataclass(frozen=True)
class ReplyBuilder:
    """Identifies the asker, gets an answer, and decides where it may be shown."""

    service: Service
    transport: Transport
    progress: ProgressTracker
    schedules: ScheduleCommands
    onboarding: Onboarding

    def build(self, job: Job) -> list[Post]:
        """Return the reply, which is empty if the message was meant for someone else.

        Raises `NotAllowed` or `TransientPostError`.
        """
        task = job.task
        if isinstance(task, tasks.Scheduled):
            return self._build_scheduled(job, task.schedule_id)
        principal = self._identify(job)
        if isinstance(task, tasks.Ask | tasks.Overheard | tasks.Fix):
            task = inline_snippets(task, self.transport)
        return _record_access(self._build_for(job, task, principal), digest_access(principal))

    def may_resend(self, job: Job, posts: list[Post]) -> bool:
        """Return whether today's policies allow the stored posts of a job. Raises `TransientPostError`."""
        posts_with_data = [post for post in posts if post.access != NEEDS_NO_ACCESS]
        if not posts_with_data:
            return True
        try:
            return may_still_post(posts_with_data, job, self._identify(job), self.service)
        except (IdentityUnavailable, TransientPostError) as error:
            raise TransientPostError(str(error)) from error
        except AskwellError:  # Building the reply again tells the asker what is wrong.
            return False

    def _build_for(self, job: Job, task: tasks.QuestionTask | tasks.Welcome, principal: Principal) -> list[Post]:
        if isinstance(task, tasks.Welcome) or _is_greeting(task):
            return _make_posts(job, *self.onboarding.make_welcome(principal))
        if isinstance(task, tasks.Ask) and is_thanks(task.text):
            return _make_posts(job, render_notice(THANKS_REPLY))

        questions = QuestionBuilder(job, principal, self.service, self.transport)
        if isinstance(task, tasks.Ask) and (request := read_schedule_request(task.text)):
            task = replace(task, text=request.question)
            posts = self._build_answer(job, task, questions.build(task), principal)
            return [*posts, *_make_posts(job, self.schedules.set_for_job(request.when, job, principal))]
        question = questions.build(task)
        if isinstance(task, tasks.Ask | tasks.Overheard):
            earlier = questions.earlier_answers
            is_for_bot = not question.overheard or may_edit_unasked(question)
            if schedule_reply := self.schedules.run(task.text, earlier, principal, is_for_bot=is_for_bot):
                return _make_posts(job, schedule_reply)
            alerts = AlertCommands(self.service, self.transport, self.schedules)
            if alert_reply := alerts.run(job, task.text, earlier, principal, is_for_bot=is_for_bot):
                return alert_reply
        posts = self._build_answer(job, task, question, principal)
        if isinstance(task, tasks.Ask) and (hint := suggest_schedule(task.text)):
            posts += _make_posts(job, render_notice(hint))
        return posts

    def _build_answer(self, job: Job, task: tasks.QuestionTask, question: Question, principal: Principal) -> list[Post]:
        answer = self._answer(job, question, principal)
        if not answer or (isinstance(task, tasks.Corrected) and not _tells_of_correction(answer)):
            return []
        return self._address_answer(job, principal, _Reply(question, answer, _make_heading(task, answer, principal)))

    def _identify(self, job: Job) -> Principal:
        is_public = not job.response_url
        principal = self.transport.identify(job.user, job.channel, is_public=is_public, is_shared=job.is_shared)
        if principal.audience_scope != principal.scope:
            # The answer may have to go by DM. If the chat is failing, find out before paying for the answer.
            with suppress(PermanentPostError):
                self.transport.open_direct_message(job.user)
        return principal

    def _build_scheduled(self, job: Job, schedule_id: int) -> list[Post]:
        schedule = self.schedules.store.get(schedule_id)
        if schedule and schedule.alert:
            return self._build_alert(job, schedule, schedule.alert)
        stored = AnswerStore(self.service.team_db).get(schedule.latest_answer_id) if schedule else None
        if not schedule or not stored:
            return []
        try:
            principal = self.transport.identify(job.user, job.channel, is_public=True)
        except IdentityUnavailable:
            raise
        except NotAllowed:
            return _record_access(_make_posts(job, render_lost_access(schedule_id)), NEEDS_NO_ACCESS)
        question = replace(make_rerun_question(stored), effort=self.service.settings.effort)
        answer = self.service.answer(question, principal)
        subject = answer.question if answer.asked_query or answer.trust in ("governed", "drafted") else stored.question
        heading = f"Scheduled by {principal.person.name}, {describe_recurrence(schedule.recurrence)}: {subject}"
        posts = self._address_answer(job, principal, _Reply(question, answer, heading))
        if answer.usage.model_calls and answer.result:
            self.schedules.keep_rewritten_query(schedule, job)
        return _record_access(posts, digest_access(principal))

    def _build_alert(self, job: Job, schedule: Schedule, alert: Alert) -> list[Post]:
        news = AlertChecker(self.service, self.transport, self.schedules.store).check(job, schedule, alert)
        if news.failure:
            try:
                notice = Post(
                    self.transport.open_direct_message(job.user), None, render_alert_notice(schedule.id, news.failure)
                )
            except PermanentPostError:  # The owner has left, so those who rely on the alert are told.
                notice = Post.reply_to(job, render_lost_access(schedule.id))
            return _record_access([notice], NEEDS_NO_ACCESS)
        if not news.principal:
            return []
        posts = []
        heading = f"Alert set by {news.principal.person.name}"
        for answer in news.answers:
            question = Question(answer.question, intent="write", metric_question=MetricQuestion(alert.rule.query))
            posts += self._make_answer_posts(job, news.principal, _Reply(question, answer, heading))
        if news.lateness:
            posts += _make_posts(job, render_alert_notice(schedule.id, news.lateness))
        return _record_access(posts, digest_access(news.principal))

    def _answer(self, job: Job, question: Question, principal: Principal) -> Answer | None:
        """Return the answer, or None for an overheard message that was not, or may not have been, for the bot."""
        try:
            with self.progress.track(job, self.transport.make_progress_display(job)) as listener:
                answer = self.service.answer(question, principal, listener)
        except NotAddressedToBot:
            return None
        except Exception as error:
            answer = Answer("failed", describe_error(error), question=question.text)
        routing_failed = answer.intent == "other" and (answer.status == "failed" or answer.interrupted)
        if question.overheard and routing_failed and not follows_own_answer(question):
            log.warning("A reply in a thread could not be classified, and was ignored: %s", answer.summary)
            return None
        return answer

    def _address_answer(self, job: Job, principal: Principal, reply: _Reply) -> list[Post]:
        """Put the answer where it was asked or, if it cannot be shown there, in a DM with a notice in its place."""
        answer = reply.answer
        if answer.private and job.is_shared:
            notice = "People outside this workspace can read this channel, so I sent the reply as a direct message."
        elif answer.private:
            notice = "That may use data that is not open to this channel, so I sent the reply as a direct message."
        elif isinstance(job.task, tasks.ExportCsv) and job.response_url:  # A response URL takes no file.
            notice = "I sent you the file as a direct message."
        else:
            return self._make_answer_posts(job, principal, reply)
        in_dm = replace(job, channel=self.transport.open_direct_message(job.user), thread=None, response_url=None)
        reply = replace(reply, heading=reply.heading or f"You asked in a channel: {answer.question}")
        return [*self._make_answer_posts(in_dm, principal, reply), Post.reply_to(job, render_notice(notice))]

    def _make_answer_posts(self, job: Job, principal: Principal, reply: _Reply) -> list[Post]:
        """Store the answer, and return its messages and files."""
        answer = reply.answer
        if isinstance(job.task, tasks.ExportCsv) and any(query.result for query in answer.queries):
            return _make_posts(job, *make_csv_files(answer, self.service.settings.csv_mb))
        options = self._choose_buttons(job, principal, answer)  # Once it is stored, it is no longer a first answer.
        answer_id = AnswerHistory(self.service).add(answer, reply.question, job, principal)
        posts = _make_posts(job, *render_answer(answer, answer_id, reply.heading, options))
        if not job.thread:
            posts[0] = replace(posts[0], answer_id=answer_id)
        return posts

    def _choose_buttons(self, job: Job, principal: Principal, answer: Answer) -> ButtonOptions:
        settings = self.service.settings
        schedule = self.schedules.store.get(job.task.schedule_id) if isinstance(job.task, tasks.Scheduled) else None
        is_asked_by_dm = self.transport.is_direct_message(job.channel) and not schedule
        return ButtonOptions(
            can_verify=bool(settings.stewards) or principal.person.is_steward,
            can_save_metric=self._is_new_metric(answer, principal),
            can_escalate=bool(settings.data_channel),
            can_explore=bool(self.service.llm) and settings.share_values,
            is_first_answer=is_asked_by_dm and not AnswerStore(self.service.team_db).has_answers(job.channel),
            is_private=bool(job.response_url),
            is_correction=isinstance(job.task, tasks.Corrected),
            is_export=isinstance(job.task, tasks.ExportCsv),
            schedule_id=schedule.id if schedule else None,
            is_alert=bool(schedule and schedule.alert),
        )

    def _is_new_metric(self, answer: Answer, principal: Principal) -> bool:
        if answer.intent != "write" or answer.trust == "governed" or len(answer.queries) != 1 or not answer.result:
            return False
        return propose_from_sql(answer.sql or "", self.service.open_view(principal)) is not None


def _tells_of_correction(answer: Answer) -> bool:
    """Return whether an answer is the verified one or, where the asker may not see that, warns of it."""
    return answer.trust == "verified" or any(issue.code == CORRECTED_METRIC for issue in answer.issues)


def _is_greeting(task: tasks.Task) -> bool:
    return isinstance(task, tasks.Ask | tasks.AskSuggestion) and wants_welcome(task.text)


def _make_heading(task: tasks.QuestionTask, answer: Answer, principal: Principal) -> str | None:
    """Return the line that says which question was answered, unless the thread shows that already."""
    match task:
        case tasks.Fix() | tasks.ExportCsv():
            return None
        case tasks.Ask(text) | tasks.Overheard(text):
            names_its_subject = bool(answer.query and answer.query.metric_query)
            if answer.question == text.strip() or names_its_subject or answer.intent == "fix":
                return None
            return f"Read as: {answer.question}"
        case tasks.Corrected():
            steward = answer.query.verified_by if answer.query else ""
            return f"{steward or 'A steward'} has looked into “{answer.question}”. Here is the answer as of today."
        case _:
            clicker = "You" if principal.interface == "chat" else principal.person.name
            return f"{clicker} asked: {answer.question}"


def _record_access(posts: list[Post], access: str) -> list[Post]:
    return [replace(post, access=access) for post in posts]


def _make_posts(job: Job, *contents: Message | File) -> list[Post]:
    return [Post.reply_to(job, content) for content in contents]
