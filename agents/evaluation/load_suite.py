"""Load the suite at a path, and select which of its cases to ask."""

import random
from collections import Counter
from pathlib import Path

from agents.evaluation import bird, spider
from agents.evaluation.custom_suite import CustomSuite
from agents.evaluation.suite import Case, Suite, group_by_thread
from data.errors import SetupError


def load_suite(path: Path, seconds: float) -> Suite:
    """Load a benchmark's folder or a file of cases. `seconds` is the time limit for BIRD's scoring queries."""
    file = _find_questions_file(path) if path.is_dir() else path
    suite: Suite
    if file.name == spider.QUESTION_FILE:
        suite = spider.SpiderSuite(file)
    elif file.suffix.lower() == ".json":
        suite = bird.BirdSuite(file, seconds)
    else:
        suite = CustomSuite.from_file(file)
    id_counts = Counter(case.id for case in suite.cases)
    for case in suite.cases:
        if id_counts[case.id] > 1:
            raise SetupError(f"{file} has the case “{case.question}” or its id twice. Give each case its own id.")
    return suite


def select_cases(cases: list[Case], difficulty: str | None, seed: int, skip: int, sample: int | None) -> list[Case]:
    """Draw a random sample of the cases, and return it in the suite's order.

    A thread counts as one, and is drawn whole. A seed always gives the same shuffle, so `skip=n` selects the cases
    that `sample=n` left out.
    """
    threads = group_by_thread(cases)
    shuffled = random.Random(seed).sample(threads, len(threads))
    if difficulty:
        shuffled = [[case for case in thread if case.difficulty.lower() == difficulty.lower()] for thread in shuffled]
    drawn = [thread for thread in shuffled if thread][skip:][:sample]
    selected = {case for thread in drawn for case in thread}
    if not selected:
        counts = Counter(case.difficulty or "unrated" for case in cases)
        summary = ", ".join(f"{count} {level}" for level, count in counts.items()) or "none"
        raise SetupError(f"No cases are left to ask. Check --difficulty and --skip. Cases in the suite: {summary}.")
    return [case for case in cases if case in selected]


def _find_questions_file(folder: Path) -> Path:
    names = [*bird.QUESTION_FILES, spider.QUESTION_FILE]
    for name in names:
        if (folder / name).exists():
            return folder / name
    raise SetupError(f"{folder} contains none of {', '.join(names)}. Give a benchmark's folder, or a file of cases.")
