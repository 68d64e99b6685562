"""Each request's entry in the audit log, and the limits that are counted from it so that they hold across processes."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time, timedelta
from time import monotonic

from agents.llm.budget import TokenQuota
from agents.llm.errors import LLMUnavailable
from agents.pipeline.state import NotAddressedToBot
from bot.app.access import NotAllowed
from bot.app.settings import Settings
from bot.store.audit import AuditEntry, AuditLog

log = logging.getLogger(__name__)

HOUR = timedelta(hours=1)


class Quotas:
    def __init__(self, settings: Settings, audit: AuditLog) -> None:
        self._settings, self._audit = settings, audit

    @contextmanager
    def open_audit_entry(
        self, way: str, user: str = "", name: str = "", channel: str = "", text: str = ""
    ) -> Iterator[AuditEntry]:
        entry, started, status = self._audit.open_entry(way, user, name, channel, text), monotonic(), "failed"
        try:
            yield entry
            status = "done"
        except (NotAllowed, NotAddressedToBot) as error:
            status = "refused" if isinstance(error, NotAllowed) else "ignored"
            raise
        finally:
            entry.close(status, seconds := round(monotonic() - started, 3))
            fields = {"audit": entry.number, "way": way, "user": user, "channel": channel, "seconds": seconds}
            log.info("A request ended", extra={"fields": fields | {"status": status}})

    def make_token_quota(self, entry: AuditEntry) -> TokenQuota:
        return TokenQuota(self._require_tokens, entry.record_llm_call)

    def delete_old_entries(self) -> None:
        self._audit.delete_entries(datetime.now(self._settings.timezone) - timedelta(days=self._settings.audit_days))

    def check_rate_limit(self, user: str, entry: AuditEntry) -> None:
        most, now = self._settings.questions_per_hour, datetime.now(self._settings.timezone)
        if most and len(times := self._audit.list_request_times(user, now - HOUR, entry)) >= most:
            minutes = math.ceil((times[-most] + HOUR - now) / timedelta(minutes=1))
            raise NotAllowed(
                f"You have reached the limit of {most} questions an hour (ASKWELL_QUESTIONS_PER_HOUR). "
                f"Ask again in {minutes} min."
            )

    def _require_tokens(self) -> None:
        most, zone = self._settings.daily_tokens, self._settings.timezone
        if most and self._audit.count_tokens(datetime.combine(datetime.now(zone), time(), zone)) >= most:
            raise LLMUnavailable(
                f"Today's budget of {most:,} model tokens is spent (ASKWELL_DAILY_TOKENS). Until midnight {zone.key}, "
                "I answer only verified questions and metrics."
            )
