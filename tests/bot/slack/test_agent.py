"""Sessions, steps, Slack's Stop button and suggested prompts. U1 asks, and U2 is a colleague who is no steward."""

import threading

import pytest
from ruamel.yaml import YAML

from bot.app.settings import Settings
from bot.slack.auth import sign_in
from bot.slack.optional_calls import Failure, OptionalCalls
from tests.fakes.block_kit import visible_text
from tests.fakes.loopback import wait_until
from tests.fakes.replies import route, written
from tests.fixtures.paths import ROOT

COUNT = "SELECT count(*) AS orders FROM orders"
RELEASED = YAML(typ="safe").load(ROOT / "tests/release/home/manifest.yml")


@pytest.fixture(autouse=True)
def _no_delays(monkeypatch):
    for name, seconds in (("STATUS_DELAY", 0), ("STREAM_DELAY", 0), ("REDRAW", 0.01)):
        monkeypatch.setattr(f"bot.slack.progress.{name}_SECONDS", seconds)
    monkeypatch.setattr("bot.slack.progress.REMOVAL_DELAYS", (0, 0.01, 0.01))


@pytest.fixture
def ask_slowly(slack, api):
    """Ask a question whose writer waits. Returns its thread, and the function that lets it go on."""
    release = threading.Event()

    def ask(*, is_cut_short=False):
        release.clear()
        run_sql, reply = written(COUNT)
        api.script(route(), lambda _: release.wait(30) and run_sql, *([] if is_cut_short else [reply]))
        thread = slack.say("<@UBOT> order count")
        wait_until(lambda: "writing the query" in str(slack.statuses(thread)).lower(), 20)
        return thread, release.set

    yield ask
    release.set()


def count_calls(slack, method):
    return [name for name, _ in slack.calls].count(method)


def test_steps_show_while_the_writer_works_and_only_the_answer_stays(bot, slack, ask_slowly):
    thread, go_on = ask_slowly()
    assert slack.sessions[thread] == {"title": "order count", "status": "processing"}
    [stream] = slack.streams.values()
    assert list(stream.tasks.values()) == [
        ("Reading the question", "complete"),
        ("Finding tables", "complete"),
        ("Writing the query", "in_progress"),
    ]
    slack.fail_next("chat.delete", status=503)
    slack.fail_next("agents.sessions.setStatus", status=429, retry_after=0)
    go_on()
    answer = slack.wait_reply(thread)
    wait_until(lambda: not slack.shows_progress(thread) and not any((bot.folder / "slack-progress").iterdir()), 10)
    assert [message["ts"] for message in slack.history["C1"]] == [thread, answer["ts"]]
    assert count_calls(slack, "assistant.threads.setStatus") == 0


def test_an_answer_does_not_wait_for_its_status(bot, slack, monkeypatch):
    answered = threading.Event()
    monkeypatch.setattr(OptionalCalls, "call", lambda *_, **__: answered.wait(30) and Failure.REFUSED)
    assert slack.wait_reply(slack.say("<@UBOT> how many orders?"), timeout=10)
    answered.set()


def test_only_the_asker_stops_a_question(bot, slack, ask_slowly):
    thread, go_on = ask_slowly(is_cut_short=True)
    slack.press_stop(thread, user="U2")
    wait_until(lambda: slack.ephemerals, 10)
    assert visible_text(slack.ephemerals[0]).startswith("Only the person who asked")
    slack.press_stop(thread)
    wait_until(lambda: all(job.stop_event.is_set() for job in bot.dispatcher.buttons.progress._running.values()), 10)
    go_on()
    assert visible_text(slack.wait_reply(thread)).startswith("Stopped, before I had an answer.")
    wait_until(lambda: not slack.shows_progress(thread), 10)

    slack.sessions["1.000001"] = {"status": "processing"}
    slack.press_stop("1.000001")
    wait_until(lambda: not slack.shows_progress("1.000001"), 10)


@pytest.mark.parametrize(
    ("manifest", "refused"),
    [(RELEASED, "agents.sessions.setStatus"), (YAML(typ="safe").load(ROOT / "manifest.yml"), "chat.startStream")],
    ids=["released manifest", "no streams"],
)
def test_a_refused_method_is_tried_and_logged_once_and_a_status_line_stands_in(bot, slack, ask_slowly, caplog, refused):
    slack.unavailable["chat.startStream"] = "unknown_method"
    for _ in range(2):
        thread, go_on = ask_slowly()
        assert slack.status_lines[thread] == "is writing the query…"
        go_on()
        assert "4" in visible_text(slack.wait_reply(thread))
        wait_until(lambda thread=thread: not slack.shows_progress(thread), 10)
    assert (count_calls(slack, refused), caplog.text.count(f"Slack refused {refused}")) == (1, 1)


def test_streams_stay_within_the_rate_limit(bot, slack):
    calls = OptionalCalls(sign_in(bot.settings)[0])
    outcomes = [calls.call("chat.startStream", channel="D1", thread_ts="1.1") for _ in range(25)]
    assert (count_calls(slack, "chat.startStream"), outcomes[-1]) == (15, Failure.NOT_NOW)


def test_a_restart_removes_what_a_crash_left_on_show(shop_settings, key, slack, api, start_bot, ask_slowly):
    notes = Settings().home / "slack-progress"
    process = start_bot()
    thread, go_on = ask_slowly(is_cut_short=True)
    wait_until(lambda: any(ts in path.read_text() for ts in list(slack.streams) for path in notes.glob("*.json")))
    process.kill()
    process.wait()
    go_on()
    api.script(route("other"))
    start_bot()
    slack.wait_reply(thread)
    wait_until(lambda: not slack.shows_progress(thread), 10)


def test_opening_the_dm_suggests_questions_that_can_be_answered(bot, slack):
    slack.open_app("messages", user="U2")
    wait_until(lambda: slack.prompts, 20)
    assert "how many orders" in [prompt["message"] for prompt in slack.prompts["DU2"]]
