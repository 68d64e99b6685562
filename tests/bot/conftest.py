import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from slack_bolt.adapter.socket_mode import SocketModeHandler

from bot.service import Service
from bot.settings import Settings
from bot.slack.server import assemble, web_client
from tests.standins.slack import Slack

ROOT = Path(__file__).parents[2]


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
    started, log = [], tmp_path / "bot.log"

    def start():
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


@pytest.fixture
def bot_settings():
    return {}


@pytest.fixture
def bot(shop_settings, key, slack, jsonl, bot_settings):
    service = Service(Settings(workers=2, **bot_settings))
    service.home.import_files(
        [
            jsonl(
                "verified",
                {"question": "how many orders", "sql": "SELECT count(*) AS orders FROM orders", "verified_by": "ana"},
            )
        ]
    )
    service.view()
    client = web_client(slack.bot_token, slack.api_url)
    with ExitStack() as running:
        app, workers = assemble(service, client, client.auth_test(), running.enter_context(ThreadPoolExecutor(2)))
        workers.start()
        running.callback(workers.stop)
        socket = SocketModeHandler(app, slack.app_token)
        running.callback(socket.close)
        socket.connect()
        slack.wait_connected()
        service.app = app
        yield service
