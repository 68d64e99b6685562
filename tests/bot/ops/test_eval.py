import json

import pytest

from kg.search.examples import search_examples
from tests.fakes.messages_api import call, fail, say, text_of
from tests.fakes.replies import route, written
from tests.fakes.scripted_explorer import Crew, comparison, writes
from tests.fixtures import benchmark_folders
from tests.fixtures.benchmark_folders import BIRD, write_file

MARKER = "\t----- bird -----\t"
COUNT = "SELECT count(*) FROM orders"


@pytest.fixture
def bird(tmp_path):
    return benchmark_folders.create_bird_folder(tmp_path / "bird")


@pytest.fixture
def writer(api, key):
    """Return a function that scripts the writer's steps by a word in the question, and collects its prompts."""

    def script(**replies):
        def reply(request):
            text = text_of(request)
            if "front desk" in text:
                return route()
            step = len(request["messages"]) // 2
            if step == 0:
                prompts.append(text)
            question = text.rpartition("<question>")[2]
            question = question.partition("</question>")[0]
            steps = next(scripted for word, scripted in replies.items() if word in question)
            return steps[step] if isinstance(steps, list) else steps

        prompts = []
        api.otherwise = reply
        return prompts

    return script


@pytest.mark.parametrize("first_key", [0, 70])
def test_predictions_are_scored_without_a_key(bird, report, askwell, tmp_path, first_key):
    guesses = ["SELECT 3", "SELECT country FROM customers", "DROP TABLE orders", "SELECT 1"]
    entries = {first_key + index: f"{sql}{MARKER}shop" for index, sql in enumerate(guesses)}
    scoring = [bird, "--predictions", write_file(tmp_path / "p.json", json.dumps(dict(reversed(entries.items()))))]
    figures = report(*scoring)
    assert (figures["execution_accuracy"], figures["cases"], figures["excluded"]) == (2 / 3, 3, 1)
    assert (figures["interval"], figures["valid_sql_rate"], figures["table_recall"]) == (
        [0.2077, 0.9385],
        2 / 3,
        0.1667,
    )
    correct_by_level = {level: accuracy["correct"] for level, accuracy in figures["by_difficulty"].items()}
    assert correct_by_level == {"simple": 1, "moderate": 1}
    assert [askwell("eval", *scoring, "--fail-under", minimum).exit_code for minimum in (0.6, 0.7)] == [0, 1]
    assert "66.7% (2 of 3; 95% interval 20.8% to 93.8%)" in askwell("eval", *scoring).stdout


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"9": "x"}', "“9” does not match any case"),
        (json.dumps({0: f"x{MARKER}zoo"}), "is for zoo"),
        ("[", "Invalid JSON"),
    ],
)
def test_predictions_that_do_not_fit_are_refused(bird, askwell, tmp_path, content, cause):
    result = askwell("eval", bird, "--predictions", write_file(tmp_path / "p.json", content))
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_a_missing_prediction_is_wrong(bird, report, tmp_path):
    figures = report(bird, "--predictions", write_file(tmp_path / "p.json", '{"0": "SELECT 3", "1": null}'))
    assert (figures["execution_accuracy"], figures["unanswered"]) == (1 / 3, 2)


def test_a_run_is_reported_resumed_and_written_for_birds_scorer(bird, report, askwell, writer, tmp_path):
    out = tmp_path / "out.jsonl"
    predictions = tmp_path / "p.json"
    prompts = writer(real=written(BIRD[0][2]), lands=written("SELECT name FROM customers"), dearest=fail(400))
    figures = report(bird, "--out", out)
    assert [figures[name] for name in ("correct", "interrupted", "wrong_without_warning", "overlap")] == [1, 1, 1, 0]
    assert (figures["model_calls"]["median"], figures["tokens"]["total"], figures["leaky"]) == (3, 840, False)
    assert any("real refers to is_test = 0" in text for text in prompts)
    assert all("order total; What was paid; in £, with tax" in text for text in prompts)
    assert not any(sql in text for text in prompts for _, _, sql, _ in BIRD)

    assert "--resume" in askwell("eval", bird, "--out", out).stderr
    assert "evidence on, not" in askwell("eval", bird, "--out", out, "--resume", "--no-evidence").stderr
    out.write_text(out.read_text() + '{"id":"72","set')
    prompts = writer(dearest=written(BIRD[2][2]))
    assert report(bird, "--out", out, "--resume", "--write-predictions", predictions)["correct"] == 2
    assert (len(prompts), len([json.loads(line) for line in out.read_text().splitlines()])) == (1, 5)
    assert list(json.loads(predictions.read_text()).items())[2] == ("2", f"{BIRD[2][2]}{MARKER}shop")
    assert report(bird, "--predictions", predictions)["correct"] == 2


