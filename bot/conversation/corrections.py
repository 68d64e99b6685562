"""Gives the new answer to those who were waiting for it, once a query is verified in a chat, a terminal or a file."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from bot.app.service import Service
from bot.store.answers import StoredAnswer
from bot.store.feedback import FeedbackStore
from bot.store.jobs import Job
from bot.store.tasks import Corrected
from data.policy import Policy
from kg.schema.records import SearchProfile
from kg.store.queries import PastQuery, QueryStore
from kg.store.team_db import format_timestamp
from kg.taught.matching import SetAside, VerifiedQueries

REVIEW_WINDOW = timedelta(days=30)
"""How long an answer waits for a steward."""
NEWS_WINDOW = timedelta(days=1)
"""An older verification is no longer announced."""


class CorrectionWatcher:
    """Queues a job for each thread with a wrong or missing answer that a new verified query puts right."""

    def __init__(self, service: Service, interface: str, accept: Callable[[Job], None]) -> None:
        self._service = service
        self._interface = interface
        self._accept = accept
        self._feedback = FeedbackStore(service.team_db)
        self._checked_until = ""

    def check(self) -> None:
        now = datetime.now(UTC)
        since = max(self._checked_until, format_timestamp(now - NEWS_WINDOW))
        newest = max((entry.time for entry in QueryStore(self._service.team_db).list_history()), default="")
        if newest <= since:
            return
        waiting = [
            *self._feedback.list_marked_wrong(now - REVIEW_WINDOW),
            *self._feedback.list_unanswered(now - REVIEW_WINDOW),
        ]
        fixes = Fixes(self._service)
        told = set()
        for answer in waiting:
            entry = fixes.find(answer)
            if not entry or entry.time <= since or not answer.thread:
                continue
            origin = self._feedback.find_origin(answer)
            if (
                origin
                and origin.interface == self._interface
                and (key := (answer.channel, answer.thread, entry)) not in told
            ):
                told.add(key)
                # The queue takes a `ts` only once, so nobody is told twice, even after a restart.
                moment = datetime.fromisoformat(entry.time) + timedelta(microseconds=answer.id % 1000)
                ts = f"{moment.timestamp():.6f}"
                task = Corrected(answer.id)
                self._accept(Job(answer.channel, ts, answer.thread, answer.user, task, is_shared=origin.is_shared))
        self._checked_until = min(newest, format_timestamp(now))


class Fixes:
    """Finds the verified query, if any, that has answered an earlier answer's question since."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._by_channel: dict[str, VerifiedQueries] = {}
        self._newest = max((entry.time for entry in QueryStore(service.team_db).list_verified()), default="")

    def find(self, answer: StoredAnswer) -> PastQuery | None:
        if answer.intent != "write" or answer.time >= self._newest:
            return None
        verified = self._open(answer.channel)
        with suppress(SetAside):
            match = verified.find(answer.typed if answer.stands_alone else answer.question)
            if not match and answer.asked_query:
                match = verified.find("", answer.asked_query)
            if match and match.entry.time > answer.time:
                return match.entry
        return None

    def _open(self, channel: str) -> VerifiedQueries:
        if channel not in self._by_channel:
            view = self._service.knowledge_base.open_view(Policy(), SearchProfile(channel=channel))
            self._by_channel[channel] = VerifiedQueries(view, self._service.calendar())
        return self._by_channel[channel]
