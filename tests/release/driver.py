"""Restoring the stored home, and using askwell on it from outside."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from importlib.metadata import entry_points
from pathlib import Path

from click.testing import CliRunner
from ruamel.yaml import YAML

from tests.fakes.block_kit import visible_text
from tests.fakes.loopback import wait_until
from tests.fakes.shapes import nodes
from tests.fakes.slack import Slack
from tests.fakes.slack_web_api import ResponseUrl

STORED = Path(__file__).with_name("home")
MESSAGES = json.loads((STORED / "slack.json").read_text("utf-8"))
SCRIPT = Path(sys.executable).with_name("askwell")
MEMBER = "U1"
STEWARD = "U2"
DAY_SECONDS = 86_400
MIDNIGHT_MARGIN_SECONDS = 90


def entry_point():
    return entry_points(group="console_scripts")["askwell"].load()


def stay_clear_of_midnight():
    """At midnight UTC "last month" can move, the stored schedules fall due and the graph is rebuilt."""
    seconds_left = DAY_SECONDS - time.time() % DAY_SECONDS
    if seconds_left < MIDNIGHT_MARGIN_SECONDS:
        time.sleep(seconds_left + 1)


def figures_in(message):
    return {int(number.replace(",", "")) for number in re.findall(r"\d+(?:,\d{3})*", visible_text(message))}


def buttons_in(message):
    return [node for node in nodes(message.get("blocks", [])) if node.get("type") == "button"]


def inputs_of(form):
    """Each input's id, with the text that it starts with."""
    inputs = [block for block in form["blocks"] if block["type"] == "input"]
    return {block["block_id"]: block["element"].get("initial_value", "") for block in inputs}


def stored_answer(name):
    return next(message for message in MESSAGES["channel"] if message["ts"] == MESSAGES["answers"][name])


class Team:
    """A folder with the stored warehouse, settings and files, and a home that is empty until it is restored."""

    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "home"
        # The suite's own ASKWELL_HOME would outrank the one in the settings file.
        self.environment = {"ASKWELL_CONFIG": str(folder / "askwell.toml"), "ASKWELL_HOME": str(self.home)}
        shutil.copytree(STORED / "imports", folder / "imports")
        for name in ("askwell.toml", "export.yml"):
            (folder / name).write_text(self._stored(name), "utf-8")
        with closing(sqlite3.connect(folder / "warehouse.db")) as warehouse:
            warehouse.executescript(self._stored("warehouse.sql"))

    def restore(self, slack_url=""):
        self.home.mkdir()
        (self.home / "policies-in-force").touch()
        with closing(sqlite3.connect(self.home / "team.db")) as store:
            store.execute("PRAGMA journal_mode = WAL")
            store.executescript(self._stored("team.sql").replace("{{SLACK}}", slack_url))

    def run(self, *words, stdin=None, **variables):
        arguments = [str(word) for word in words]
        environment = self.environment | variables
        return CliRunner().invoke(entry_point(), arguments, input=stdin, env=environment, catch_exceptions=False)

    def json(self, *words, **variables):
        return json.loads(self.run(*words, "--json", **variables).stdout)

    def json_lines(self, *words, **options):
        return [json.loads(line) for line in self.run(*words, **options).stdout.splitlines()]

    def figures(self, sql):
        """The right figures, straight from the warehouse."""
        with closing(sqlite3.connect(self.folder / "warehouse.db")) as warehouse:
            found = {value for row in warehouse.execute(sql) for value in row}
        assert found
        assert None not in found
        return found

    @contextmanager
    def bot(self, slack, **variables):
        """Run `askwell slack`, with no model. It must log no traceback."""
        environment = os.environ | self.environment | slack.environment | variables
        log = self.folder / "bot.log"
        wait_until(lambda: not slack.is_connected())
        with log.open("a") as output:
            process = subprocess.Popen([SCRIPT, "slack"], stdout=output, stderr=output, env=environment)
        try:
            wait_until(lambda: slack.is_connected() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield
        finally:
            process.kill()
            process.wait()
        assert "Traceback" not in log.read_text()

    # What no command shows is read from the home itself.

    def is_idle(self):
        return not self._select("SELECT 1 FROM inbox WHERE state <> 'done'")

    def feedback(self):
        return self._select("SELECT turn, user, verdict, comment FROM feedback")

    def latest_trust(self, thread):
        return self._select("SELECT trust FROM turns WHERE thread = ? ORDER BY id", thread)[-1][0]

    def schedules(self):
        """Each schedule's number, with the time of its next run."""
        return dict(self._select("SELECT id, due FROM schedules"))

    def graph_version(self):
        return (self.home / "graph.db").stat().st_mtime_ns

    def _select(self, sql, *values):
        with closing(sqlite3.connect(self.home / "team.db", timeout=30)) as store:
            return store.execute(sql, values).fetchall()

    def _stored(self, name):
        return (STORED / name).read_text("utf-8").replace("{{FOLDER}}", self.folder.as_posix())


class StoredSlack(Slack):
    """The workspace as the release left it, with the app installed from the release's manifest."""

    def __init__(self):
        super().__init__(YAML(typ="safe").load(STORED / "manifest.yml"))
        self.history["C1"] += MESSAGES["channel"]
        self._shown += [(message, "C1", message) for message in [*MESSAGES["channel"], *MESSAGES["private"].values()]]
        [path] = re.findall(r"\{\{SLACK}}([\w/]+)", (STORED / "team.sql").read_text("utf-8"))
        self._response_urls[path] = ResponseUrl("C1")
        self.responses_to_stored_fix = self._response_urls[path].bodies

    @property
    def url(self):
        return self.api_url.removesuffix("/api/")

    @property
    def environment(self):
        return {
            "SLACK_BOT_TOKEN": self.bot_token,
            "SLACK_APP_TOKEN": self.app_token,
            "ASKWELL_SLACK_API_URL": self.api_url,
        }

    def posts_in(self, channel):
        """Those outside threads."""
        return [post for post in self.replies(None) if post["channel"] == channel]

    def redeliver_stored(self, message):
        self._deliver(self._events("C1", message), retry_attempt=1, retry_reason="timeout")

    def click_on_stored_home_tab(self, beside):
        self.homes[STEWARD].append(MESSAGES["home_tab"])
        self.click_at_home(beside, STEWARD)


def next_item(items, action):
    """Do something, and return what it adds to the list that `items()` gives."""
    count = len(items())
    action()
    wait_until(lambda: len(items()) > count, 30)
    return items()[count]
