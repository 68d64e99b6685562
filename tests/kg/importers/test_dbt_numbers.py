"""Which dbt metrics are percentages, what their labels name, and the columns of measures as numbers."""

import json

import pytest

from agents.core.question import Question
from kg.semantic.spec import Metric
from tests.kg.importers.test_dbt_metrics import make_derived, make_filter, make_metric

SCRIPT = """
CREATE TABLE sales (id INTEGER PRIMARY KEY, kind TEXT, amount INTEGER, cost INTEGER, tax INTEGER, discount_pct INTEGER);
INSERT INTO sales VALUES (1, 'food', 10, 4, 1, 5), (2, 'drink', 60, 6, 2, 0), (3, 'food', 30, 10, 3, 20);
"""
MEASURES = {
    "net": "tax * 0.9",
    "pennies": "tax * 100",
    "score": "tax * 20",
    "revenue": "amount",
    "cost": "cost",
    "tax_paid": "tax",
    "sale_count": "1",
    "food": "CASE WHEN kind = 'food' THEN amount ELSE 0 END",
    "food_points": "CASE WHEN kind = 'food' THEN 100 ELSE 0 END",
    "weighted_discount": "discount_pct * amount",
}
FOOD = make_filter("{{ Dimension('sale__kind') }} = 'food'")


def make_ratio(name, numerator, denominator, label="", **options):
    params = {"numerator": {"name": numerator} | options, "denominator": {"name": denominator}}
    return {"name": name, "label": label, "type": "ratio", "type_params": params}


def make_formula(name, formula, label=""):
    inputs = [{"name": measure} for measure in ("revenue", "cost", "food", "net", "pennies")]
    return make_derived(name, formula, *inputs) | {"label": label}


@pytest.fixture
def load(serve, tmp_path):
    def import_metrics(*metrics):
        model = {
            "name": "sales",
            "node_relation": {"schema_name": "main", "alias": "sales"},
            "entities": [{"name": "sale", "type": "primary", "expr": "id"}],
            "dimensions": [
                {"name": "kind", "type": "categorical"},
                {"name": "tax_dim", "type": "categorical", "expr": "tax"},
            ],
            "measures": [{"name": name, "agg": "sum", "expr": sql} for name, sql in MEASURES.items()],
        }
        simple = [make_metric(name, measure=name) for name in MEASURES]
        path = tmp_path / "semantic_manifest.json"
        path.write_text(json.dumps({"semantic_models": [model], "metrics": [*simple, *metrics]}))
        service = serve(SCRIPT, "sqlite")
        service.knowledge_base.import_files([path])
        return service

    return import_metrics


def test_a_metric_gets_a_unit_only_if_its_scale_is_known(load):
    metrics_by_unit = {
        "share": [
            make_ratio("food_mix", "food", "revenue"),
            make_ratio("food_sales", "sale_count", "sale_count", filter=FOOD),
            make_ratio("cost_ratio", "cost", "revenue", "Cost %"),
            make_formula("guarded_mix", "food / NULLIF(revenue, 0)"),
            make_formula("margin_pct", "1 - cost / revenue"),
            make_formula("net_margin_pct", "1 - cost / net"),
            make_formula("kept_pct", "(pennies - pennies) / pennies"),
        ],
        "percent": [
            make_formula("margin", "(revenue - cost) * 100.0 / revenue", "Margin (%)"),
            make_formula("food_share", "100 * food / revenue"),
            make_formula("net_pct", "(net - cost) * 100 / net"),
            make_ratio("points_pct", "food_points", "sale_count"),
        ],
        "": [
            make_ratio("basket", "revenue", "sale_count"),
            make_ratio("markup", "revenue", "cost"),
            make_ratio("revenue_per_share", "revenue", "sale_count"),
            make_ratio("discount", "weighted_discount", "revenue", "Discount %"),
            make_ratio("basket_of_top", "revenue", "sale_count", "Top 10% basket"),
            make_formula("cents", "revenue * 100"),
            make_ratio("score_pct", "score", "sale_count"),
            make_formula("partner_share", "revenue / 2"),
            make_formula("permille_pct", "1000 * cost / revenue"),
        ],
    }
    expected = {metric["name"]: unit for unit, metrics in metrics_by_unit.items() for metric in metrics}
    model = load(*(metric for metrics in metrics_by_unit.values() for metric in metrics)).open_view().semantic_model
    assert {name: model.get(Metric, name).unit for name in expected} == expected


def test_a_percent_sign_in_a_label_is_part_of_the_name(load):
    service = load(
        make_metric("meals", measure="food", label="Food Revenue"),
        make_ratio("meal_mix", "food", "revenue", "Food Revenue %"),
        make_formula("kept", "revenue - cost", "Gross Margin"),
        make_formula("kept_part", "1 - cost / revenue", "Gross Margin %"),
        make_ratio("spent_part", "cost", "revenue", "Spend Rate (%)"),
    )
    figures = {
        "food revenue": 40,
        "food revenue %": 0.4,
        "food revenue percentage": 0.4,
        "gross margin": 80,
        "gross margin %": 0.8,
        "spend rate": 0.2,
    }
    assert {text: service.answer(Question(text)).result.rows[0][0] for text in figures} == pytest.approx(figures)


def test_rows_are_compared_and_sorted_by_the_columns_of_measures(load):
    service = load()
    first_cells = {
        "how many sales with amount over 20": [2],
        "revenue where tax is over 2": [30],
        "list the 2 biggest sales": [2, 3],
        "revenue per cost": [5],
    }
    answers = {text: service.answer(Question(text)) for text in first_cells}
    assert {text: [row[0] for row in answer.result.rows] for text, answer in answers.items()} == first_cells
