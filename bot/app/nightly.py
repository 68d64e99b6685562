"""The nightly rebuild of the graph and its clusters."""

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
    """A build that fell due while the bot was down runs at once."""
    at, zone = service.settings.rebuild_at, service.settings.timezone
    scheduler, now = BackgroundScheduler(timezone=zone), service.calendar().now
    trigger = CronTrigger(hour=at.hour, minute=at.minute, second=at.second, timezone=zone)
    last_due = datetime.combine(now.date() - timedelta(days=now.time() < at), at, zone)
    built = service.knowledge_base.last_build_time()
    missed = {"next_run_time": now} if built and built < last_due else {}
    # By default a run that is one second late, as after a suspend, is skipped.
    scheduler.add_job(_start_rebuild, trigger, [service], misfire_grace_time=None, **missed)
    scheduler.start()
    return scheduler


def _start_rebuild(service: Service) -> None:
    """On a thread that no shutdown waits for: a build that is cut off loses nothing."""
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
