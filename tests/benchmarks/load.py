"""Load test: asks 1,000 questions from 50 Slack threads at once, through a real socket.

    uv run python -m tests.benchmarks.load [THOUSANDS]

The LLM is slow, some events arrive twice, some calls fail, and the bot is killed once.
The baseline is a bare Bolt app that acks the same events at the same pace, and does nothing else.
"""

import itertools
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from ruamel.yaml import YAML

from tests.fakes.block_kit import visible_text
from tests.fakes.messages_api import MessagesApi, fail, slow, text_of
from tests.fakes.replies import draft, route
from tests.fakes.slack import Slack
from tests.fixtures import shop
from tests.fixtures.paths import ROOT

THREADS = 50
QUESTIONS_PER_THREAD = 20
LLM_SECONDS = 1.0
REPEAT_RATE = 0.2
FAULT_RATE = 0.03
KILL_AFTER_QUESTIONS = THREADS * QUESTIONS_PER_THREAD / 4
DUPLICATE_WAIT_SECONDS = 5
MEMORY_INTERVALS = 5
SLACK_FAULTS = [{"status": 500}, {"status": 503, "takes_effect": True}, {"status": 429, "retry_after": 1}]
BARE_BOLT_APP = """
import os, slack_bolt, slack_sdk
from slack_bolt.adapter.socket_mode import SocketModeHandler
client = slack_sdk.WebClient(os.environ["SLACK_BOT_TOKEN"], base_url=os.environ["ASKWELL_SLACK_API_URL"])
app = slack_bolt.App(client=client, token=client.token)
for name in ("message", "app_mention"):
    app.event(name)(lambda: None)
SocketModeHandler(app).start()
"""


class LoadTest:
    """Runs a bot process, and asks it numbered questions."""

    def __init__(self, slack, environment, folder):
        self.slack = slack
        self.random = random.Random(0)
        self.thread_by_question = {}
        self.memory_samples = []
        """Pairs of the number of questions asked so far and the bot's memory in MB."""
        self.process = None
        self._environment = environment
        self._log = (folder / "bot.log").open("a")
        self._question_numbers = itertools.count(1)
        self._is_running = threading.Event()

    def start(self, *command):
        self.process = subprocess.Popen(command, env=self._environment, stdout=self._log, stderr=self._log)
        self.slack.wait_connected()
        self._is_running.set()

    def kill(self):
        self._is_running.clear()
        self.process.kill()
        self.process.wait()
        while self.slack.is_connected():
            time.sleep(0.01)

    def ask(self, thread):
        """Ask the next question, in a new thread if none is given, and return its thread."""
        number = next(self._question_numbers)
        self._is_running.wait()
        ts = self.slack.write(f"<@UBOT> the figure for case {number}", thread=thread)
        self.thread_by_question[number] = thread or ts
        self._deliver_until_acked(ts)
        if self.random.random() < REPEAT_RATE:
            self._deliver_until_acked(ts)
        return thread or ts

    def _deliver_until_acked(self, ts):
        while True:
            self._is_running.wait()
            if self.slack.try_delivering(ts):
                return


def make_llm_script(generator):
    """Return a slow and sometimes failing LLM whose query selects the question's number."""

    def reply(request):
        if generator.random() < FAULT_RATE:
            return fail(generator.choice([429, 529]), retry_after=0)
        text = text_of(request)
        if "front desk" in text:
            return slow(LLM_SECONDS, route())
        number = int(text.rpartition("case ")[2].split()[0])
        return slow(LLM_SECONDS, draft(f"SELECT {number} AS n FROM orders LIMIT 1"))

    return reply


def hold_conversation(load):
    thread = None
    for _ in range(QUESTIONS_PER_THREAD):
        if load.random.random() < FAULT_RATE:
            load.slack.fail_next("chat.postMessage", **load.random.choice(SLACK_FAULTS))
        thread = load.ask(thread)
        load.slack.wait_reply(thread, timeout=300)


