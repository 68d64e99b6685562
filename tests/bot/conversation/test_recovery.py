"""Crashes, a failing Slack and a full disk: nothing is lost, doubled or left waiting."""

import gc
import os
import resource
import signal
import subprocess
import sys
import threading
import time
import weakref

import pytest
from sqlite_utils import Database

from bot.app.nightly import start_nightly
from bot.conversation.delivery import MAX_CRASHES
from bot.store.answers import AnswerStore
from bot.store.jobs import Job, JobQueue
from bot.store.tasks import Ask
from kg.store.migrations import migrations
from kg.store.team_db import TeamStore
from tests.fakes.block_kit import visible_text
from tests.fakes.loopback import wait_until
from tests.fakes.messages_api import fail
from tests.fakes.replies import route, written
from tests.fixtures.paths import ROOT

COUNT = "SELECT count(*) AS orders FROM orders"
VERIFIED = "<@UBOT> how many orders?"
NEW = "<@UBOT> count the orders for me somehow"


def is_idle(service):
    return not service.team_db.db["inbox"].count_where("state <> 'done'")


def held(reply):
    """A step that says when it is reached, and waits to be let go."""

    def step(_):
        step.reached.set()
        step.release.wait(60)
        return reply

    step.reached = threading.Event()
    step.release = threading.Event()
    return step


def test_after_a_kill_a_question_is_answered_once_and_its_thread_goes_on(keyed, api, slack, start_bot):
    bot = start_bot()
    step = held(route())
    api.script(step, route(), *written(COUNT, explanation="Counts them."))
    thread = slack.say(NEW)
    assert step.reached.wait(60)
    bot.kill()
    bot.wait()
    step.release.set()
    bot = start_bot()
    answer = slack.wait_reply(thread, timeout=60)
    bot.kill()
    bot.wait()

    start_bot()
    slack.redeliver(thread)
    slack.click(answer, "Explain")
    assert "Counts them." in visible_text(slack.wait_reply(thread))
    api.script(route(question="real orders"), *written(f"{COUNT} WHERE NOT is_test"))
    slack.say("only real ones", thread=thread)
    slack.wait_reply(thread)
    assert [visible_text(reply)[:9] for reply in slack.replies(thread)] == ["Orders: 4", "How I got", "Orders: 3"]


def test_sigterm_answers_what_was_accepted(keyed, api, slack, start_bot, monkeypatch):
    monkeypatch.setenv("ASKWELL_WORKERS", "1")
    bot = start_bot()
    step = held(route("other"))
    api.script(step, route("other"), route("other"))
    threads = [slack.say(f"<@UBOT> hello {at}") for at in range(3)]
    bot.send_signal(signal.SIGTERM)
    wait_until(lambda: not slack.is_connected())
    step.release.set()
    assert (bot.wait(60), [len(slack.replies(thread)) for thread in threads]) == (0, [1, 1, 1])


@pytest.mark.parametrize("failure", [{"status": 500}, {"takes_effect": True}, {"status": 503, "takes_effect": True}])
def test_a_post_whose_fate_is_unknown_appears_once(bot, slack, api, failure):
    api.script(fail(529), route(), fail(429, retry_after=0), *written(COUNT))
    slack.fail_next("chat.postMessage", **failure)
    slack.fail_next("conversations.replies")
    thread = slack.say(NEW)
    slack.wait_reply(thread)
    wait_until(lambda: is_idle(bot))
    assert [visible_text(reply)[:9] for reply in slack.replies(thread)] == ["Orders: 4"]


def test_a_follow_up_waits_for_a_reply_that_was_postponed(bot, slack):
    slack.fail_next("chat.postMessage", status=500)
    thread = slack.say(VERIFIED)
    slack.say("<@UBOT>  " + "x" * 20_001, thread=thread)
    assert [visible_text(slack.wait_reply(thread))[:9] for _ in range(2)] == ["Orders: 4", "That mess"]


def test_where_the_bot_cannot_post_the_asker_is_told(bot, slack):
    slack.fail_next("chat.postMessage", "restricted_action")
    slack.say(VERIFIED)
    assert "restricted_action" in visible_text(slack.wait_reply(None))


