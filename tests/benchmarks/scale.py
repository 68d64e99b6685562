"""Measures build time, peak memory, search latency and the gain from clusters, and compares with plain TF-IDF.

uv run python -m tests.benchmarks.scale [TABLES …]
"""

import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from bot.app.service import Service
from bot.app.settings import Settings
from kg.search.tables import WEIGHTS, search_tables
from tests.benchmarks.planted import PlantedWarehouse
from tests.benchmarks.timing import print_timings, time_call

DEFAULT_SIZES = (10_000, 100_000)
QUESTIONS = 300
RESULTS = 20
VARIANTS = {
    "search": WEIGHTS,
    "search, without the asker's tables and clusters": replace(WEIGHTS, own_clusters=0),
    "search, without cluster mates": replace(WEIGHTS, cluster_mates=0),
    "search, without popularity": replace(WEIGHTS, popularity=0),
}


def measure_command(title, settings, *arguments):
    """Run a command in a process of its own, so that its peak memory is its own."""
    command = [Path(sys.executable).with_name("askwell"), *arguments]
    environment = {"PATH": os.environ["PATH"]} | {f"ASKWELL_{name.upper()}": value for name, value in settings.items()}
    process = subprocess.Popen(command, env=environment, cwd=settings["home"], stdout=subprocess.DEVNULL)
    seconds, (_, status, usage) = time_call(os.wait4, process.pid, 0)
    assert status == 0
    print(f"{title:52} {seconds:6.1f} s   peak {usage.ru_maxrss / 2**20:.2f} GB")


def measure_search(title, search, questions):
    """Print the latency and accuracy of `search`, which takes a question and returns table names, the best first."""
    durations = []
    ranks = []
    for question in questions:
        seconds, tables = time_call(search, question)
        durations.append(seconds)
        ranks.append(tables.index(question.table) if question.table in tables else RESULTS)
    first = np.mean([rank == 0 for rank in ranks])
    within_seven = np.mean([rank < 7 for rank in ranks])
    print_timings(title, durations, f"first {first:.3f}, within 7 {within_seven:.3f}")


def search_with_askwell(service, weights, question):
    view = service.open_view(service.identify_local_user(login=question.user))
    return [hit.table.label for hit in search_tables(question.text, view, RESULTS, weights)]


def measure_tfidf(tables, questions):
    vectorizer = TfidfVectorizer(stop_words="english", sublinear_tf=True)
    texts = [" ".join([table.name, *table.columns]).replace("_", " ") for table in tables]
    seconds, matrix = time_call(lambda: vectorizer.fit_transform(texts).T.tocsr())
    print(f"{'build, plain TF-IDF':52} {seconds:6.1f} s")

    def search(question):
        scores = (vectorizer.transform([question.text]) @ matrix).toarray()[0]
        top = np.argpartition(-scores, RESULTS)[:RESULTS]
        return [tables[index].name for index in top[np.argsort(-scores[top])]]

    measure_search("search, plain TF-IDF", search, questions)


def run(size, folder):
    print(f"\n{size:,} tables")
    planted = PlantedWarehouse(size)
    planted.write(folder / "planted.sqlite")
    planted.write_log(folder / "log.jsonl")
    settings = {"warehouse": f"sqlite:///{folder}/planted.sqlite", "home": str(folder)}
    measure_command("import of the log", settings, "import", "log.jsonl")
    measure_command("build", settings, "build")
    measure_command("build again, with nothing changed", settings, "build")

    service = Service(Settings(**settings, embeddings=None))
    questions = planted.make_questions(QUESTIONS)
    for title, weights in VARIANTS.items():
        measure_search(title, partial(search_with_askwell, service, weights), questions)
    measure_tfidf(planted.tables, questions)


if __name__ == "__main__":
    for size in [int(argument) for argument in sys.argv[1:]] or DEFAULT_SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            run(size, Path(scratch))
