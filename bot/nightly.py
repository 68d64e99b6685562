"""The nightly rebuild of the graph and its clusters."""

import logging

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.cron import CronTrigger

from bot.service import Service
from data.errors import AskwellError

log = logging.getLogger(__name__)


def start_nightly(service: Service) -> BackgroundScheduler:
    at, zone = service.settings.rebuild_at, service.settings.timezone
    scheduler = BackgroundScheduler(timezone=zone)
    trigger = CronTrigger(hour=at.hour, minute=at.minute, second=at.second, timezone=zone)
    # By default a run that is one second late, as after a suspend, is skipped.
    scheduler.add_job(_rebuild, trigger, [service], misfire_grace_time=None)
    scheduler.start()
    return scheduler


def _rebuild(service: Service) -> None:
    try:
        report = service.build()
    except AskwellError as error:
        log.error("The nightly build failed, so the old graph stays in use: %s", error)
    else:
        log.info("Rebuilt the graph (%s). %s", report.summary, " ".join(report.remarks))
