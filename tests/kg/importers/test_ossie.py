"""Apache Ossie files: the figures that their metrics give, and what is listed as left out."""

import json

import pytest

from agents.core.question import Question
from data.errors import SetupError
from kg.importers.ossie.convert import is_ossie

SCRIPT = """
CREATE TABLE stores (id INTEGER, store_name TEXT, state TEXT, staff INTEGER, created_at DATE);
INSERT INTO stores VALUES (1, 'North', 'Ohio', 2, '2020-01-01'), (2, 'South', 'Utah', 3, '2024-01-01'),
    (3, 'West', 'Utah', 5, '2021-01-01');
CREATE TABLE dates (id INTEGER, full_date DATE, d_year INTEGER);
INSERT INTO dates VALUES (1, '2023-05-01', 2023), (2, '2024-05-01', 2024);
CREATE TABLE sales (id INTEGER, store_id INTEGER, sold_id INTEGER, ship_id INTEGER, amount INTEGER, kind TEXT,
    booked DATE, ended DATE);
INSERT INTO sales VALUES (1, 1, 1, 2, 1000, 'food', '2023-05-01', '2024-05-01'),
    (2, 1, 2, 2, 2000, 'drink', '2024-05-01', '2024-05-01'), (3, 2, 2, 2, 6000, 'food', '2024-05-01', '2024-05-01');
"""
FILTER = [{"vendor_name": "DATABRICKS", "data": json.dumps({"filter": "kind = 'food'"})}]


def make_part(name, sql=None, dialect="ANSI_SQL", **options):
    return {"name": name, "expression": {"dialects": [{"dialect": dialect, "expression": sql or name}]}} | options


def make_join(name, target, column):
    return {"name": name, "from": "sales", "to": target, "from_columns": [column], "to_columns": ["id"]}


def make_dataset(name, *fields, **options):
    return {"name": name, "source": f"shop.main.{name}", "primary_key": ["id"], "fields": list(fields)} | options


TO_STORE = make_join("sales_to_store", "stores", "store_id")
SOLD = make_join("sold", "dates", "sold_id")
REVENUE = make_part("revenue", "SUM(sales.amount)", ai_context={"synonyms": ["takings"]})


def make_model(*metrics, sales_fields=(), **options):
    datasets = [
        make_dataset(
            "sales",
            make_part("amount", "amount / 100"),
            make_part("net", "amount - 500"),
            make_part("store_id", ai_context={"synonyms": ["store"]}),
            *sales_fields,
        ),
        make_dataset("stores", *map(make_part, ["store_name", "state", "staff", "created_at"])),
        make_dataset("dates", make_part("full_date"), make_part("d_year", dimension={"is_time": True})),
    ]
    return {"name": "shop", "datasets": datasets, "relationships": [TO_STORE, SOLD], "metrics": list(metrics)} | options


@pytest.fixture
def load(serve, tmp_path):
    def import_models(*models, engine="sqlite"):
        path = tmp_path / "shop.json"
        path.write_text(json.dumps({"version": "0.2.0.dev0", "semantic_model": list(models)}))
        service = serve(SCRIPT, engine)
        return service, "\n".join(service.knowledge_base.import_files([path]))

    return import_models


def ask(service, text):
    answer = service.answer(Question(text))
    return [tuple(row) for row in answer.result.rows] if answer.result else []


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_expressions_give_the_figures_that_they_define(load, engine):
    figures = {
        "alpha": ("SUM(sales.amount)", 90),
        "beta": ("SUM(sales.amount) / NULLIF(SUM(stores.staff), 0)", 9),
        "gamma": ("SUM(sales.net * 2)", 15000),
        "delta": ("SUM(sales.amount * stores.staff)", 240),
        "epsilon": ("(alpha - SUM(staff)) / COUNT(sales.*)", 80 / 3),
        "zeta": ("SUM(sales.amount) FILTER (WHERE stores.state = 'Utah') + MAX(stores.staff)", 65),
        "eta": ("SUM(IFF(kind = 'food', [Sales].[amount], 0))", 70),
        "theta": ("SUM(stores.staff) / COUNT(*)", 10 / 3),
        "iota": ("MEASURE(beta) * 2", 18),
        "kappa": ("SUM(sales.amount) FILTER (WHERE sales.amount > 10)", 80),
        "lambda": ("COUNT(*) FILTER (WHERE sales.kind = 'food')", 2),
        "mu": ("COUNT(DISTINCT stores.state) FILTER (WHERE sales.kind = 'drink')", 1),
        "nu": ("AVG(sales.amount) FILTER (WHERE stores.state = 'Ohio')", 15),
        "store_count": ("COUNT(*)", 3),
    }
    service, report = load(make_model(*(make_part(name, sql) for name, (sql, _) in figures.items())), engine=engine)
    assert "not carried over" not in report
    for name, (_, figure) in figures.items():
        assert ask(service, name.replace("_", " ")) == [(pytest.approx(figure),)], name


