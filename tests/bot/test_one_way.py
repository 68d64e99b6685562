"""However a team teaches, and in whatever order, every way of asking gives the same figure, label and warnings."""

import asyncio
import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from mcp import Client

from bot.app.json_api import serialize_answer
from bot.cli import main
from bot.mcp_server import build_server
from tests.fakes.chat import STEWARDS
from tests.fixtures import store
from tests.fixtures.teaching import MODEL, set_day, start_team

PEOPLE = st.sampled_from(["Ana", "Bo", *STEWARDS])
CHANNELS = ("C1", "C2")
WORDINGS = ["revenue for home towns by size last month", "last month's turnover by size for home towns"]
TOWNS = [("Berlin", "São Paulo", "Marion"), ("São Paulo", "Marion", "Marlon"), ("Berlin", "Marlon")]
MONTHS = {3: "2024-02", 4: "2024-03"}
"""The month before each month."""


def summarize(fields):
    warnings = sorted(issue["message"] for issue in fields["issues"] if issue["severity"] == "warning")
    return sorted(map(tuple, fields["rows"]), key=str), fields["trust"], warnings


class Teaching(RuleBasedStateMachine):
    """Beside the bot, it keeps its own record of what was taught, and works out the right figure from that."""

    def __init__(self):
        super().__init__()
        self.patch = pytest.MonkeyPatch()
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name)
        self.team = start_team(self.folder, self.patch)
        self.month = 3
        self.kept = "status <> 9"
        self.towns = {}
        self.corrections = {}
        """The factor by which a steward multiplied the figure, and the filter in that SQL, by the towns it is for."""
        self.has_note = False
        self.define_for_all(TOWNS[0])
        self.with_buttons = {}
        for channel in CHANNELS:
            self.with_buttons[channel] = self.team.ask("revenue for home towns last month", channel=channel)
            self.team.ask("send this daily", after=self.team.ask(WORDINGS[0], channel=channel))
            self.team.ask("send this weekly", after=self.team.ask("by size", after=self.with_buttons[channel]))

    def teardown(self):
        self.team.close()
        self.patch.undo()
        self.scratch.cleanup()

    def run_command(self, *words):
        result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    def write_sql(self, towns, factor, kept):
        month = MONTHS[self.month]
        return (
            "SELECT CASE WHEN cents >= 4000 THEN 'large' ELSE 'small' END AS size, "
            f"sum(s.cents) * {factor} / 100.0 AS revenue FROM sales s JOIN customers c ON c.id = s.customer_id "
            f"WHERE {kept} AND c.city IN {towns} AND s.sold_at >= '{month}-01' "
            f"AND s.sold_at < '2024-{self.month:02}-01' GROUP BY 1"
        )

    @rule(towns=st.sampled_from(TOWNS))
    def define_for_all(self, towns):
        self.run_command("define", "home towns", ", ".join(towns))
        self.towns = dict.fromkeys([*CHANNELS, ""], towns)

    @rule(towns=st.sampled_from(TOWNS))
    def define_in_each_channel(self, towns):
        self.team.command("/define", f"home towns = {', '.join(TOWNS[0])}", "Ana", "C1")
        self.team.command("/define", f"home towns = {', '.join(towns)}", "Bo", "C2")
        self.towns = {"C1": TOWNS[0], "C2": towns}

    @rule(user=PEOPLE, note=st.sampled_from(["sales = exclude sales of grade 'A-'", "add sales = amounts are net"]))
    def note(self, user, note):
        self.team.command("/define", note, user)
        self.has_note = True

    @precondition(lambda self: self.has_note)
    @rule()
    def remove_notes(self):
        self.run_command("define", "sales", "--remove")
        self.has_note = False

    @rule(user=PEOPLE, channel=st.sampled_from(CHANNELS))
    def complain(self, user, channel):
        self.team.complain(self.team.ask(WORDINGS[1], user, channel), "too low", user)

    @rule(
        steward=st.sampled_from(STEWARDS),
        channel=st.sampled_from(CHANNELS),
        wording=st.sampled_from(WORDINGS),
        factor=st.integers(2, 4),
        is_in_terminal=st.booleans(),
    )
    def correct(self, steward, channel, wording, factor, is_in_terminal):
        towns = self.towns[channel]
        sql = self.write_sql(towns, factor, self.kept)
        if is_in_terminal:
            self.run_command("verify", wording, sql, "--channel", channel)
        else:
            outcome = self.team.verify(self.team.ask(wording, "Ana", channel), steward, sql=sql)
            if "submit" in outcome.view:
                outcome = self.team.submit(outcome, steward)
            assert f"{steward} verified" in outcome.text
        self.corrections[towns] = (factor, self.kept)

    @rule(steward=st.sampled_from(STEWARDS), channel=st.sampled_from(CHANNELS))
    def take_back(self, steward, channel):
        if self.corrections.pop(self.towns[channel], None):
            assert "took back" in self.team.press(self.team.ask(WORDINGS[0], "Bo", channel), "Take back", steward).text

    @rule(kept=st.sampled_from(["status <> 9", "status <> 2"]))
    def import_model(self, kept):
        self.run_command("import", store.write(self.folder, MODEL.replace("status <> 9", kept)))
        self.kept = kept

    @rule()
    def rebuild(self):
        self.run_command("build")

    @rule()
    def restart(self):
        self.team.restart()

    @precondition(lambda self: self.month == 3)
    @rule()
    def wait_a_month(self):
        self.month = 4
        set_day(self.patch, 4, 15)

    @invariant()
    def every_way_agrees(self):
        team = self.team
        scheduled = team.run_schedules()
        for position, channel in enumerate(CHANNELS):
            shown = [team.ask(wording, "Bo", channel) for wording in WORDINGS]
            shown += [team.press(self.with_buttons[channel], "By size"), *scheduled[2 * position : 2 * position + 2]]
            replies = [json.loads(json.dumps(serialize_answer(reply.answer), default=str)) for reply in shown]
            replies.append(json.loads(self.run_command("ask", "--json", "--channel", channel, WORDINGS[0])))
            if self.towns.get("") == self.towns[channel]:
                replies.append(asyncio.run(self.ask_mcp(WORDINGS[1])))
            first, *others = map(summarize, replies)
            assert others == [first] * len(others)
            assert first[:2] == self.work_out(self.towns[channel])
            assert self.has_note == any(
                "sales" in issue["message"]
                for issue in replies[0]["issues"]
                if "note" in issue["code"] or "definition" in issue["code"]
            )

    async def ask_mcp(self, question):
        async with Client(build_server(self.team.service, "Ana")) as client:
            return json.loads((await client.call_tool("ask", {"question": question})).content[0].text)

    def work_out(self, towns):
        factor, kept = self.corrections.get(towns, (1, self.kept))
        with closing(sqlite3.connect(self.folder / "shop.sqlite")) as db:
            rows = sorted(db.execute(self.write_sql(towns, factor, kept)), key=str)
        return rows, "verified" if towns in self.corrections else "governed"


TestTeaching = Teaching.TestCase
TestTeaching.settings = settings(max_examples=3, stateful_step_count=10, phases=[Phase.generate])
