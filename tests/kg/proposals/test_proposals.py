import json
from contextlib import closing

import pytest

from bot.app.service import Service
from bot.app.settings import Settings
from data.policy import Grant, Policy
from kg.proposals.proposal import compute_sample_value, rename_proposal
from kg.proposals.proposer import list_proposals, propose_from_sql
from kg.semantic.query import Unanswerable
from tests.fakes.messages_api import say
from tests.fixtures import shop

SCRIPT = """
CREATE TABLE clients (client_id INTEGER PRIMARY KEY, country TEXT, credit INTEGER, left_on DATE);
INSERT INTO clients VALUES (1, 'France', 100, NULL), (2, 'Spain', 200, '2024-02-01'), (3, 'Spain', 400, NULL);
CREATE TABLE bills (
    bill_id INTEGER PRIMARY KEY, client_id INTEGER REFERENCES clients (client_id), created_at DATE, due_on DATE,
    status TEXT, channel TEXT, amount INTEGER, tax_rate DOUBLE, zip_code INTEGER
);
INSERT INTO bills VALUES
    (1, 1, '2024-01-05', '2024-02-05', 'paid', 'web', 10, 0.25, 75001),
    (2, 1, '2024-01-19', '2999-01-01', 'void', 'web', 20, 0.25, 75001),
    (3, 2, '2024-02-02', '2024-03-02', 'open', 'phone', 40, 0.5, 28001),
    (4, NULL, '2024-03-09', '2999-01-01', 'paid', 'phone', 80, 0.5, 28002);
CREATE TABLE balances (day DATE, client_id INTEGER, balance INTEGER);
INSERT INTO balances VALUES ('2024-01-01', 1, 5), ('2024-01-02', 1, 5), ('2024-01-01', 2, 7), ('2024-01-02', 2, 9);
"""
JOINED = "bills b JOIN clients c ON c.client_id = b.client_id"
HISTORY = [
    ("ana", "SELECT channel, SUM(amount) AS billings FROM bills WHERE status <> 'void' GROUP BY 1"),
    ("bo", f"SELECT country, SUM(amount) AS billings FROM {JOINED} WHERE 'void' != status GROUP BY 1"),
    ("cy", "SELECT SUM(amount) AS billings FROM bills WHERE created_at >= '2024-02-01' AND client_id = 2"),
    ("di", "SELECT ROUND(SUM(amount)) AS billings FROM bills WHERE status <> 'void' AND channel = 'web'"),
    ("ana", "SELECT AVG(credit) AS typical_credit FROM clients"),
]


