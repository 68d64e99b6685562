"""Rebuilds the graph every night."""

import gc
import logging
import sqlite3
import threading
from datetime import datetime, timedelta

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.cron import CronTrigger

from bot.app.service import Service
from data.errors import AskwellError

log = logging.getLogger(__name__)


def start_nightly(service: Service) -> BackgroundScheduler:
    """Schedule the nightly build. If one was due while the bot was down, it runs at once."""
    rebuild_at = service.settings.rebuild_at
    timezone = service.settings.timezone
    trigger = CronTrigger(hour=rebuild_at.hour, minute=rebuild_at.minute, second=rebuild_at.second, timezone=timezone)
    scheduler = BackgroundScheduler(timezone=timezone)
    # By default a run that is one second late, as after a suspend, is skipped.
    job = scheduler.add_job(_start_rebuild, trigger, [service], misfire_grace_time=None)
    now = service.calendar().now
    if _has_missed_build(service, now):
        job.modify(next_run_time=now)
    scheduler.start()
    return scheduler


def _has_missed_build(service: Service, now: datetime) -> bool:
    last_due = datetime.combine(now.date(), service.settings.rebuild_at, service.settings.timezone)
    if last_due > now:
        last_due -= timedelta(days=1)
    last_built = service.knowledge_base.last_build_time()
    return last_built is not None and last_built < last_due


def _start_rebuild(service: Service) -> None:
    """Rebuild on a daemon thread. `Service.close` stops the build, which loses nothing by that."""
    threading.Thread(target=_rebuild, args=(service,), name="build", daemon=True).start()


def _rebuild(service: Service) -> None:
    try:
        report = service.build()
        service.warm_up()
    except (AskwellError, OSError, sqlite3.Error) as error:
        log.error("The nightly build failed, so the old graph stays in use: %s", error)
    else:
        log.info("Rebuilt the graph (%s). %s", report.summary, " ".join(report.remarks))
    gc.collect()  # An old graph holds its file and arrays in reference cycles, and a quiet bot seldom collects those.
