"""`askwell chat`, over HTTP and in real Chromium."""

import json
import subprocess
import sys
import threading
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

import psutil
import pytest
from playwright.sync_api import expect

from bot.app.service import Service
from bot.app.settings import Settings
from bot.webchat.server import serve_chat
from tests.fakes.replies import route, written
from tests.fakes.scripted_explorer import Crew, move

pytestmark = pytest.mark.xdist_group("chromium")
expect.set_options(timeout=30_000)


@pytest.fixture
def address(keyed):
    with serve_chat(Service(Settings(deep_candidates=1)), "ana", 0) as served:
        yield served


@pytest.fixture
def page(browser, address):
    """On a phone's width. It may load nothing from elsewhere, and log no error."""
    with browser.new_context(viewport={"width": 360, "height": 700}) as context:
        page = context.new_page()
        faults = []
        page.on("request", lambda request: request.url.startswith((address, "data:")) or faults.append(request.url))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(address)
        expect(page.get_by_role("heading", name="What can I ask?")).to_be_visible()
        yield page
        assert page.evaluate("[...document.querySelectorAll('html, main')].every(it => it.scrollWidth <= 360)")
        assert faults == []


def type_in(page, text, *keys):
    page.keyboard.type(text)
    for key in keys or ["Enter"]:
        page.keyboard.press(key)


def tab_to(page, name, key="Shift+Tab"):
    for _ in range(40):
        page.keyboard.press(key)
        if page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent") == name:
            return
    pytest.fail(f"the keyboard does not reach {name}")


def test_a_thread_with_its_table_chart_csv_and_sql_by_keyboard_alone(page):
    type_in(page, "how many customers by country")
    expect(page.get_by_role("row").nth(1)).to_have_text("Germany2")
    expect(page.get_by_role("img", name="Bar chart: Customer count")).to_contain_text("Germany")

    tab_to(page, "Get CSV")
    page.keyboard.press("Enter")
    with page.expect_download() as download:
        page.get_by_role("link", name="customer_count_by_country.csv").press("Enter")
    assert download.value.path().read_text("utf-8-sig") == "country,customer_count\nGermany,2\nBrazil,1\n"

    tab_to(page, "SQL")
    page.keyboard.press("Enter")
    tab_to(page, "Edit SQL", "Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog").get_by_role("textbox")).to_be_focused()
    page.keyboard.press("Control+a")
    type_in(page, "DELETE FROM orders", "Tab", "Enter")
    expect(page.get_by_role("dialog")).to_contain_text("only reads")
    page.keyboard.press("Control+a")
    type_in(page, "SELECT 41 + 1 AS answer", "Tab", "Enter")
    expect(page.get_by_role("heading", name="42")).to_be_visible()

    tab_to(page, "Reply in the thread", "Tab")
    type_in(page, "send this daily")
    expect(page.locator("section").last).to_contain_text("every day at 09:00")


def test_typing_goes_to_the_thread_that_the_box_names(page):
    page.set_viewport_size({"width": 1280, "height": 800})
    threads, box = page.locator("section"), page.locator("#composer")
    type_in(page, "how many customers")
    type_in(page, "by country")
    expect(threads.nth(1).get_by_role("row").nth(1)).to_have_text("Germany2")
    expect(box).to_contain_text("Replying in: how many customers")
    expect(box).to_be_in_viewport(ratio=1)

    page.get_by_role("button", name="New question").click()
    type_in(page, "how many customers by country")
    expect(threads).to_have_count(3)
    threads.nth(1).get_by_role("button", name="Reply in this thread").click()
    page.reload()
    expect(box).to_contain_text("Replying in: how many customers")
    page.get_by_role("textbox").press("Escape")
    expect(page.get_by_role("textbox", name="Ask a new question")).to_be_focused()
    page.set_viewport_size({"width": 360, "height": 700})


