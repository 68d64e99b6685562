"""1,000 questions from 50 threads at once through the real socket, with a slow model, repeats, faults and a kill.

    uv run python -m tests.benchmarks.load [THOUSANDS]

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

THREADS, EACH = 50, 20
MODEL_SECONDS, REPEATED, FAULTY = 1.0, 0.2, 0.03
BARE = """
import os, slack_bolt, slack_sdk
from slack_bolt.adapter.socket_mode import SocketModeHandler
client = slack_sdk.WebClient(os.environ["SLACK_BOT_TOKEN"], base_url=os.environ["ASKWELL_SLACK_API_URL"])
app = slack_bolt.App(client=client, token=client.token)
for name in ("message", "app_mention"):
    app.event(name)(lambda: None)
SocketModeHandler(app).start()
"""


class Load:
    def __init__(self, slack, environment, folder):
        self.slack, self._environment, self._log = slack, environment, (folder / "bot.log").open("a")
        self.dice, self.numbers = random.Random(0), itertools.count(1)
        self.asked, self.memory, self.process = {}, [], None
        self._up = threading.Event()

    def start(self, *command):
        self.process = subprocess.Popen(command, env=self._environment, stdout=self._log, stderr=self._log)
        self.slack.wait_connected()
        self._up.set()

    def kill(self):
        self._up.clear()
        self.process.kill()
        self.process.wait()
        while self.slack.is_connected():
            time.sleep(0.01)

    def ask(self, thread):
        """Like Slack, it delivers an event again until it is acked."""
        number = next(self.numbers)
        self._up.wait()
        ts = self.slack.write(f"<@UBOT> the figure for case {number}", thread=thread)
        self.asked[number] = thread or ts
        for _ in range(1 + (self.dice.random() < REPEATED)):
            while not (self._up.wait() and self.slack.try_delivering(ts)):
                pass
        return thread or ts


def model(dice):
    def reply(request):
        if dice.random() < FAULTY:
            return fail(dice.choice([429, 529]), retry_after=0)
        text = text_of(request)
        number = int(text.rpartition("case ")[2].split()[0])
        return slow(
            MODEL_SECONDS, route() if "front desk" in text else draft(f"SELECT {number} AS n FROM orders LIMIT 1")
        )

    return reply


def converse(load):
    slack, thread = load.slack, None
    for _ in range(EACH):
        if load.dice.random() < FAULTY:
            faults = [{"status": 500}, {"status": 503, "takes_effect": True}, {"status": 429, "retry_after": 1}]
            slack.fail_next("chat.postMessage", **load.dice.choice(faults))
        thread = load.ask(thread)
        slack.wait_reply(thread, timeout=300)


def watch(load, command, done):
    """Sample the bot's memory, and kill it once, a quarter of the way through."""
    killed = False
    while not done.wait(0.5):
        if not killed and len(load.asked) > THREADS * EACH / 4:
            load.kill()
            load.start(*command)
            killed = True
        load.memory.append((len(load.asked), psutil.Process(load.process.pid).memory_info().rss / 1e6))


def acks(slack):
    seconds = np.array(slack.ack_seconds) * 1000
    slack.ack_seconds.clear()
    median, p99, most = np.percentile(seconds, [50, 99, 100])
    return f"{len(seconds):,} acks: median {median:.0f} ms, p99 {p99:.0f}, most {most:.0f}"


def main(thousands=1):
    manifest = YAML(typ="safe").load((ROOT / "manifest.yml").read_text())
    with tempfile.TemporaryDirectory() as name, Slack(manifest) as slack, MessagesApi() as api:
        folder, command = Path(name), [Path(sys.executable).with_name("askwell"), "slack"]
        settings = {
            "ASKWELL_WAREHOUSE": shop.create(folder),
            "ASKWELL_HOME": str(folder / "home"),
            "ASKWELL_WORKERS": str(THREADS),
            "MALLOC_ARENA_MAX": "2",  # As the Dockerfile and the unit set it.
            "ASKWELL_SLACK_API_URL": slack.api_url,
            "SLACK_BOT_TOKEN": slack.bot_token,
            "SLACK_APP_TOKEN": slack.app_token,
            "ANTHROPIC_API_KEY": api.key,
            "ANTHROPIC_BASE_URL": api.url,
        }
        load, done = Load(slack, settings | {"PATH": os.environ["PATH"]}, folder), threading.Event()
        api.otherwise = model(load.dice)
        load.start(*command)
        started = time.monotonic()
        try:
            with ThreadPoolExecutor(THREADS) as pool, ThreadPoolExecutor(1) as aside:
                watcher = aside.submit(watch, load, command, done)
                try:
                    list(pool.map(converse, [load] * THREADS * thousands))
                    time.sleep(5)  # For any answer that comes twice.
                finally:
                    done.set()
                watcher.result()
            took = time.monotonic() - started
            report(load, took)
            load.kill()
            load.start(sys.executable, "-c", BARE)
            with ThreadPoolExecutor(THREADS) as pool:
                list(
                    pool.map(
                        lambda _: [(load.ask(None), time.sleep(took / EACH / thousands)) for _ in range(EACH)],
                        range(THREADS),
                    )
                )
            print("bare Bolt:", acks(slack))
        finally:
            load.kill()


def report(load, took):
    firsts = {
        thread: [visible_text(it).splitlines()[0] for it in load.slack.replies(thread)]
        for thread in set(load.asked.values())
    }
    counts = Counter(sum(line == f"N: {number:,}" for line in firsts[thread]) for number, thread in load.asked.items())
    others = Counter(line for lines in firsts.values() for line in lines if not line.startswith("N: "))
    print(f"{len(load.asked):,} questions in {took:.0f} s; by times answered: {dict(counts)}; else: {dict(others)}")
    print("askwell:", acks(load.slack), f"; late or refused: {load.slack.refused}")
    step = len(load.asked) // 5
    marks = {
        mark: max(size for count, size in load.memory if mark - step < count <= mark)
        for mark in range(2 * step, len(load.asked) + 1, step)
    }
    print("memory in MB, by questions asked:", {mark: round(size) for mark, size in marks.items()})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
