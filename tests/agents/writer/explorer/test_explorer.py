import threading

import pytest

from agents.core.question import Question, SavedQuery
from agents.llm.budget import ProgressListener
from agents.tools.condense import condense_result
from agents.writer.explorer.planning import Plan, PlanStep
from agents.writer.explorer.tips import load_tips, select_tips
from data.dialects import DIALECTS
from data.engines.sqlite import SqliteEngine
from data.errors import WarehouseUnreachable
from data.results import Result
from kg.store.sections import SavedSection
from tests.fakes.messages_api import call, fail, say, text_of
from tests.fakes.replies import doubt, written
from tests.fakes.scripted_explorer import Crew, comparison, move, synthesis, writes
from tests.fixtures import shop

ALL = "SELECT sum(total) AS worth FROM orders"
REAL = f"{ALL} WHERE NOT is_test"
SAME_AS_REAL = "SELECT sum(total) * 1.0 AS amount, count(*) AS n FROM orders WHERE is_test = 0"
LARGEST = "SELECT max(total) AS worth FROM orders"
INFLATED = "SELECT sum(total) AS worth FROM orders JOIN order_lines ON order_id = id"


@pytest.fixture
def dig(serve, key):
    def ask(text="what are the orders worth", effort="deep", script=shop.SCRIPT, listener=None, **settings):
        return serve(script, **settings).answer(Question(text, intent="write", effort=effort), listener=listener)

    return ask


def warnings_of(answer):
    return {issue.code: issue.message for issue in answer.issues if issue.severity == "warning"}


def test_every_stage_hands_on_to_the_next(dig, api):
    claims = [("1 order is a test.", 1), ("Totals reach 900.", 2), ("Totals reach 55.", 2), ("All is well.", 3)]
    crew = Crew(
        api,
        [
            move("confirm"),
            move("explore", probes=[LARGEST, "DELETE FROM orders"], doing="the largest totals."),
            move("refine", plan="Leave out the test order."),
            move("sql", "SELECT sum(totl) FROM orders"),
            move("sql", REAL),
            move("confirm", verified=[{"claim": claim, "probe": probe} for claim, probe in claims]),
        ],
    )
    answer = dig(deep_candidates=1)
    assert (answer.result.rows, answer.trust, answer.repairs, warnings_of(answer)) == ([[100]], "generated", 1, {})
    assert answer.checked == ["1 order is a test.", "Totals reach 900."]
    assert {"checking the rows of orders", "checking the largest totals"} <= set(answer.trace)

    assert not any("CREATE TABLE" in text for text in crew.seen["plan"] + crew.seen["merge_plans"])
    assert all(sketch in crew.seen["merge_plans"][0] for sketch in ("1. Work back.", "1. Narrow."))
    assert "target: A row is an order." in crew.seen["profile"][0]
    assert "- 1 order is a test. (probe 1)" in crew.seen["synthesize"][0]
    first, refused, probed, consolidated, mending, confirming = crew.seen["plain"]
    assert (first.count("CREATE TABLE"), "77 orders" in first, "placed_on" in first) == (1, False, False)
    assert all(part in first for part in ("- Leave NULLs out", "Set aside: salaries", "Find the top total."))
    assert "cannot be taken now" in refused
    assert "askwell only reads" in probed
    assert all(part in consolidated for part in ("[900]", "Leave out the test order."))
    assert not any(part in consolidated for part in ("DELETE", "cannot be taken", "Find the top total."))
    assert "no column `totl`" in mending
    assert "[100]" in confirming


def make_wide_tables(column_prefix):
    filler = ", ".join(f"{column_prefix}_{at} REAL" for at in range(150))
    return "".join(f"CREATE TABLE {name} (a, b, c, {filler});" for name in ("orders", "noise", "saved"))


def test_a_schema_of_some_thousand_tokens_is_not_pruned(dig, api):
    crew = Crew(api, writes("SELECT count(a) FROM orders"), roles=say({"tables": []}))
    dig(script=make_wide_tables("measurement_of_something"), deep_candidates=1)
    [shown] = crew.seen["roles"]
    assert (shown.count("measurement_of"), crew.seen.get("delete")) == (450, None)


