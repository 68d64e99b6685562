"""Closing the stores, backups and restores, and damaged files."""

import json
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from slack_bolt.adapter.socket_mode import SocketModeHandler
from sqlite_utils import Database

from bot.app.service import Service
from bot.app.settings import Settings
from bot.slack.auth import sign_in
from bot.slack.server import run_app
from kg.store.migrations import migrations
from kg.store.team_db import TeamStore
from tests.fakes.block_kit import visible_text
from tests.fakes.loopback import wait_until

ASKWELL = Path(sys.executable).with_name("askwell")
PAGE_BYTES = 4096


@pytest.fixture
def home(shop_settings, askwell, tmp_path):
    """A home with a graph and one definition."""
    assert askwell("define", "whale", "spends a lot").exit_code == 0
    return tmp_path / "home"


def read(path, sql):
    """Read the file alone, as a plain copy of it would be read."""
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as db:
        return db.execute(sql).fetchall()


def zero_page(path, number):
    with path.open("rb+") as file:
        file.seek((number - 1) * PAGE_BYTES)
        file.write(bytes(PAGE_BYTES))


def zero_table(path, table):
    [(number,)] = read(path, f"SELECT rootpage FROM sqlite_master WHERE name = '{table}'")
    zero_page(path, number)


def list_errors(askwell):
    result = askwell("doctor", "--json")
    errors = [check for check in json.loads(result.stdout)["checks"] if check["level"] == "error"]
    assert result.exit_code == bool(errors)
    return {check["check"]: check["message"] for check in errors}


def test_a_command_leaves_everything_in_team_db(shop_settings, tmp_path):
    subprocess.run([ASKWELL, "define", "whale", "spends a lot"], check=True, capture_output=True)
    assert [path.name for path in tmp_path.glob("home/team.db*")] == ["team.db"]
    assert read(tmp_path / "home/team.db", "SELECT term FROM definitions") == [("whale",)]


def test_a_bot_that_is_stopped_leaves_everything_in_team_db(home, slack, start_bot):
    bot = start_bot()
    slack.wait_reply(slack.say("<@UBOT> how many customers"))
    bot.terminate()
    assert bot.wait(60) == 0
    assert read(home / "team.db", "SELECT status FROM turns") == [("answered",)]