def test_metrics_are_grouped_and_dated_through_relationships(load):
    service, _ = load(make_model(REVENUE, make_part("productivity", "SUM(sales.amount) / SUM(stores.staff)")))
    assert ask(service, "takings in 2024") == [(80,)]
    assert [row[-2:] for row in ask(service, "revenue by store")] == [("South", 60), ("North", 30)]
    assert ask(service, "productivity by state") == [("Ohio", 15), ("Utah", 7.5)]
    assert ask(service, "productivity in 2024") == []


@pytest.mark.parametrize(
    ("fields", "joins", "rows"),
    [
        ([], [SOLD, make_join("shipped", "dates", "ship_id")], []),
        ([], [make_join("sold", "dates", "missing"), make_join("shipped", "dates", "ship_id")], []),
        ([make_part("shipped_at", "ended")], [], []),
        ([make_part("created_at", "booked"), make_part("ended")], [], []),
        ([make_part("sale_date", "booked", dimension={"is_time": False})], [], []),
        ([make_part("sale_date", "booked"), make_part("ended")], [], [(80,)]),
        ([make_part("created_at", "booked")], [], [(80,)]),
    ],
)
def test_a_time_is_chosen_only_if_there_is_no_doubt(load, fields, joins, rows):
    service, report = load(make_model(REVENUE, sales_fields=fields, relationships=joins))
    assert ask(service, "revenue in 2024") == rows
    assert ("cannot be asked for a period" in report) == (not rows)


def test_the_warehouses_dialect_comes_first_and_another_only_if_it_is_portable(load):
    choices = [("MDX", "[Measures].[x]"), ("ANSI_SQL", "MIN(sales.amount)"), ("SQLITE", "MAX(sales.amount)")]
    peak = {"name": "peak", "expression": {"dialects": [{"dialect": name, "expression": sql} for name, sql in choices]}}
    meals = make_part("meals", 'SUM(CASE WHEN `kind` = "food" THEN 1 END)', "DATABRICKS")
    service, _ = load(make_model(peak, meals))
    assert (ask(service, "peak"), ask(service, "meals")) == ([(60,)], [(2,)])


@pytest.mark.parametrize(
    ("metric", "reason"),
    [
        (make_part("takings", "SELECT SUM({fact/amount})", "MAQL"), "only for MAQL"),
        (make_part("takings", "SUM(DATEDIFF(ended, booked))", "DATABRICKS"), "no exact translation"),
        (make_part("takings", "SUM(SUM(sales.amount)) OVER ()"), "window function"),
        (make_part("takings", "AVG(SUM(sales.amount))"), "inside another"),
        (make_part("takings", "COUNT(*)"), "which dataset's rows"),
        (make_part("takings", "COUNT(id)"), "more than one reading"),
        (make_part("takings", "SUM(amount)"), "more than one reading"),
        (make_part("takings", "SUM(stores.staff * dates.d_year)"), "without repeating rows"),
        (make_part("takings", "SUM(CASE WHEN sales.kind = 'food' THEN stores.staff END)"), "repeats"),
        (make_part("takings", "SUM(sales.nothing)"), "no column `nothing`"),
        (make_part("takings", "takings + 1"), "in terms of itself"),
        (make_part("takings", "SUM(sales.amount"), "cannot be read"),
        (make_part("takings", "SUM(sales.amount)", custom_extensions=FILTER), "DATABRICKS setting `filter`"),
        (make_part("takings", "SUM(sales.amount)", window="7 days"), "unknown setting `window`"),
    ],
)
def test_a_metric_that_cannot_be_computed_is_named_and_gives_no_number(load, metric, reason):
    service, report = load(make_model(metric, make_part("doubled", "takings * 2")))
    assert any("not carried over: metric `takings`" in line and reason in line for line in report.splitlines())
    for name in ("takings", "doubled"):
        answer = service.answer(Question(name))
        assert f"`{name}` (shop.json) was left out" in answer.summary
        assert ask(service, name) == []


