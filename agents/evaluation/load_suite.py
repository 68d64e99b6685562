"""Which suite a path holds, and which of its cases to ask."""

import random
from collections import Counter
from pathlib import Path

from agents.evaluation import bird, spider
from agents.evaluation.custom_suite import CustomSuite
from agents.evaluation.suite import Case, Suite
from data.errors import SetupError


def load_suite(path: Path, seconds: float) -> Suite:
    known = [*bird.QUESTION_FILES, spider.QUESTION_FILE]
    file = next((path / name for name in known if (path / name).exists()), None) if path.is_dir() else path
    if not file:
        raise SetupError(f"{path} holds none of {', '.join(known)}. Name a benchmark's folder, or a file of cases.")
    suite: Suite
    if file.name == spider.QUESTION_FILE:
        suite = spider.SpiderSuite(file)
    else:
        suite = bird.BirdSuite(file, seconds) if file.suffix.lower() == ".json" else CustomSuite.from_file(file)
    if twice := [name for name, count in Counter(case.id for case in suite.cases).items() if count > 1]:
        question = next(case.question for case in suite.cases if case.id == twice[0])
        raise SetupError(f"{file} has the case “{question}” or its id twice. Give each case an id of its own.")
    return suite


def select_cases(cases: list[Case], difficulty: str | None, seed: int, skip: int, sample: int | None) -> list[Case]:
    """One seed gives one order, so that `skip` yields the cases that a sample of that size left out."""
    order = random.Random(seed).sample(cases, len(cases))
    fitting = [case for case in order if not difficulty or case.difficulty.lower() == difficulty.lower()]
    if not (chosen := set(fitting[skip:][:sample])):
        levels = Counter(case.difficulty or "no difficulty" for case in cases)
        listed = ", ".join(f"{count} of {name}" for name, count in levels.items()) or "none"
        raise SetupError(f"No case is left to ask. The suite has {listed}.")
    return [case for case in cases if case in chosen]