def test_sigterm_closes_the_store_of_a_command(home):
    with subprocess.Popen([ASKWELL, "check", "--batch"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as command:
        command.stdin.write(b'{"id": 1, "sql": "SELECT 1"}\n')
        command.stdin.flush()
        assert json.loads(command.stdout.readline())["valid"]
        command.terminate()
        assert command.wait(60) == -signal.SIGTERM
    assert ("SELECT 1",) in read(home / "team.db", "SELECT text FROM audit")


def test_closing_stops_a_build_and_keeps_the_old_graph(home):
    old_graph = (home / "graph.db").read_bytes()
    has_started = threading.Event()

    def pause_until_closed(step):
        has_started.set()
        wait_until(lambda: service._builds._is_stopped)

    service = Service(Settings(), pause_until_closed)
    with ThreadPoolExecutor() as pool:
        build = pool.submit(service.build)
        assert has_started.wait(60)
        service.close()
        assert isinstance(build.exception(), SystemExit)
    assert (home / "graph.db").read_bytes() == old_graph


def test_a_backup_of_a_running_bot_restores_its_threads_and_definitions(home, slack, start_bot, askwell, tmp_path):
    bot = start_bot()
    thread = slack.say("<@UBOT> how many customers")
    slack.wait_reply(thread)
    backup = tmp_path / "backups" / "odd ?name#.db"
    backup.parent.mkdir()
    assert [askwell("backup", backup).exit_code for _ in range(2)] == [0, 0]
    assert (list(backup.parent.iterdir()), backup.stat().st_mode & 0o777) == ([backup], 0o600)
    askwell("define", "whale", "--remove")
    bot.kill()
    bot.wait()

    for path in home.glob("team.db*"):
        path.rename(tmp_path / path.name)
    shutil.copy(backup, home / "team.db")
    assert askwell("build").exit_code == 0
    assert "spends a lot" in askwell("define", "whale").stdout
    start_bot()
    slack.say("by country", thread=thread)
    assert "Germany is highest at 2" in slack.wait_reply(thread)["text"]

    restored_elsewhere = shutil.copy(backup, tmp_path / "other.db")
    TeamStore(restored_elsewhere).close()
    assert askwell("backup", restored_elsewhere).exit_code == 2


def test_a_backup_holds_whole_transactions_while_another_connection_writes(home, askwell, tmp_path):
    store = TeamStore(home / "team.db")
    store.write("CREATE TABLE pairs (text)")
    is_done = threading.Event()

    def write_pairs():
        while not is_done.wait(0.001):
            with store.db.atomic():
                for _ in range(2):
                    store.db.execute("INSERT INTO pairs VALUES (?)", ["x" * 5000])

    with closing(store), ThreadPoolExecutor() as pool:
        pool.submit(write_pairs)
        try:
            wait_until(lambda: store.db["pairs"].count)
            for _ in range(5):
                assert askwell("backup", tmp_path / "backup").exit_code == 0
                assert read(tmp_path / "backup", "SELECT count(*) > 0, count(*) % 2 FROM pairs") == [(1, 0)]
        finally:
            is_done.set()


@pytest.mark.parametrize(
    "name", ["home/team.db", "home/../home/team.db-wal", "home/graph.db", "home", "link", "twin", "shop.sqlite", "no/x"]
)
def test_a_backup_replaces_no_other_file(home, askwell, tmp_path, name):
    (tmp_path / "link").symlink_to(home / "team.db")
    (tmp_path / "twin").hardlink_to(home / "team.db")

    def read_files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before = read_files()
    assert askwell("backup", tmp_path / name).exit_code == 2
    assert read_files() == before


def test_a_failed_backup_keeps_the_last_good_one(home, askwell, tmp_path, monkeypatch):
    backup = tmp_path / "backups" / "team.db"
    backup.parent.mkdir()
    askwell("backup", backup)
    good = backup.read_bytes()

    def fail(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", fail)
        assert "No space left" in askwell("backup", backup).stderr
    zero_table(home / "team.db", "definitions")
    assert f"{home / 'team.db'} is damaged. No backup was written" in askwell("backup", backup).stderr
    assert (list(backup.parent.iterdir()), backup.read_bytes()) == ([backup], good)


def test_a_backup_neither_creates_nor_upgrades_the_store(shop_settings, askwell, tmp_path):
    assert "nothing to back up" in askwell("backup", tmp_path / "backup").stderr
    (tmp_path / "home").mkdir()
    with Database(tmp_path / "home/team.db") as db:
        migrations.apply(db, stop_before="audit_and_delivery")
    assert askwell("backup", tmp_path / "backup").exit_code == 0
    for name in ("backup", "home/team.db"):
        assert read(tmp_path / name, "SELECT name FROM _sqlite_migrations") == [("first_tables",)]


@pytest.mark.parametrize(
    ("name", "table", "check", "cure"),
    [
        ("team.db", None, "store", "latest backup"),
        ("team.db", "_sqlite_migrations", "store", "latest backup"),
        ("team.db", "audit", "store", "latest backup"),
        ("team.db", "definitions", "store", "latest backup"),
        ("graph.db", "details", "graph", "askwell build"),
    ],
)
def test_ask_and_the_doctor_name_a_damaged_file_and_its_cure(home, askwell, name, table, check, cure):
    if table:
        zero_table(home / name, table)
    else:
        zero_page(home / name, 1)
    asked = askwell("ask", "how many customers")
    assert asked.exit_code
    for message in (list_errors(askwell)[check], asked.output):
        assert f"{home / name} is damaged" in message
        assert cure in message


def test_a_build_mends_a_graph_whose_pages_were_zeroed(home, askwell):
    graph = home / "graph.db"
    intact = graph.read_bytes()
    for first_page in range(1, 5):
        graph.write_bytes(intact)
        for number in range(first_page, len(intact) // PAGE_BYTES + 1, 4):
            zero_page(graph, number)
        assert list(list_errors(askwell)) == ["graph"]
        assert askwell("build").exit_code == 0
        assert list_errors(askwell) == {}


def test_the_bot_starts_by_rebuilding_a_damaged_graph(home, slack, start_bot):
    zero_table(home / "graph.db", "details")
    start_bot()
    assert "3" in slack.wait_reply(slack.say("<@UBOT> how many customers"))["text"]


def test_the_bot_does_not_start_on_a_damaged_store(home, slack):
    zero_table(home / "team.db", "feedback")
    started = subprocess.run([ASKWELL, "slack"], capture_output=True, text=True, timeout=120)
    assert (started.returncode, "team.db is damaged" in started.stderr) == (2, True)


@pytest.mark.parametrize("table", ["inbox", "turns", "audit"])
def test_a_running_bot_names_the_damaged_file(home, slack, table, monkeypatch):
    zero_table(home / "team.db", table)
    # The damage came after the start.
    monkeypatch.setattr("bot.store.jobs.JobQueue.requeue_unfinished", lambda _: None)
    with (
        closing(Service(Settings(workers=1))) as service,
        run_app(service, *sign_in(service.settings)) as (app, _),
        closing(SocketModeHandler(app, slack.app_token)) as socket,
    ):
        socket.connect()
        slack.wait_connected()
        thread = slack.write("<@UBOT> how many customers")
        slack.try_delivering(thread)
        assert "team.db is damaged" in visible_text(slack.wait_reply(thread))
    if table == "inbox":  # A question that cannot be stored is not acked, so that Slack sends it again.
        assert "not acked" in slack.refused[0]
        slack.refused.clear()


def test_team_db_shrinks_when_a_large_reply_is_erased(home):
    with closing(TeamStore(home / "team.db")) as store:
        store.write("CREATE TABLE replies AS SELECT zeroblob(20000000)")
        store.write("DELETE FROM replies")
    assert (home / "team.db").stat().st_size < 1_000_000


@pytest.mark.parametrize("evidence", ["graph.db", "store-in-use"])
@pytest.mark.parametrize("loss", ["truncated", "deleted", "without tables"])
def test_a_lost_store_is_reported_and_its_backup_is_kept(home, askwell, tmp_path, loss, evidence):
    backup = tmp_path / "backup"
    askwell("backup", backup)
    good = backup.read_bytes()
    for path in home.iterdir():
        if path.name != evidence:
            path.unlink()
    if loss == "truncated":
        (home / "team.db").touch()
    elif loss == "without tables":
        with Database(home / "team.db") as db:
            db.enable_wal()

    assert "although this home has been in use" in list_errors(askwell)["store"]
    for command in (["ask", "how many customers"], ["backup", backup], ["backup", tmp_path / "new"]):
        done = askwell(*command)
        assert (done.exit_code, "has been in use" in done.stderr) == (2, True)
    assert backup.read_bytes() == good

    shutil.copy(backup, home / "team.db")
    assert "spends a lot" in askwell("define", "whale").stdout
    assert askwell("backup", backup).exit_code == 0


@pytest.mark.parametrize("loss", ["started anew", "rows deleted"])
def test_a_backup_is_not_replaced_by_a_store_that_lacks_its_contents(home, askwell, tmp_path, loss):
    backup = tmp_path / "backup"
    askwell("backup", backup)
    if loss == "started anew":
        shutil.rmtree(home)
        assert askwell("define", "minnow", "spends little").exit_code == 0
    else:
        with closing(TeamStore(home / "team.db")) as store:
            store.write("DELETE FROM definitions")
    done = askwell("backup", backup)
    assert (done.exit_code, "has lost what that backup holds" in done.stderr) == (2, True)
    assert read(backup, "SELECT term FROM definitions") == [("whale",)]
    assert askwell("backup", tmp_path / "new").exit_code == 0


def test_a_backup_follows_a_removed_definition_and_replaces_a_damaged_one(home, askwell, tmp_path):
    backup = tmp_path / "backup"
    askwell("backup", backup)
    askwell("define", "whale", "--remove")
    assert askwell("backup", backup).exit_code == 0
    zero_table(backup, "definitions")
    assert askwell("backup", backup).exit_code == 0
