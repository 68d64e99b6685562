"""Tolerance, failed questions, comparing runs and threads, through `askwell eval`."""

import json

import pytest

from tests.fakes.messages_api import fail, say, text_of
from tests.fixtures import benchmark_folders
from tests.fixtures.benchmark_folders import write_file

COUNT = "SELECT count(*) FROM orders"
THIRD = "SELECT sum(total) / 3.0 FROM orders"


@pytest.fixture
def report(report, shop_settings):
    """On the tiny shop."""
    return report


@pytest.fixture
def predicted(jsonl, tmp_path):
    """Return a function that makes the arguments for scoring `question=(gold SQL, predicted SQL)`."""

    def make(**cases):
        suite = jsonl("suite", *({"question": question, "sql": gold} for question, (gold, _) in cases.items()))
        guesses = {position: sql for position, (_, sql) in enumerate(cases.values())}
        return suite, "--predictions", write_file(tmp_path / "p.json", json.dumps(guesses))

    return make


@pytest.fixture
def prompts(api, key):
    """Answer a baseline's questions with the count of orders, or an outage for "outage", and collect its prompts."""
    seen = []

    def reply(request):
        seen.append(text_of(request))
        return fail(400) if "outage" in seen[-1].rpartition("<question>")[2] else say({"sql": COUNT})

    api.otherwise = reply
    return seen


def turn(thread, question, sql="", **cells):
    return {"thread": thread, "question": question, "sql": sql, **cells}


def questions(cases):
    return [case["question"] for case in cases]


def test_failed_questions_are_named_and_a_tolerance_passes_only_the_rounded_one(report, askwell, predicted):
    words = predicted(
        third=("SELECT ROUND(sum(total) / 3.0, 2) FROM orders", THIRD),
        count=(COUNT, "SELECT 5"),
        skipped=(COUNT, ""),
        stale=("SELECT nothing FROM orders", COUNT),
    )
    figures = report(*words)
    assert [(case["question"], case["reason"], case["passing_tolerance"]) for case in figures["failed"]] == [
        ("third", "only rounding: expected 333.33, got 333.333333", 0.005),
        ("count", "expected 4, got 5", None),
        ("skipped", "declined: There is no prediction for this case.", None),
    ]
    assert (figures["only_rounding"], figures["tolerance"], questions(figures["excluded_cases"])) == (
        1,
        None,
        ["stale"],
    )
    text = askwell("eval", *words).stdout
    assert "  count\n    expected 4, got 5\n" in text
    assert "1 miss is only rounding. --tolerance 0.005 passes it." in text
    assert [questions(report(*words, "--tolerance", amount)["failed"]) for amount in (0.005, 9)] == [
        ["count", "skipped"]
    ] * 2
    assert [askwell("eval", *words, "--tolerance", amount).exit_code for amount in ("nan", "inf", -1)] == [2, 2, 2]


def test_a_benchmark_keeps_its_own_scoring(askwell, tmp_path):
    bird = benchmark_folders.create_bird_folder(tmp_path / "bird")
    guesses = write_file(tmp_path / "p.json", '{"0": "SELECT 3.001"}')
    result = askwell("eval", bird, "--predictions", guesses, "--tolerance", 0.5, "--json")
    figures = json.loads(result.stdout)
    assert (figures["correct"], figures["tolerance"], figures["setup"]) == (0, None, "predictions")
    assert "BIRD keeps its own scoring" in result.stderr


def test_a_comparison_lists_what_was_mended_broke_is_new_or_is_gone(report, askwell, predicted, tmp_path):
    right, wrong, out = (COUNT, COUNT), (COUNT, "SELECT 5"), tmp_path / "out.jsonl"
    report(*predicted(a=wrong, b=right, c=right, d=right, e=right, f=wrong), "--out", out)
    out.write_text(out.read_text() + '{"id":"half')
    words = predicted(g=right, a=right, b=wrong, c=right, e=("SELECT nothing", COUNT), f=("SELECT 5", "SELECT 5"))
    comparison = report(*words, "--compare", out)["comparison"]
    listed = [questions(comparison[name]) for name in ("mended", "broke", "new", "gone", "not_compared")]
    assert (listed, comparison["unchanged"]) == ([["a", "f"], ["b"], ["g"], ["d"], ["e"]], 1)
    assert [case["edited"] for case in comparison["mended"]] == [False, True]
    assert "2 mended, 1 broke, 1 new, 1 gone, 1 unchanged" in askwell("eval", *words, "--compare", out).stdout
    assert questions(report(*words, "--compare", out, "--sample", 2)["comparison"]["gone"]) == ["d"]
    assert out.read_text().endswith("half")


