"""Build time, peak memory, search latency and the clusters' gain, beside plain TF-IDF.

uv run python -m tests.benchmarks.scale [TABLES …]
"""

import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from bot.app.service import Service
from bot.app.settings import Settings
from kg.search.tables import WEIGHTS, search_tables
from tests.benchmarks.planted import Warehouse
from tests.benchmarks.timing import print_timings, time_call

QUESTIONS = 300


def measure(title, settings, *words):
    """Run a command in a process of its own, so that its peak memory is its own."""
    command = [Path(sys.executable).with_name("askwell"), *words]
    environment = {"PATH": os.environ["PATH"]} | {f"ASKWELL_{name.upper()}": it for name, it in settings.items()}
    process = subprocess.Popen(command, env=environment, cwd=settings["home"], stdout=subprocess.DEVNULL)
    seconds, (_, status, usage) = time_call(os.wait4, process.pid, 0)
    assert status == 0
    print(f"{title:52} {seconds:6.1f} s   peak {usage.ru_maxrss / 2**20:.2f} GB")


def found_within(ranks):
    return f"first {np.mean([rank == 0 for rank in ranks]):.3f}, within 7 {np.mean([rank < 7 for rank in ranks]):.3f}"


def askwell_search(title, service, questions, weights):
    seconds, ranks = [], []
    for user, question, table in questions:
        took, hits = time_call(
            lambda: search_tables(question, service.open_view(service.identify_local_user(login=user)), 20, weights)
        )
        seconds.append(took)
        ranks.append(next((at for at, hit in enumerate(hits) if hit.table.label == table), 20))
    print_timings(title, seconds, found_within(ranks))


def tfidf_search(tables, questions):
    vectorizer = TfidfVectorizer(stop_words="english", sublinear_tf=True)
    texts = [" ".join([table.name, *table.columns]).replace("_", " ") for table in tables]
    took, matrix = time_call(lambda: vectorizer.fit_transform(texts).T.tocsr())
    print(f"{'build, plain TF-IDF':52} {took:6.1f} s")

    def search(question):
        scores = (vectorizer.transform([question]) @ matrix).toarray()[0]
        top = np.argpartition(-scores, 20)[:20]
        return [tables[at].name for at in top[np.argsort(-scores[top])]]

    runs = [(*time_call(search, question), table) for _, question, table in questions]
    ranks = [found.index(table) if table in found else 20 for _, found, table in runs]
    print_timings("search, plain TF-IDF", [took for took, _, _ in runs], found_within(ranks))


def run(size, folder):
    print(f"\n{size:,} tables")
    planted = Warehouse(size)
    planted.write(folder / "planted.sqlite")
    planted.write_log(folder / "log.jsonl")
    settings = {"warehouse": f"sqlite:///{folder}/planted.sqlite", "home": str(folder)}
    measure("import of the log", settings, "import", "log.jsonl")
    measure("build", settings, "build")
    measure("build again, with nothing changed", settings, "build")
    service, questions = Service(Settings(**settings, embeddings=None)), list(planted.questions(QUESTIONS))
    askwell_search("search", service, questions, WEIGHTS)
    askwell_search(
        "search, without the asker's tables and clusters", service, questions, replace(WEIGHTS, own_clusters=0)
    )
    askwell_search("search, without cluster mates", service, questions, replace(WEIGHTS, cluster_mates=0))
    askwell_search("search, without popularity", service, questions, replace(WEIGHTS, popularity=0))
    tfidf_search(planted.tables(), questions)


if __name__ == "__main__":
    for tables in map(int, sys.argv[1:] or (10_000, 100_000)):
        with tempfile.TemporaryDirectory() as scratch:
            run(tables, Path(scratch))