@pytest.fixture(scope="module", params=["sqlite", "duckdb"])
def bare(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bills")
    service = Service(Settings(warehouse=shop.create(folder, request.param, SCRIPT), home=folder))
    yield service
    service.close()


@pytest.fixture
def with_history(serve, jsonl):
    def make(history=HISTORY):
        service = serve(SCRIPT)
        service.knowledge_base.import_files([jsonl("history", *({"user": who, "sql": sql} for who, sql in history))])
        return service

    return make


@pytest.fixture
def terminal(askwell, jsonl, tmp_path, monkeypatch):
    monkeypatch.setenv("ASKWELL_WAREHOUSE", shop.create(tmp_path, "sqlite", SCRIPT))
    monkeypatch.setenv("ASKWELL_HOME", str(tmp_path / "home"))
    askwell("import", jsonl("history", *({"user": who, "sql": sql} for who, sql in HISTORY)))
    return askwell


@pytest.mark.parametrize(
    ("sql", "name", "value"),
    [
        ("SELECT SUM(amount) AS billed FROM bills WHERE created_at >= '2024-02-01' GROUP BY channel", "billed", 150),
        ("SELECT SUM(amount) FROM bills WHERE status = 'paid'", "paid_total_bill_amount", 90),
        (f"SELECT SUM(amount) AS billed FROM {JOINED} WHERE country = 'France'", "france_billed", 30),
        (f"SELECT SUM(amount) AS billed FROM {JOINED} GROUP BY country", "billed", 150),
        (f"SELECT SUM(amount) AS billed FROM {JOINED}", "billed", 70),
        (f"SELECT SUM(amount) AS billed FROM {JOINED} WHERE left_on IS NULL GROUP BY country", "billed", 30),
        ("SELECT SUM(amount * tax_rate) AS tax FROM bills", "tax", 67.5),
        ("SELECT SUM(amount) AS overdue FROM bills WHERE due_on < CURRENT_DATE", "overdue", 50),
        ("SELECT COUNT(*) AS leavers FROM clients WHERE left_on >= '2024-01-01'", "leavers", 1),
        ("SELECT COUNT(bill_id) AS bills FROM bills WHERE status = 'open'", "open_bill_count", 1),
        ("WITH p AS (SELECT * FROM bills WHERE status = 'paid') SELECT SUM(amount) AS cash FROM p", "cash", 90),
        ("SELECT SUM(amount) AS billed FROM clients LEFT JOIN bills USING (client_id) GROUP BY country", "billed", 150),
    ],
)
def test_an_answer_keeps_its_conditions_and_loses_its_period_and_groups(bare, sql, name, value):
    view = bare.open_view()
    proposal = propose_from_sql(sql, view)
    assert (proposal.name, compute_sample_value(proposal, view, bare.calendar())) == (name, value)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT SUM(client_id) FROM bills",
        "SELECT AVG(zip_code) FROM bills",
        "SELECT SUM(tax_rate) FROM bills",
        "SELECT SUM(balance) FROM balances",
        "SELECT COUNT(*) FROM balances WHERE day = '2024-01-01'",
        "SELECT SUM(balance) FROM balances WHERE day = (SELECT MAX(day) FROM balances)",
        f"SELECT SUM(credit) FROM {JOINED}",
        f"SELECT SUM(amount + credit) FROM {JOINED}",
        f"SELECT SUM(CASE WHEN status = 'paid' THEN credit END) FROM {JOINED}",
        f"SELECT COUNT(*) AS clients FROM {JOINED}",
        "SELECT SUM(amount) FROM bills JOIN balances USING (client_id)",
        "SELECT SUM(amount) FROM bills, clients",
        "SELECT COUNT(DISTINCT b.client_id) / COUNT(DISTINCT c.client_id) "
        "FROM clients c LEFT JOIN bills b ON b.client_id = c.client_id",
        "SELECT SUM(amount) FROM (SELECT * FROM bills LIMIT 2) AS b",
        "SELECT SUM(amount) FROM (SELECT DISTINCT channel, amount FROM bills) AS b",
        "SELECT SUM(amount) FROM bills WHERE client_id IN (SELECT client_id FROM clients)",
        "SELECT SUM(amount) FROM bills GROUP BY channel HAVING SUM(amount) > 50",
        "SELECT SUM(amount) FROM bills WHERE created_at > '2024-02-01' OR status = 'paid'",
        "SELECT SUM(CASE WHEN created_at > '2024-02-01' THEN amount END) FROM bills",
        "SELECT SUM(amount), COUNT(*) FROM bills",
        "SELECT SUM(amount) OVER () FROM bills",
        "SELECT MAX(created_at) FROM bills",
        "SELECT SUM(nothing_here) FROM bills",
        "SELECT SUM(amount) FROM bills UNION ALL SELECT 1",
        "SELECT * FROM bills",
        "DELETE FROM bills",
        "not SQL",
        "",
    ],
)
def test_anything_but_one_safe_aggregate_is_not_proposed(bare, sql):
    assert propose_from_sql(sql, bare.open_view()) is None


def test_without_real_history_only_profiles_are_evidence(bare):
    proposals = list_proposals(bare.open_view())
    assert [proposal.metric.sql for proposal in proposals] == ["SUM(amount)", "COUNT(*)"]
    assert all(proposal.evidence.startswith("the profile of bills") for proposal in proposals)


def test_a_shared_condition_is_a_filter_and_dates_and_one_off_values_are_not(with_history):
    [best] = list_proposals(with_history().open_view(), 1)
    assert (best.name, best.evidence) == ("billings", "4 queries by 4 people")
    assert best.definition == "SUM(amount) of bills where status <> 'void', dated by created_at"
    assert [(named.name, named.sql) for named in best.spec.filters] == [("valid_bills", "status <> 'void'")]
    assert best.cautions == ("Queries that lack status <> 'void': 1 of 4.",)


def test_a_name_is_not_kept_for_other_rows_than_it_was_given_to(with_history):
    history = [("ana", "SELECT SUM(amount) AS online_billings FROM bills WHERE channel = 'web'")]
    assert list_proposals(with_history(history).open_view(), 1)[0].name == "total_bill_amount"


def test_a_logged_query_whose_values_are_hidden_is_no_evidence(with_history):
    history = [("ana", "SELECT SUM(amount) AS billings FROM bills WHERE status <> ?")]
    assert "billings" not in [proposal.name for proposal in list_proposals(with_history(history).open_view())]