def monitor_bot(load, command, done):
    """Sample the bot's memory until `done` is set, and kill and restart the bot once."""
    was_killed = False
    while not done.wait(0.5):
        if not was_killed and len(load.thread_by_question) > KILL_AFTER_QUESTIONS:
            load.kill()
            load.start(*command)
            was_killed = True
        megabytes = psutil.Process(load.process.pid).memory_info().rss / 1e6
        load.memory_samples.append((len(load.thread_by_question), megabytes))


def run_askwell(load, thousands):
    """Put askwell under load, and return how many seconds it took."""
    command = [Path(sys.executable).with_name("askwell"), "slack"]
    load.start(*command)
    started = time.monotonic()
    done = threading.Event()
    with ThreadPoolExecutor(THREADS) as pool, ThreadPoolExecutor(1) as background:
        monitor = background.submit(monitor_bot, load, command, done)
        try:
            list(pool.map(hold_conversation, [load] * THREADS * thousands))
            time.sleep(DUPLICATE_WAIT_SECONDS)
        finally:
            done.set()
        monitor.result()
    return time.monotonic() - started


def run_baseline(load, pause_seconds):
    def send_events(_):
        for _ in range(QUESTIONS_PER_THREAD):
            load.ask(None)
            time.sleep(pause_seconds)

    load.start(sys.executable, "-c", BARE_BOLT_APP)
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(send_events, range(THREADS)))


def describe_acks(slack):
    milliseconds = np.array(slack.ack_seconds) * 1000
    median, p99, longest = np.percentile(milliseconds, [50, 99, 100])
    return f"{len(milliseconds):,} acks: median {median:.0f} ms, p99 {p99:.0f}, longest {longest:.0f}"


def print_report(load, seconds):
    first_lines = {}
    for thread in set(load.thread_by_question.values()):
        first_lines[thread] = [visible_text(reply).splitlines()[0] for reply in load.slack.replies(thread)]
    times_answered = Counter(
        first_lines[thread].count(f"N: {number:,}") for number, thread in load.thread_by_question.items()
    )
    other_replies = Counter(line for lines in first_lines.values() for line in lines if not line.startswith("N: "))
    question_count = len(load.thread_by_question)
    print(f"{question_count:,} questions in {seconds:.0f} s")
    print(f"questions by times answered: {dict(times_answered)}; other replies: {dict(other_replies)}")
    print(f"askwell: {describe_acks(load.slack)}; late or refused: {load.slack.refused}")

    step = question_count // MEMORY_INTERVALS
    peaks = {}
    for end in range(2 * step, question_count + 1, step):  # The first interval is start-up.
        peaks[end] = round(max(size for asked, size in load.memory_samples if end - step < asked <= end))
    print(f"peak memory in MB, by questions asked: {peaks}")


def main(thousands=1):
    manifest = YAML(typ="safe").load((ROOT / "manifest.yml").read_text())
    with tempfile.TemporaryDirectory() as folder_name, Slack(manifest) as slack, MessagesApi() as api:
        folder = Path(folder_name)
        environment = {
            "PATH": os.environ["PATH"],
            "ASKWELL_WAREHOUSE": shop.create(folder),
            "ASKWELL_HOME": str(folder / "home"),
            "ASKWELL_WORKERS": str(THREADS),
            "ASKWELL_EFFORT": "quick",
            "MALLOC_ARENA_MAX": "2",  # The Dockerfile and the systemd unit set this too.
            "ASKWELL_SLACK_API_URL": slack.api_url,
            "SLACK_BOT_TOKEN": slack.bot_token,
            "SLACK_APP_TOKEN": slack.app_token,
            "ANTHROPIC_API_KEY": api.key,
            "ANTHROPIC_BASE_URL": api.url,
        }
        load = LoadTest(slack, environment, folder)
        api.otherwise = make_llm_script(load.random)
        try:
            seconds = run_askwell(load, thousands)
            print_report(load, seconds)
            load.kill()
            slack.ack_seconds.clear()
            run_baseline(load, pause_seconds=seconds / QUESTIONS_PER_THREAD / thousands)
            print(f"bare Bolt: {describe_acks(slack)}")
        finally:
            if load.process:
                load.kill()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