def test_pruning_keeps_what_either_pathway_keeps(dig, api):
    script = make_wide_tables("measurement_of_something_that_takes_a_great_many_words_to_name")

    def parts(*named):
        return say({"parts": [{"table": table, "whole": not them, "columns": them} for table, them in named]})

    crew = Crew(
        api,
        writes("SELECT count(a) FROM orders"),
        delete=parts(("noise", []), ("saved", []), ("orders", ["a", "B"]), ("invented", [])),
        select=parts(("orders", ["a"]), ("saved", ["c"])),
        roles=say({"tables": []}),
    )
    dig(script=script, deep_candidates=1)
    [shown] = crew.seen["roles"]
    assert "noise" not in shown
    assert "orders ( -- Rows: 0.\n  a,\n  c,\n  measurement" in shown
    assert "saved ( -- Rows: 0.\n  c,\n  -- 152 columns" in shown


def test_the_synthesis_gains_its_bridges_and_a_loose_table_goes_back_once(dig, api):
    loose = synthesis(("customers", ["name"]), ("products", ["title"]), ("salaries", []))
    crew = Crew(api, writes(ALL), synthesize=loose)
    dig(deep_candidates=1)
    assert '<data kind="tables">\nsalaries\n' in crew.seen["synthesize"][1]
    shown = crew.seen["plain"][0]
    assert all(f"CREATE TABLE {name} (" in shown for name in ("customers", "orders", "order_lines", "products"))
    assert ("No join to salaries" in shown, "tickets (" in shown) == (True, False)


def test_a_join_that_the_model_found_connects_tables_without_keys(dig, api):
    crew = Crew(
        api, writes(ALL), synthesize=synthesis(("orders", []), ("salaries", []), joins=[("salaries", "orders")])
    )
    dig(deep_candidates=1)
    assert len(crew.seen["synthesize"]) == 1


def test_a_profiler_has_two_rounds_and_its_failure_is_not_the_questions(dig, api):
    def probes_on(request):
        return fail(400) if request.get("tool_choice") else call("probe", sql=ALL)

    crew = Crew(api, writes(ALL), profile=probes_on)
    assert dig(deep_candidates=1).result.rows == [[1000]]
    assert (len(crew.seen["profile"]), "(not tested)" in crew.seen["synthesize"][0]) == (3, True)


def test_candidates_differ_and_the_rest_stop_when_most_agree(dig, api):
    endless = [move("explore", probes=[ALL])] * 40
    crew = Crew(api, writes(REAL), writes(SAME_AS_REAL), endless)
    answer = dig()
    assert (answer.result.rows, warnings_of(answer), "compare" in crew.seen) == ([[100]], {}, False)
    assert answer.issues[0].message == "2 of 2 separately written queries gave this result."
    assert len(crew.seen["fresh"]) < 30
    assert ["1 order is a test" in crew.seen[stance][0] for stance in ("plain", "sceptical", "fresh")] == [
        True,
        True,
        False,
    ]
    assert all(part in crew.seen["fresh"][0] for part in ("1. Work back.", "CREATE TABLE tickets"))


def test_the_tally_counts_a_query_that_was_left_half_way(dig, api):
    ran = threading.Event()
    late = [lambda _: ran.wait(30) and move("sql", REAL), move("confirm")]
    Crew(api, [move("sql", ALL), lambda _: ran.set() or fail(400)], late, late)
    answer = dig()
    assert (answer.issues[0].message[:6], len(answer.candidates)) == ("2 of 3", 3)


@pytest.mark.parametrize(
    ("queries", "said"),
    [
        ((SAME_AS_REAL, REAL), "this result, though not all gave every column."),
        (("SELECT id FROM orders", "SELECT id FROM orders WHERE id < 4"), "these first 2 rows."),
    ],
)
def test_agreement_claims_no_more_than_was_compared(dig, api, queries, said):
    Crew(api, *map(writes, queries))
    assert dig(deep_candidates=2, row_cap=2).issues[0].message == f"2 of 2 separately written queries gave {said}"


def test_a_warehouse_that_fails_one_explorer_leaves_the_others_queries(dig, api, monkeypatch):
    def run(engine, sql, *limits, real=SqliteEngine.run):
        if sql == LARGEST:
            raise WarehouseUnreachable("Gone.")
        return real(engine, sql, *limits)

    monkeypatch.setattr(SqliteEngine, "run", run)
    Crew(api, [move("explore", probes=[LARGEST])], writes(REAL))
    answer = dig(deep_candidates=2)
    assert (answer.result.rows, list(warnings_of(answer))) == ([[100]], ["exploration_cut_short"])