def test_a_policy_hides_proposals_and_dimensions(with_history):
    knowledge_base = with_history().knowledge_base
    assert "credit" in repr(list_proposals(knowledge_base.open_view(Policy())))
    proposals = list_proposals(knowledge_base.open_view(Policy.from_grants(Grant(hidden=("credit", "country")))))
    assert proposals[0].evidence == "3 queries by 3 people"
    assert "credit" not in repr(proposals)
    assert "country" not in repr(proposals)


def test_renaming_keeps_the_key_and_refuses_a_name_in_use(with_history):
    view = with_history().open_view()
    [best] = list_proposals(view, 1)
    renamed = rename_proposal(best, "Gross billings", view)
    assert (renamed.name, renamed.key, best.name) == ("gross_billings", best.key, "billings")
    for name in ("clients", "valid bills", "?"):
        with pytest.raises(Unanswerable):
            rename_proposal(best, name, view)


def test_the_output_is_stable_imports_and_governs_answers(terminal, tmp_path):
    text = terminal("propose").stdout
    assert "# From 4 queries by 4 people. Over all time: 130." in text
    terminal("build", "--full")
    assert terminal("propose").stdout == text
    (tmp_path / "m.yml").write_text(text, encoding="utf-8")
    assert terminal("import", tmp_path / "m.yml").exit_code == 0
    answer = json.loads(terminal("ask", "billings in Spain in February 2024", "--json").stdout)
    assert (answer["trust"], answer["rows"]) == ("governed", [[40]])
    assert terminal("propose").stdout.endswith("metrics: []\n")
    with closing(Service(Settings())) as service:
        assert propose_from_sql(HISTORY[0][1], service.open_view()) is None


@pytest.mark.parametrize("shares_values", [True, False])
def test_the_llm_names_them_in_one_call(terminal, key, api, monkeypatch, shares_values):
    monkeypatch.setenv("ASKWELL_SHARE_VALUES", str(shares_values))
    names = [(1, "Net billings"), (2, "clients"), (99, "nothing")]
    api.script(say({"metrics": [{"number": n, "name": name, "description": "Said\nso."} for n, name in names]}))
    text = terminal("propose").stdout
    assert "name: net_billings\n    description: Said so." in text
    assert "name: typical_credit\n    description: Said so." in text
    [request] = api.requests
    assert ("void" in str(request)) == shares_values


def test_the_queries_names_stay_if_the_llm_fails(terminal, key, api):
    api.script(say("no"), say("no"))
    result = terminal("propose")
    assert (result.exit_code, "name: billings" in result.stdout) == (0, True)
    assert "The names come from the queries" in result.stderr


def test_a_time_that_the_teams_entity_lacks_is_proposed_only_in_a_file(terminal, jsonl, tmp_path):
    sql = "SELECT COUNT(*) AS leavers FROM clients WHERE left_on >= '2024-01-01'"
    (tmp_path / "own.yml").write_text("entities: [{name: clients, table: clients}]", encoding="utf-8")
    terminal("import", tmp_path / "own.yml", jsonl("more", {"sql": sql}))
    text = terminal("propose").stdout
    assert "  - name: clients\n    attributes:\n      - {name: left_on, type: time}" in text
    assert "{name: country}" in text
    with closing(Service(Settings())) as service:
        view = service.open_view()
        assert propose_from_sql(sql, view) is None
        assert "leavers" not in [proposal.name for proposal in list_proposals(view)]


@pytest.mark.parametrize(
    ("aggregates", "figure", "remark"),
    [
        (["AVG(credit)"], 3, "and this does not"),
        (["AVG(credit)", "MAX(credit)"], 2, "is taken from other figures of shops: 4 queries by 2 people"),
    ],
)
def test_a_count_takes_only_a_condition_that_several_figures_share(serve, jsonl, aggregates, figure, remark):
    groupings = {"ana": "", "bo": "GROUP BY country"}
    history = [
        {"user": who, "sql": f"SELECT {call} FROM shops WHERE country <> 'France' {grouping}"}
        for call in aggregates
        for who, grouping in groupings.items()
    ]
    service = serve(
        "CREATE TABLE shops (shop_id INTEGER PRIMARY KEY, country TEXT, credit INTEGER);"
        "INSERT INTO shops VALUES (1, 'France', 100), (2, 'Spain', 200), (3, 'Spain', 400);"
    )
    service.knowledge_base.import_files([jsonl("history", *history)])
    view = service.open_view()
    first, *others = list_proposals(view)
    count = next(found for found in others if found.metric.sql == "COUNT(*)")
    assert compute_sample_value(count, view, service.calendar()) == figure
    assert any(remark in caution for caution in count.cautions)
    assert first.origins == ("The condition country <> 'France' is from 2 queries by 2 people.",)