def test_a_question_that_keeps_crashing_the_bot_is_given_up(bot, slack):
    thread = slack.say("orders?")
    queue = JobQueue(bot.team_db, "elsewhere")  # The running bot does not take this queue's jobs.
    queue.add(Job("C1", thread, thread, "U1", Ask("orders?")))
    bot.team_db.write("UPDATE inbox SET way = 'slack', crashes = ?", [MAX_CRASHES])
    assert "I was interrupted" in visible_text(slack.wait_reply(thread))


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_loses_nothing_and_leaves_no_thread_waiting(keyed, api, slack, start_bot, monkeypatch, tmp_path):
    monkeypatch.setenv("ASKWELL_WORKERS", "1")
    bot = start_bot()
    step = held(route())
    api.script(step)
    under_way = slack.say(NEW)
    waiting = slack.say("<@UBOT> how many products")
    assert step.reached.wait(60)
    limits = resource.prlimit(bot.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    step.release.set()
    refused = slack.say("how many customers", channel="D1")
    assert slack.refused.pop().endswith("not acked within 3 s")
    for thread in (under_way, waiting, refused):
        assert "cannot write to my disk" in visible_text(slack.wait_reply(thread))

    resource.prlimit(bot.pid, resource.RLIMIT_FSIZE, limits)
    slack.redeliver(refused)
    assert [visible_text(slack.wait_reply(thread)).splitlines()[0] for thread in (waiting, refused)] == [
        "Product count: 2",
        "Customer count: 3",
    ]
    wait_until(lambda: is_idle(keyed))
    assert len(slack.replies(under_way)) == 1
    bot.kill()
    (tmp_path / "bot.log").write_text("")  # Lines were cut short while nothing could be written.


def test_a_build_that_is_killed_half_way_leaves_the_old_graph(service, askwell):
    service.open_view()
    script = (
        "import os, bot.cli, kg.build.graph_writer as writer\n"
        "writer._write_values = lambda *_: os.kill(os.getpid(), 9)\n"
        "bot.cli.main(['build'])"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT)
    assert (done.returncode, (service.folder / "graph.draft").exists()) == (-9, True)
    assert "count: 3" in askwell("ask", "how many customers").stdout
    assert (askwell("build").exit_code, list(service.folder.glob("graph.draft*"))) == (0, [])


@pytest.mark.parametrize(("hours_old", "is_rebuilt"), [(25, True), (0, False)])
def test_a_missed_nightly_build_runs_at_the_next_start(service, hours_old, is_rebuilt):
    service.open_view()
    os.utime(service.folder / "graph.db", (time.time(), time.time() - hours_old * 3600))
    before = service.knowledge_base.last_build_time()
    scheduler = start_nightly(service)
    if is_rebuilt:
        wait_until(lambda: service.knowledge_base.last_build_time() > before)
    assert scheduler.get_jobs()[0].next_run_time > service.calendar().now
    scheduler.shutdown()


def test_a_nightly_build_lets_go_of_the_old_graph(service, request):
    old = weakref.ref(service.open_view().graph)
    os.utime(service.folder / "graph.db", (0, 0))
    gc.disable()
    request.addfinalizer(gc.enable)
    request.addfinalizer(start_nightly(service).shutdown)
    wait_until(lambda: service.knowledge_base.last_build_time().year > 1970 and old() is None)


def test_a_store_from_a_newer_version_is_refused_untouched(service, askwell):
    service.team_db.db.execute(
        "INSERT INTO _sqlite_migrations (migration_set, name) VALUES ('team', 'from_the_future')"
    )
    service.team_db.db.close()
    before = (service.folder / "team.db").read_bytes()
    done = askwell("define", "a", "b")
    assert (done.exit_code, "newer askwell" in done.stderr) == (2, True)
    assert (service.folder / "team.db").read_bytes() == before


def test_a_store_of_the_first_format_opens_whole(shop_settings, askwell, tmp_path):
    (tmp_path / "home").mkdir()
    with Database(tmp_path / "home/team.db") as db:
        migrations.apply(db, stop_before="audit_and_delivery")
        db.execute("INSERT INTO definitions VALUES (1, 'whale', 'big', 'Bo', '2026-01-01', '', '', '', 0)")
        db.execute("INSERT INTO inbox VALUES (1, 'C1', '1.1', '1.1', 'U1', 'shared', 'hi', '', '1.1', 'waiting', '')")
        db.execute(
            "INSERT INTO turns VALUES (1, 'C1', '1.1', '1.1', 'U1', 'hi', 'answered', '', '', '', '', '', '', '')"
        )
    assert "From Bo, 2026-01-01" in askwell("define", "whale").stdout
    store = TeamStore(tmp_path / "home/team.db")
    assert JobQueue(store, "slack").claim().job == Job("C1", "1.1", "1.1", "U1", Ask("hi"), lane="1.1", is_shared=True)
    assert AnswerStore(store).get(1).tables == []


def test_a_follow_up_outlasts_a_passing_failure_to_say_who_asked(bot, slack, monkeypatch):
    thread = slack.say("<@UBOT> how many customers")
    slack.wait_reply(thread)
    monkeypatch.setattr("bot.slack.directory.CACHE_SECONDS", 1e-6)
    slack.fail_next("users.info", status=500)
    slack.say("by country", thread=thread)
    assert "Germany is highest at 2" in slack.wait_reply(thread)["text"]
