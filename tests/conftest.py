import json
import os
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from bot.app.service import Service
from bot.app.settings import Settings
from bot.cli import main
from tests.fakes.messages_api import MessagesApi
from tests.fixtures import shop, store

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def no_outside_settings(tmp_path_factory):
    """No key, token, proxy or .env of the machine reaches a test, and no test writes to the user's folders."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(
                ("ASKWELL_", "ANTHROPIC_", "SLACK_", "AWS_", "GOOGLE_", "BIGQUERY_")
            ) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        patch.setenv("ASKWELL_HOME", str(tmp_path_factory.mktemp("sample-home")))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.chdir(tmp_path_factory.mktemp("cwd"))
        yield


@pytest.fixture
def api():
    with MessagesApi() as server:
        yield server
    assert server.refused == []
    assert server.pending == 0


@pytest.fixture
def shop_settings(tmp_path, monkeypatch):
    """Point the settings at the tiny shop."""
    monkeypatch.setenv("ASKWELL_WAREHOUSE", shop.create(tmp_path))
    monkeypatch.setenv("ASKWELL_HOME", str(tmp_path / "home"))


@pytest.fixture
def key(api, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", api.key)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", api.url)


@pytest.fixture
def service(shop_settings):
    """On the tiny shop, with no key."""
    with closing(Service(Settings())) as service:
        yield service


@pytest.fixture
def keyed(shop_settings, key):
    """On the tiny shop, with the stand-in as its model."""
    with closing(Service(Settings())) as service:
        yield service


@pytest.fixture
def serve(tmp_path, request):
    """A service on a warehouse of the test's own."""

    def make(script, engine="sqlite", **settings):
        url = shop.create(tmp_path, engine, script)
        service = Service(Settings(warehouse=url, home=tmp_path / f"home-{engine}", **settings))
        request.addfinalizer(service.close)
        return service

    return make


@pytest.fixture
def jsonl(tmp_path):
    def write(name, *rows):
        path = Path(tmp_path, f"{name}.jsonl")
        path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
        return path

    return write


@pytest.fixture
def askwell():
    def run(*words, stdin=None):
        return CliRunner().invoke(main, list(map(str, words)), input=stdin, catch_exceptions=False)

    return run


@pytest.fixture(scope="module", params=["sqlite", "duckdb"])
def governed(request, tmp_path_factory):
    """On the small store with its model, with no key. Tests that share it teach it nothing."""
    folder = tmp_path_factory.mktemp("store")
    service = Service(Settings(warehouse=shop.create(folder, request.param, store.SCRIPT), home=folder))
    service.knowledge_base.import_files([store.write(folder)])
    yield service
    service.close()


@pytest.fixture
def own_store(serve, tmp_path):
    """The same, for one test to change."""

    def make(model=store.MODEL, engine="sqlite", **settings):
        service = serve(store.SCRIPT, engine, **settings)
        service.knowledge_base.import_files([store.write(tmp_path, model)])
        return service

    return make
