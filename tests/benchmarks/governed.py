"""Compares the speed of governed answers with MetricFlow's, and of value resolution with a plain scan.

DBT_VENV=… uv run python -m tests.benchmarks.governed
"""

import os
import random
import sqlite3
import string
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median

from rapidfuzz import process
from rapidfuzz.distance import OSA

from agents.core.question import Question
from bot.app.service import Service
from bot.app.settings import Settings
from kg.metric_questions.to_text import query_to_text
from kg.search.values import match_value
from kg.semantic.compiler import compile_query
from kg.semantic.query import MetricQuery
from tests.benchmarks.timing import print_timings, time_call
from tests.dbt import bikes

VALUES = 1_000_000
TYPOS = 300
WHOLE_RUNS = 7
BY_CHANNEL = {"dimensions": ["orders.channel"], "period": "last month"}
TRANSFORMED = {
    "no transform": BY_CHANNEL,
    "comparison": BY_CHANNEL | {"compare": True, "compare_to": "previous year"},
    "share": BY_CHANNEL | {"share": {}},
    "top 3": BY_CHANNEL | {"order": "highest", "limit": 3},
    "mean per day": {"period": "last month", "average_per": "day"},
    "growth by month": {"period": "last 12 months", "grain": "month", "compare": True, "compare_to": "previous month"},
    "running total by month": {"period": "last year", "grain": "month", "running": "period"},
    "rolling mean, 30 days": {"period": "last 30 days", "grain": "day", "rolling": 7},
    "rolling mean, 365 days": {"period": "last 365 days", "grain": "day", "rolling": 7},
}


def time_in_warehouse(service, question):
    """Return the seconds that a question takes in all, and those spent inside the engine's own calls."""
    engine = service.open_view().warehouse._engine
    inside = []

    def add_timer(call):
        def wrapper(*arguments):
            seconds, result = time_call(call, *arguments)
            inside.append(seconds)
            return result

        return wrapper

    engine.run = add_timer(engine.run)
    engine.explain = add_timer(engine.explain)
    seconds, answer = time_call(service.answer, Question(question))
    del engine.run, engine.explain
    assert answer.trust == "governed", (question, answer.summary)
    return seconds, sum(inside)


def compare_with_metricflow(folder):
    bikes.build(folder)
    settings = {"ASKWELL_WAREHOUSE": f"duckdb:///{folder}/bikes.duckdb", "ASKWELL_HOME": str(folder / "home")}
    run_options = {"env": {"PATH": os.environ["PATH"]} | settings, "check": True, "capture_output": True, "cwd": folder}
    command = Path(sys.executable).with_name("askwell")
    subprocess.run([command, "import", *(folder / "target" / name for name in bikes.ARTIFACTS)], **run_options)
    subprocess.run([command, "build"], **run_options)

    ours = []
    theirs = []
    mf_arguments = ["query", "--metrics", "net_revenue", "--group-by", "rider__city__country"]
    for _ in range(WHOLE_RUNS + 1):
        ours.append(time_call(subprocess.run, [command, "ask", "net revenue by country"], **run_options)[0])
        theirs.append(time_call(bikes.run, "mf", *mf_arguments, folder=folder)[0])
    print_timings("whole `askwell ask`", ours[1:], f"{median(ours[1:]) / median(theirs[1:]):.2f} of mf")
    print_timings("whole `mf query`", theirs[1:])

    print_timings("compile, MetricFlow, warm", bikes.ask_metricflow("times", folder))
    service = Service(Settings(warehouse=settings["ASKWELL_WAREHOUSE"], home=folder / "home", anthropic_api_key=None))
    model = service.open_view().semantic_model
    calendar = service.calendar()
    rounds = [[time_call(compile_query, query, model, calendar)[0] for query in bikes.REQUESTS] for _ in range(2)]
    print_timings("compile, askwell, warm", rounds[-1])

    service.answer(Question("revenue"))
    times = [time_in_warehouse(service, query_to_text(query, model)) for query in bikes.REQUESTS]
    print_timings("a governed question, in the warehouse", [inside for _, inside in times])
    print_timings("a governed question, beyond the warehouse", [whole - inside for whole, inside in times])


def time_transforms(folder):
    """Time transformed queries, from the words to the answer, beside a plain one on the same warehouse."""
    service = Service(Settings(home=folder, anthropic_api_key=None))
    service.answer(Question("revenue"))
    for title, fields in TRANSFORMED.items():
        wording = query_to_text(MetricQuery(metrics=["revenue"], **fields), service.open_view().semantic_model)
        times = [time_in_warehouse(service, wording) for _ in range(WHOLE_RUNS + 1)]
        print_timings(f"{title}, beyond the warehouse", [whole - inside for whole, inside in times[1:]])


def make_names(rng, fewest_words):
    syllables = [a + b + c for a in "bcdfghklmnprstvw" for b in "aeiou" for c in ("", "n", "r", "l", "s")]
    names = set()
    while len(names) < VALUES:
        parts = ("".join(rng.choices(syllables, k=rng.randint(2, 3))) for _ in range(rng.randint(fewest_words, 2)))
        names.add(" ".join(parts).title())
    return sorted(names)


def add_typo(name, rng):
    """Drop, add, change or swap one letter, anywhere in the name."""
    index = rng.randrange(len(name) - 1)
    letter = rng.choice(string.ascii_lowercase)
    rest = name[index:]
    endings = [rest[1:], letter + rest, letter + rest[1:], rest[1] + rest[0] + rest[2:]]
    return (name[:index] + rng.choice(endings)).lower()


def time_value_resolution(folder, fewest_words):
    rng = random.Random(0)
    names = make_names(rng, fewest_words)
    with closing(sqlite3.connect(folder / "places.sqlite")) as db, db:
        db.execute("CREATE TABLE places (name TEXT)")
        db.executemany("INSERT INTO places VALUES (?)", zip(names, strict=True))
    service = Service(Settings(warehouse=f"sqlite:///{folder}/places.sqlite", home=folder / "places"))
    seconds, built = time_call(service.knowledge_base.build)
    print(f"\nnames of {fewest_words} to 2 words; build: {seconds:.1f} s ({built.summary})")
    view = service.open_view()
    lowered = [name.lower() for name in names]
    cases = [(name, add_typo(name, rng)) for name in rng.sample(names, TYPOS)]

    ours = [(name, *time_call(match_value, typed, view)) for name, typed in cases]
    first = sum(bool(found) and found[0].values == (name,) for name, _, found in ours) / TYPOS
    offered = sum(any(name in match.values for match in found) for name, _, found in ours) / TYPOS
    certain = [found[0].values == (name,) for name, _, found in ours if len(found) == 1 and found[0].is_certain]
    outcome = f"first {first:.1%}, offered {offered:.1%}; "
    outcome += f"accepted without asking {len(certain)}, of them wrong {certain.count(False)}"
    print_timings("a mistyped value, askwell", [seconds for _, seconds, _ in ours], outcome)
    plain = [(name, *time_call(process.extractOne, typed, lowered, scorer=OSA.distance)) for name, typed in cases]
    first = sum(found[0] == name.lower() for name, _, found in plain) / TYPOS
    print_timings("a mistyped value, plain rapidfuzz scan", [seconds for _, seconds, _ in plain], f"first {first:.1%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        compare_with_metricflow(Path(scratch))
    with tempfile.TemporaryDirectory() as scratch:
        time_transforms(Path(scratch))
    # With single words, nearly every short name exists, so a typo is often another stored name.
    for fewest_words in (2, 1):
        with tempfile.TemporaryDirectory() as scratch:
            time_value_resolution(Path(scratch), fewest_words)
