import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from slack_bolt.adapter.socket_mode import SocketModeHandler

from bot.app.service import Service
from bot.app.settings import Settings
from bot.slack.auth import sign_in
from bot.slack.server import run_app
from tests.fakes.loopback import wait_until
from tests.fakes.slack import Slack
from tests.fixtures.paths import ROOT


@pytest.fixture
def manifest():
    return YAML(typ="safe").load((ROOT / "manifest.yml").read_text())


@pytest.fixture
def slack(manifest, monkeypatch):
    with Slack(manifest) as server:
        monkeypatch.setenv("SLACK_BOT_TOKEN", server.bot_token)
        monkeypatch.setenv("SLACK_APP_TOKEN", server.app_token)
        monkeypatch.setenv("ASKWELL_SLACK_API_URL", server.api_url)
        yield server
    assert server.refused == []


@pytest.fixture
def start_bot(slack, tmp_path):
    """Start `askwell slack` as a process. Its log must hold no traceback and no secret."""
    started = []
    log = tmp_path / "bot.log"

    def start():
        wait_until(lambda: not slack.is_connected())
        command = [Path(sys.executable).with_name("askwell"), "slack"]
        with log.open("a") as output:
            started.append(subprocess.Popen(command, stdout=output, stderr=output, env=os.environ))
        slack.wait_connected()
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
    for unwanted in ("Traceback", slack.bot_token, slack.app_token):
        assert unwanted not in log.read_text()
    assert all(json.loads(line).keys() >= {"time", "level", "message"} for line in log.read_text().splitlines())


@pytest.fixture
def bot_settings():
    return {}


@pytest.fixture
def bot(shop_settings, key, slack, jsonl, bot_settings):
    service = Service(Settings(workers=2, **bot_settings))
    service.knowledge_base.import_files(
        [
            jsonl(
                "verified",
                {"question": "how many orders", "sql": "SELECT count(*) AS orders FROM orders", "verified_by": "ana"},
            )
        ]
    )
    service.warm_up()
    with ExitStack() as running:
        app, dispatcher = running.enter_context(run_app(service, *sign_in(service.settings)))
        socket = SocketModeHandler(app, slack.app_token)
        running.callback(socket.close)
        socket.connect()
        slack.wait_connected()
        service.app = app
        service.dispatcher = dispatcher
        yield service