def test_messages_files_and_buttons_outlast_a_restart(browser, keyed):
    with browser.new_page() as page:
        with serve_chat(keyed, "ana", 0) as address:
            page.goto(address)
            expect(page.get_by_role("heading", name="What can I ask?")).to_be_visible()
            type_in(page, "how many customers by country")
            page.get_by_role("button", name="Get CSV").click()
            expect(page.get_by_role("link")).to_have_count(1)
        with serve_chat(keyed, "ana", urlsplit(address).port):
            page.reload()
            page.get_by_role("button", name="Get CSV").click()
            expect(page.get_by_role("link")).to_have_count(2)
            expect(page.locator("article")).to_have_count(5)
            assert b"Germany,2" in urlopen(page.get_by_role("link").first.evaluate("link => link.href")).read()


def test_commands_forms_the_shortcut_and_home_and_text_stays_text(page):
    markup = "<img src=x onerror=alert(1)>"
    type_in(page, "/define")
    page.get_by_label("Term, table or table.column").fill("whale")
    page.get_by_label("What it means").fill(markup)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"Defined whale: {markup}")
    page.keyboard.press("Escape")
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    type_in(page, f"/fix SELECT '{markup}' AS a, totl FROM orders")
    expect(page.get_by_role("cell", name=markup)).to_have_count(4)
    page.get_by_role("button", name="Home").click()
    expect(page.locator("#home")).to_contain_text(f"whale: {markup}")
    page.locator("#home").get_by_role("button", name="Ask:").first.click()
    expect(page.get_by_text("You asked")).to_be_visible()
    assert page.locator("img[src=x]").count() == 0


def test_progress_shows_and_an_exploration_can_be_stopped(page, api):
    reading = threading.Event()
    stopped = threading.Event()
    count = "SELECT count(*) AS n FROM orders"
    runs, words = written(count)
    api.script(route(), lambda _: reading.wait(60) and runs, words)
    type_in(page, "select the count somehow")
    steps = page.locator("section").last.get_by_role("status")
    expect(steps).to_contain_text("askwell is writing the query…")
    expect(steps).to_contain_text("✓ Reading the question")
    reading.set()
    Crew(api, [lambda _: stopped.wait(60) and move("explore", probes=[count])])
    page.get_by_role("button", name="Dig deeper").click()
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("Stopping.")).to_be_visible()
    stopped.set()
    expect(page.get_by_text("Stopped, before I had an answer.")).to_be_visible()
    page.get_by_role("button", name="Fix this SQL").click()
    expect(page.locator("section")).to_have_count(3)


@pytest.mark.parametrize(
    ("verb", "path", "headers", "status"),
    [
        ("GET", "/", {}, 200),
        ("GET", "/", {"Host": "localhost:{port}", "Sec-Fetch-Site": "cross-site"}, 200),
        ("GET", "/", {"Host": "elsewhere.example:{port}"}, 403),
        ("GET", "/screen/0", {"Origin": "http://elsewhere.example"}, 403),
        ("GET", "/screen/0", {"Sec-Fetch-Site": "same-site"}, 403),
        ("GET", "/../settings.py", {}, 404),
        ("POST", "/", {"Origin": "http://127.0.0.1:{port}"}, 200),
        ("POST", "/", {"Origin": "http://127.0.0.1:1"}, 403),
        ("POST", "/", {"Origin": "null"}, 403),
        ("POST", "/", {"Content-Type": "text/plain"}, 403),
    ],
)
def test_other_origins_and_hosts_are_refused(address, verb, path, headers, status):
    port = urlsplit(address).port
    given = {"Content-Type": "application/json"} | {name: value.format(port=port) for name, value in headers.items()}
    connection = HTTPConnection("127.0.0.1", port)
    connection.request(verb, path, json.dumps({"do": "home"}) if verb == "POST" else None, given)
    assert connection.getresponse().status == status
    assert {
        socket.laddr.ip for socket in psutil.Process().net_connections() if socket.laddr and socket.laddr.port == port
    } == {"127.0.0.1"}


def test_the_command_serves_until_it_is_stopped(shop_settings, askwell):
    command = [Path(sys.executable).with_name("askwell"), "chat", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert b"<title>askwell" in urlopen(process.stdout.readline().split()[3]).read()
            assert "Another `askwell chat`" in askwell("chat").stderr
        finally:
            process.terminate()
    assert process.returncode == 0