def test_a_run_of_the_released_version_is_compared_by_its_words_if_the_ids_differ(report, predicted, jsonl):
    released = {"id": "7", "setup": "predictions", "question": "a", "difficulty": "", "gold_sql": COUNT}
    released |= {"status": "answered", "sql": "SELECT 5", "valid": True, "correct": False}
    [mended] = report(*predicted(a=(COUNT, COUNT)), "--compare", jsonl("old", released))["comparison"]["mended"]
    assert mended["reason"] == "the result differs from the gold"


@pytest.mark.parametrize(("content", "cause"), [("", "has no outcomes"), ('{"cases": 1}', "line 1 is not the outcome")])
def test_a_file_that_is_no_run_is_refused_before_anything_is_asked(askwell, predicted, tmp_path, content, cause):
    out = tmp_path / "out.jsonl"
    other = write_file(tmp_path / "other.json", content)
    result = askwell("eval", *predicted(a=(COUNT, COUNT)), "--compare", other, "--out", out)
    assert (result.exit_code, cause in result.stderr, out.exists()) == (2, True, False)


def test_threads_follow_up_on_their_own_answers_and_are_not_stored(governed, askwell, tmp_path, monkeypatch):
    monkeypatch.setenv("ASKWELL_WAREHOUSE", governed.settings.warehouse.get_secret_value())
    monkeypatch.setenv("ASKWELL_HOME", str(governed.folder))
    first, second = (
        " ".join(json.loads(askwell("ask", f"{metric} by month", "--json").stdout)["sql"].split()).replace('"', '""')
        for metric in ("revenue", "returns")
    )
    suite = write_file(
        tmp_path / "suite.csv",
        f'thread,question,sql\na,revenue,\nb,returns,\na,by month,"{first}"\nb,by month,"{second}"\n'
        f'c,gibberish,\nc,by month,"{first}"\n',
    )
    figures = json.loads(askwell("eval", suite, "--json").stdout)
    [failed] = figures["failed"]
    assert (figures["cases"], figures["correct"], failed["thread"]) == (3, 2, "c")
    assert failed["reason"].endswith("(after “gibberish” got no answer)")
    assert governed.team_db.db["turns"].count == 0


def test_a_case_that_is_excluded_or_not_selected_still_sets_the_scene(report, prompts, jsonl):
    suite = jsonl(
        "suite",
        turn("a", "first words", "SELECT nothing", difficulty="hard"),
        turn("a", "again", COUNT),
        turn("a", "again", COUNT, difficulty="hard"),
        turn("a", "never scored"),
    )
    figures = report(suite, "--baseline", "--difficulty", "hard")
    assert (figures["cases"], figures["correct"], figures["excluded"]) == (1, 1, 1)
    assert [(prompt.count("first words"), prompt.count("again")) for prompt in prompts] == [(1, 0), (1, 1), (1, 2)]


def test_a_sample_draws_whole_threads(report, jsonl, tmp_path):
    suite = jsonl("suite", *(turn(thread, question, COUNT) for question in "xyz" for thread in "abcd"))
    words = [suite, "--predictions", write_file(tmp_path / "p.json", "{}")]
    drawn, rest = (
        [case["thread"] for case in report(*words, option, 1)["failed"]] for option in ("--sample", "--skip")
    )
    assert (drawn, sorted(drawn + rest)) == (drawn[:1] * 3, sorted("abcd" * 3))


def test_an_interrupted_or_edited_thread_is_resumed_from_its_start(report, askwell, prompts, jsonl, tmp_path):
    def run(scene, *words):
        prompts.clear()
        rows = [turn("a", "one", COUNT), turn("a", scene), turn("a", "three", COUNT), turn("b", "one", COUNT)]
        figures = report(jsonl("suite", *rows), "--baseline", "--out", tmp_path / "out.jsonl", *words)
        return figures["correct"], figures["interrupted"], len(prompts)

    assert run("outage") == (2, 1, 3)
    assert run("outage", "--resume") == (2, 1, 2)
    assert run("two", "--resume") == (3, 0, 3)
    assert run("two", "--resume") == (3, 0, 0)
    assert run("other words", "--resume") == (3, 0, 3)
    words = [tmp_path / "suite.jsonl", "--baseline", "--out", tmp_path / "out.jsonl", "--resume", "--tolerance", 0.1]
    assert "tolerance 0.1. Choose another file" in askwell("eval", *words).stderr


def test_a_thread_with_nothing_to_score_is_refused(askwell, jsonl):
    result = askwell("eval", jsonl("suite", turn("a", "one"), turn("b", "two", COUNT)))
    assert (result.exit_code, "the thread “a” has nothing to score" in result.stderr) == (2, True)