def test_an_expensive_query_is_offered_and_not_rewritten(dig, api, monkeypatch):
    monkeypatch.setattr(SqliteEngine, "estimate", lambda _, sql, seconds: 250e9 if "worth" in sql else 1)
    Crew(api, [move("sql", REAL)])
    answer = dig(deep_candidates=1)
    assert (answer.status, answer.sql, answer.issues[0].code) == ("clarify", REAL, "expensive")


def test_one_refusal_among_outages_is_no_verdict(dig, api):
    down = [fail(529, retry_after=0)] * 9
    Crew(api, [move("sql", outcome="cannot_answer", message="No.")], down, down)
    answer = dig()
    assert (answer.status, answer.interrupted) == ("failed", True)


def test_a_majority_outranks_the_judge_and_other_readings_are_offered(dig, api):
    dissented = threading.Event()

    def dissents(_):
        dissented.set()
        return move("confirm")

    late = [lambda _: dissented.wait(30) and move("sql", REAL), move("confirm")]
    Crew(api, [move("sql", ALL), dissents], late, late, compare=comparison(2, ["With tests", "Without tests"]))
    answer = dig()
    assert (answer.result.rows, len(answer.candidates)) == ([[100]], 3)
    assert [reading.question for reading in answer.suggestions] == ["With tests?", "Without tests?"]
    assert warnings_of(answer)["readings_differ"].endswith("2 of 3 separately written queries gave this result.")


@pytest.mark.parametrize(
    ("judge", "rows"), [(comparison(2), [[100]]), (comparison(9), [[1000]]), (fail(400), [[1000]])]
)
def test_the_judge_breaks_a_tie_which_the_answer_admits(dig, api, judge, rows):
    Crew(api, writes(ALL), writes(REAL), writes(LARGEST), compare=judge)
    answer = dig()
    assert (answer.result.rows, list(warnings_of(answer))) == (rows, ["candidates_disagree"])


def test_the_reward_model_scores_each_candidate(dig, api):
    crew = Crew(
        api,
        writes(ALL),
        writes(LARGEST),
        writes(REAL),
        reward=lambda request: say({"faults": [], "score": 90 if REAL in text_of(request) else 20}),
    )
    assert (dig(deep_selector="reward").result.rows, len(crew.seen["reward"])) == ([[100]], 3)


def test_what_most_explorers_cannot_find_is_declined(dig, api):
    refuses = [move("sql", outcome="cannot_answer", message="No table holds the weather.")]
    Crew(api, refuses, refuses, writes(ALL))
    answer = dig()
    assert (answer.status, answer.summary, answer.result) == ("declined", "No table holds the weather.", None)


@pytest.mark.parametrize(
    "first",
    [
        written(INFLATED),
        written("SELECT max(total) AS total FROM orders", doubt=doubt("Totals may repeat.", data_can_settle=True)),
    ],
)
def test_a_first_try_that_ends_in_doubt_is_explored(dig, api, first):
    api.script(*first)
    crew = Crew(api, writes(ALL))
    answer = dig(effort="auto", deep_candidates=1)
    assert (answer.result.rows, warnings_of(answer)) == ([[1000]], {})
    assert '<data kind="first_try">' in crew.seen["plain"][0]


@pytest.mark.parametrize(("explored", "warnings"), [(ALL, {"doubt": "I kept test orders."}), (REAL, {})])
def test_digging_keeps_a_doubt_that_it_did_not_change(serve, key, api, explored, warnings):
    Crew(api, writes(explored))
    doubted = SavedQuery((SavedSection(ALL),), doubt="I kept test orders.")
    question = Question("what are the orders worth", intent="write", effort="deep", doubted=doubted)
    assert warnings_of(serve(shop.SCRIPT, deep_candidates=1).answer(question)) == warnings


def test_the_first_try_stands_with_its_warning_if_exploring_fails(dig, api):
    api.script(*written(INFLATED))
    Crew(api, plan=fail(400))
    answer = dig(effort="auto")
    assert (answer.result.rows, list(warnings_of(answer))) == ([[110]], ["inflated_total", "exploration_failed"])


