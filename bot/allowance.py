"""Rate limits and the daily token budget, counted from the audit log so that they hold across processes."""

import math
from datetime import datetime, time, timedelta

from agents.model import ModelUnavailable
from bot.access import NotAllowed
from bot.settings import Settings
from kg.team.audit import Audit, Entry

HOUR = timedelta(hours=1)


class Allowance:
    def __init__(self, settings: Settings, audit: Audit) -> None:
        self._settings, self._audit = settings, audit

    def require_turn(self, user: str, entry: Entry) -> None:
        most, now = self._settings.questions_per_hour, datetime.now(self._settings.timezone)
        if most and len(times := self._audit.times_asked(user, now - HOUR, entry)) >= most:
            minutes = math.ceil((times[-most] + HOUR - now) / timedelta(minutes=1))
            raise NotAllowed(
                f"You have reached the limit of {most} questions an hour (ASKWELL_QUESTIONS_PER_HOUR). "
                f"Ask again in {minutes} min."
            )

    def require_tokens(self) -> None:
        most, zone = self._settings.daily_tokens, self._settings.timezone
        if most and self._audit.tokens(datetime.combine(datetime.now(zone), time(), zone)) >= most:
            raise ModelUnavailable(
                f"Today's budget of {most:,} model tokens is spent (ASKWELL_DAILY_TOKENS). Until midnight {zone.key}, "
                "I answer only verified questions and metrics."
            )
