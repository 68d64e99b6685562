"""A scripted model for step 4, whose requests come from several threads. Each is answered by its prompt."""

import re
from collections import defaultdict, deque

from agents.prompts import render_prompt
from agents.writer.explorer.run import STANCES
from data.dialects import DIALECTS
from tests.fakes.messages_api import call, say, text_of
from tests.fakes.replies import draft_fields, summary

STAGES = ["plan", "merge_plans", "delete", "select", "roles", "profile", "synthesize", "loop", "compare", "reward"]


def move(action, sql=None, outcome="query", message="", **fields):
    drafted = draft_fields(sql or "", outcome, message=message) if action == "sql" else None
    return say({"action": action, "doing": "", "probes": [], "plan": "", "draft": drafted, "verified": []} | fields)


def writes(sql):
    return [move("sql", sql), move("confirm")]


def synthesis(*tables, joins=()):
    chosen = [{"table": table, "columns": columns} for table, columns in tables]
    ties = [{"left": left, "right": right, "on": f"{left}.x = {right}.x"} for left, right in joins]
    return say({"tables": chosen, "joins": ties, "rejected": [{"name": "salaries", "why": "it is about staff"}]})


def comparison(best=1, readings=()):
    return say(
        {
            "differences": "",
            "best": best,
            "readings": [{"label": reading, "question": f"{reading}?"} for reading in readings],
        }
    )


def profiles_orders(request):
    if len(request["messages"]) == 1:
        return call("probe", sql="SELECT sum(is_test) AS tests FROM orders")
    number = int(re.search(r"Probe (\d+)", text_of(request))[1])
    claims = ["1 order is a test.", "There are 77 orders."]
    return say({"fits": True, "findings": [{"claim": claim, "probe": number} for claim in claims]})


class Crew:
    """`moves` are each candidate's, in the order of STANCES. A keyword replaces one stage's reply."""

    def __init__(self, api, *moves, **stages):
        step = {"action": "Find the top total.", "routes": ["a stored total"], "keywords": ["purchase"]}
        self.seen = defaultdict(list)
        self._moves = dict(zip(STANCES, map(deque, moves), strict=False))
        self._stages = {
            "plan": lambda request: say({"steps": ["Work back." if "work back" in text_of(request) else "Narrow."]}),
            "merge_plans": say({"steps": [step], "doubts": []}),
            "roles": say({"tables": [{"table": "orders", "role": "target", "hypothesis": "A row is an order."}]}),
            "profile": profiles_orders,
            "synthesize": synthesis(("orders", ["total", "is_test"])),
            "compare": comparison(),
            "other": summary(""),
        } | stages
        self._prompts = {render_prompt(f"explorer/{name}", dialect=DIALECTS["sqlite"]): name for name in STAGES}
        api.otherwise = self

    def __call__(self, request):
        stage = self._prompts.get(request["system"][0]["text"], "other")
        text = text_of(request)
        if stage == "loop":
            stage = next(stance for stance in STANCES if render_prompt("explorer/stance", stance=stance) in text)
        self.seen[stage].append(text)
        return self._moves[stage].popleft() if stage in self._moves else self._stages[stage]