def test_deep_passes_over_a_draft_but_not_what_the_team_vouches_for(own_store, key, api):
    service = own_store(deep_candidates=1)
    governed = service.answer(Question("revenue", effort="deep"))
    assert (governed.trust, governed.issues[-1].code, api.requests) == ("governed", "not_explored", [])
    assert service.answer(Question("how many bands", intent="write")).trust == "drafted"
    Crew(api, writes("SELECT count(*) FROM bands"), roles=say({"tables": []}))
    assert service.answer(Question("how many bands", intent="write", effort="deep")).trust == "generated"


@pytest.mark.parametrize(
    ("limit", "what"),
    [({"deep_calls": 10}, "model calls"), ({"deep_tokens": 1200}, "tokens"), ({"deep_queries": 4}, "queries")],
)
def test_at_a_limit_the_best_candidate_is_given_and_says_so(dig, api, limit, what):
    def probes_until_due(request):
        count = len(request["messages"])
        return move("sql", REAL) if "nearly spent" in text_of(request) else move("explore", probes=[f"SELECT {count}"])

    def confirms_when_asked(request):
        return move("confirm") if "The query ran" in text_of(request) else probes_until_due(request)

    Crew(api, [confirms_when_asked] * 20)
    answer = dig(deep_candidates=1, **limit)
    assert answer.result.rows == [[100]]
    assert warnings_of(answer) == {
        "exploration_cut_short": f"I reached the budget of {what}, so this is the best query so far."
    }
    assert answer.usage.model_calls <= limit.get("deep_calls", 80)


def test_parallel_calls_never_exceed_the_budget(dig, api):
    Crew(api, *[[move("confirm")] * 20] * 3)
    answer = dig(deep_calls=15)
    assert (answer.status, len(api.requests), "budget of model calls" in answer.summary) == ("failed", 15, True)


def test_time_that_is_up_ends_it_with_no_number(dig, api):
    answer = dig(deep_seconds=1e-9)
    assert (answer.status, answer.result, "budget of time" in answer.summary) == ("failed", None, True)


def test_stopping_gives_the_query_that_has_run(dig, api):
    listener = ProgressListener()
    Crew(api, [move("sql", REAL), lambda _: listener.stop.set() or move("explore", probes=[ALL])])
    answer = dig(deep_candidates=1, listener=listener)
    assert (answer.result.rows, warnings_of(answer)["exploration_cut_short"][:13]) == ([[100]], "I was stopped")


def test_a_long_result_is_shown_as_ten_rows_and_statistics(service):
    lines = condense_result(
        Result(["n", "t"], [[at, None if at % 2 else f"v{at:02}"] for at in range(31)]), service.open_view()
    ).splitlines()
    assert lines[10:] == [
        "[9, null]",
        "These are the first 10 rows; there are more.",
        "Over all 31 rows:",
        "n: numbers, 31 distinct, 0 NULL; from 0 to 30",
        't: text, 16 distinct, 15 NULL; from "v00" to "v30"',
    ]


@pytest.mark.parametrize(
    ("question", "steps", "dialect", "part", "applies"),
    [
        ("the top stores", 0, "sqlite", "Leave NULLs out", True),
        ("stores that stop", 0, "sqlite", "Leave NULLs out", False),
        ("the % of late ones", 0, "sqlite", "drops the fraction", True),
        ("the % of late ones", 0, "duckdb", "drops the fraction", False),
        ("counts over 5", 0, "duckdb", "HAVING", True),
        ("prices over 5", 0, "duckdb", "HAVING", False),
        ("stores", 5, "duckdb", "own named CTE", True),
        ("stores", 4, "duckdb", "own named CTE", False),
    ],
)
def test_tips_follow_whole_words_the_dialect_and_the_plan(question, steps, dialect, part, applies):
    plan = Plan(steps=[PlanStep(action="Go on.", routes=[], keywords=[])] * steps)
    assert any(part in tip for tip in select_tips(question, plan, DIALECTS[dialect])) == applies


def test_every_tip_can_be_reached():
    for tip in load_tips():
        question = " ".join(words[-1] for words in tip.when)
        plan = Plan(steps=[PlanStep(action="", routes=[], keywords=[])] * 5)
        dialects = [dialect for dialect in DIALECTS.values() if tip.resolve_text(dialect)]
        assert dialects
        for dialect in dialects:
            assert tip.resolve_text(dialect) in select_tips(question, plan, dialect)


def test_every_tip_of_a_dialect_has_its_entry_in_the_library():
    keys = {tip.dialect_tip for tip in load_tips()}
    for dialect in DIALECTS.values():
        assert dialect.tips.keys() <= keys