def test_a_seed_picks_a_sample_and_skip_picks_the_rest(bird, askwell, tmp_path):
    def pick_cases(*words):
        out = tmp_path / f"{len(list(tmp_path.iterdir()))}.jsonl"
        askwell("eval", bird, "--predictions", write_file(tmp_path / "p.json", "{}"), "--out", out, *words)
        return {json.loads(line)["id"] for line in out.read_text().splitlines()}

    first = pick_cases("--sample", 2, "--seed", 1)
    assert (len(first), pick_cases("--sample", 2, "--seed", 1)) == (2, first)
    assert pick_cases("--skip", 2, "--seed", 1) == {"70", "71", "72", "73"} - first
    assert pick_cases("--sample", 2, "--seed", 5) != first
    assert pick_cases("--difficulty", "Moderate") == {"71", "72"}
    assert "2 simple" in askwell("eval", bird, "--difficulty", "hard").stderr


@pytest.mark.parametrize(
    ("graph", "shown", "overlap"), [("schema", [], 0), ("synthetic", [0, 1, 2], 0), ("mined", [0, 1, 2, 3], 2)]
)
def test_each_kind_of_graph_shows_the_writer_only_its_own_sources(bird, report, writer, graph, shown, overlap):
    prompts = writer(real=written(COUNT))
    figures = report(bird, "--graph", graph, "--difficulty", "simple", "--no-evidence")
    parts = ["What was paid", "Germany", "-- from a template", BIRD[0][2], "real refers to"]
    assert [index for index, part in enumerate(parts) if part in prompts[0]] == shown
    assert (figures["overlap"], figures["leaky"]) == (overlap, graph == "mined")


def test_a_fair_build_that_opens_the_questions_is_aborted(bird, askwell, shop_settings, jsonl, monkeypatch):
    (bird / "dev_databases/shop/database_description/more.csv").symlink_to(bird / "dev.json")
    suite = jsonl("suite", {"question": "how many orders", "sql": COUNT})
    monkeypatch.setenv("ASKWELL_SOURCES", str(suite))
    for words in ([bird], [suite, "--graph", "synthetic"]):
        result = askwell("eval", *words)
        assert (result.exit_code, "would not be fair" in result.stderr) == (2, True)
    assert askwell("eval", suite, "--graph", "mined").exit_code == 0


def test_the_baseline_is_one_prompt_with_the_whole_schema(bird, report, writer):
    prompts = writer(real=say({"sql": BIRD[0][2]}))
    figures = report(bird, "--baseline", "--difficulty", "simple")
    assert (figures["correct"], figures["model_calls"]["total"]) == (1, 1)
    assert (prompts[0].count("CREATE "), "What was paid" in prompts[0], "Germany" in prompts[0]) == (7, True, False)


def test_the_plain_agent_has_only_table_definitions_and_a_guarded_sql_tool(bird, report, api, key):
    api.script(
        call("run_sql", sql="DELETE FROM orders"),
        call("run_sql", sql="SELECT count(*) + 1000 FROM orders"),
        say({"sql": BIRD[0][2], "sure": True}),
    )
    figures = report(bird, "--baseline-agent", "--difficulty", "simple")
    assert (figures["correct"], figures["model_calls"]["median"]) == (1, 3)
    first, refused, ran = api.requests
    assert [tool["name"] for tool in first["tools"]] == ["run_sql"]
    prompt = text_of(first)
    assert (prompt.count("CREATE "), "REFERENCES customers" in prompt, "Today is" in prompt) == (7, True, True)
    assert not any(learned in prompt for learned in ("What was paid", "Germany", "from a template"))
    assert [request["messages"][-1]["content"][0]["is_error"] for request in (refused, ran)] == [True, False]
    assert "[100" in text_of(ran)


