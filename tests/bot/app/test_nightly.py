import os
import threading
from datetime import UTC, datetime, timedelta

from apscheduler.events import EVENT_JOB_EXECUTED

from bot.app.nightly import start_nightly
from bot.app.service import Service
from bot.app.settings import Settings
from tests.fakes.loopback import wait_until


def wait_for_builds():
    for thread in threading.enumerate():
        if thread.name == "build":
            thread.join()


def test_the_nightly_build_runs_at_the_set_time_and_zone(shop_settings):
    service = Service(Settings(rebuild_at="02:15", timezone="Asia/Tokyo"))
    scheduler = start_nightly(service)
    [job] = scheduler.get_jobs()
    assert f"{job.next_run_time.astimezone(UTC):%H:%M}" == "17:15"

    has_run = threading.Event()
    scheduler.add_listener(lambda _: has_run.set(), EVENT_JOB_EXECUTED)
    job.modify(next_run_time=datetime.now(UTC) - timedelta(hours=1))
    assert has_run.wait(60)
    scheduler.shutdown()
    wait_for_builds()
    assert service.knowledge_base.last_build_time()


def test_a_missed_build_runs_at_start_up(service):
    service.build()
    two_days_ago = datetime.now(UTC) - timedelta(days=2)
    os.utime(service.folder / "graph.db", (two_days_ago.timestamp(), two_days_ago.timestamp()))
    scheduler = start_nightly(service)
    wait_until(lambda: service.knowledge_base.last_build_time() > two_days_ago + timedelta(days=1))
    scheduler.shutdown()
    wait_for_builds()