def test_a_vendors_filter_on_the_model_leaves_its_metrics_out(load):
    service, report = load(make_model(REVENUE, custom_extensions=FILTER))
    assert "metric `revenue`: `shop` has the DATABRICKS setting `filter`" in report
    assert ask(service, "revenue") == []


def test_a_dataset_that_is_a_query_is_not_read_as_a_table(load):
    dataset = make_dataset("sales", source="SELECT * FROM sales WHERE kind = 'food'")
    service, report = load(make_model(REVENUE, datasets=[dataset], relationships=[]))
    assert "not carried over: dataset `sales`" in report
    assert ask(service, "revenue") == []


def test_models_that_share_names_stay_apart(load):
    service, _ = load(make_model(REVENUE), make_model(make_part("revenue", "SUM(sales.net)"), name="audit"))
    assert [ask(service, text) for text in ("shop revenue", "audit revenue", "revenue")] == [[(90,)], [(7500,)], []]


def test_instructions_are_stored_for_the_whole_team(load):
    metric = REVENUE | {"ai_context": {"instructions": "Give it in euros.", "examples": ["Revenue today?"]}}
    service, report = load(make_model(metric, ai_context="Use the marts."))
    assert service.team_db.db.execute("SELECT text, channel FROM instructions").fetchall() == [
        ("Use the marts.", ""),
        ("About `revenue`: Give it in euros.", ""),
    ]
    assert "not carried over: the example questions of `revenue`" in report


def test_a_model_in_an_ontology_is_read_from_yaml(serve, tmp_path):
    path = tmp_path / "shop.yaml"
    path.write_text(
        "ontology:\n- concept: Shop\nontology_mappings:\n- semantic_model:\n    name: shop\n"
        "    datasets: [{name: SALE, source: sales}]\n    metrics: [{name: deals, expression: COUNT(*)}]\n"
    )
    service = serve(SCRIPT, "sqlite")
    assert "shop.yaml: not carried over: the ontology's concepts `Shop`" in service.knowledge_base.import_files([path])
    assert ask(service, "deals") == [(3,)]


@pytest.mark.parametrize(
    ("metrics", "message"),
    [([{"name": "revenue"}], "metrics.revenue.expression: Field required"), ([REVENUE, REVENUE], "used 2 times")],
)
def test_an_invalid_file_is_refused_with_the_place(load, metrics, message):
    with pytest.raises(SetupError, match=message):
        load(make_model(*metrics))


def test_other_files_are_not_taken_for_ossie():
    assert not is_ossie('{"semantic_models": [], "metrics": [{"semantic_model": "sales"}]}', ".json")
    assert not is_ossie("metrics:\n- description: 'semantic_model: none'", ".yml")


@pytest.mark.parametrize("call", ["SUM(stores.staff)", "COUNT(stores.*)"])
def test_a_filter_that_would_repeat_rows_is_left_out(load, call):
    service, report = load(make_model(make_part("alpha", f"{call} FILTER (WHERE sales.amount > 0)")))
    assert "would repeat" in report
    assert ask(service, "alpha") == []


@pytest.mark.parametrize(
    ("fields", "joins", "figure"),
    [
        ([make_part("ended")], [], 90),
        ([], [TO_STORE], 60),
        ([], [SOLD, make_join("shipped", "dates", "ship_id")], 80),
    ],
)
def test_the_advice_on_times_works(load, tmp_path, fields, joins, figure):
    service, report = load(make_model(REVENUE, sales_fields=fields, relationships=joins))
    assert ask(service, "revenue in 2024") == []
    (tmp_path / "time.yml").write_text(report.split("as in `")[1].split("`")[0])
    service.knowledge_base.import_files([tmp_path / "time.yml"])
    service.build()
    assert ask(service, "revenue in 2024") == [(figure,)]