def test_warnings_are_counted_for_right_and_wrong_answers(bird, report, askwell, writer, tmp_path):
    out = tmp_path / "out.jsonl"
    writer(
        real=say({"sql": BIRD[0][2], "sure": False}),
        lands=say({"sql": COUNT, "sure": False}),
        dearest=say({"sql": COUNT, "sure": True}),
    )
    figures = report(bird, "--baseline-agent", "--out", out)
    names = ("correct", "correct_with_warning", "wrong", "wrong_with_warning", "wrong_without_warning")
    assert [figures[name] for name in names] == [1, 1, 2, 1, 1]
    lines = {line["id"]: line for line in map(json.loads, out.read_text().splitlines())}
    assert [(lines[id]["sure"], lines[id]["warnings"]) for id in ("71", "72")] == [(False, ["doubt"]), (True, [])]
    assert (
        "Wrong with a warning           1 of 2"
        in askwell("eval", bird, "--baseline-agent", "--out", out, "--resume").stdout
    )
    assert askwell("eval", bird, "--baseline-agent", "--baseline").exit_code == 2


@pytest.mark.parametrize(
    ("words", "steps"),
    [
        ([], written(COUNT)),
        (["--baseline"], say({"sql": COUNT})),
        (["--baseline-agent"], say({"sql": COUNT, "sure": True})),
    ],
)
def test_every_arm_gets_birds_output_rules_and_a_teams_suite_has_none(
    bird, report, writer, shop_settings, jsonl, words, steps
):
    prompts = writer(real=steps)
    report(bird, "--difficulty", "simple", *words)
    report(jsonl("suite", {"question": BIRD[0][0], "sql": COUNT}), *words)
    assert [prompt.count("nothing beside it") for prompt in prompts] == [1, 0]


def test_pass_at_k_counts_a_right_candidate_that_lost(bird, report, api, key):
    api.script(route())
    crew = Crew(api, writes(COUNT), writes(BIRD[0][2]), writes("SELECT max(total) FROM orders"), compare=comparison(1))
    figures = report(bird, "--effort", "deep", "--difficulty", "simple")
    assert [figures[name] for name in ("correct", "k", "pass_at_k", "wrong_without_warning")] == [0, 3, 1, 0]
    assert [crew.seen[stage][0].count("nothing beside it") for stage in ("plain", "compare")] == [1, 1]


def test_spiders_layout_is_read_with_its_knowledge_and_alternatives(tmp_path, report, askwell, writer, monkeypatch):
    folder = benchmark_folders.create_spider_folder(tmp_path)
    assert "{db}" in askwell("eval", folder).stderr
    monkeypatch.setenv("ASKWELL_WAREHOUSE", f"duckdb:///{folder}/{{db}}.duckdb")
    prompts = writer(
        buys=written("SELECT name FROM customers WHERE id = 1"),
        totals=written("SELECT total FROM orders ORDER BY 1 DESC"),
    )
    figures = report(folder)
    assert [figures[name] for name in ("cases", "correct", "excluded", "table_recall")] == [2, 1, 1, 1]
    assert sorted(text.count("Buying is counted") for text in prompts) == [0, 1000]
    assert all("Paid in pence" in text for text in prompts)


def test_a_verified_query_is_hidden_while_it_is_asked(service, report, writer, jsonl):
    real = BIRD[0][2]
    verified = [("How many real orders?", real), ("How many real big orders?", f"{real} AND total > 20")]
    service.knowledge_base.import_files(
        [
            jsonl("verified", *({"question": text, "sql": sql, "verified_by": "ana"} for text, sql in verified)),
            jsonl("log", {"question": "Count real orders", "sql": real.lower() + " ;"}),
        ]
    )
    prompts = writer(big=written(COUNT), real=written(real))
    examples = search_examples(verified[0][0], service.open_view(), 4)
    assert "Count real orders" in [example.question for example in examples]
    figures = report("--verified", "--concurrency", 1)
    assert (figures["cases"], figures["correct"], figures["graph"]) == (2, 1, "team")
    small, big = sorted(prompts, key=lambda text: "big orders?\n</question>" in text)
    assert ("real big orders" in small, "Count real orders" in small, f"{real}\n" in small) == (True, False, False)
    assert (real.lower() in big.lower(), "AND total > 20" in big) == (True, False)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"question": "a"}', "line 1 needs both"),
        ('{"question": "a", "sql": "SELECT 1"}\n' * 2, "twice"),
        ("", "no cases"),
        ("{", "line 1 is not JSON"),
    ],
)
def test_a_teams_file_that_cannot_be_read_names_the_cause(askwell, tmp_path, content, cause):
    result = askwell("eval", write_file(tmp_path / "suite.jsonl", content))
    assert (result.exit_code, cause in result.stderr) == (2, True)
