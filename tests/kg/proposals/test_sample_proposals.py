"""Proposals for the sample warehouse, with its model removed and only its history kept."""

from contextlib import closing
from datetime import date

import pytest

from bot.app.service import Service
from bot.app.settings import Settings
from data import sample
from kg.proposals.proposal import compute_sample_value
from kg.proposals.proposer import list_proposals

REAL = "NOT is_test AND status <> 9"
ITEMS = f"order_items JOIN orders USING (order_id) WHERE {REAL}"
# Each single aggregate of stored columns that a query of the history returns, with its filters.
# The list is model-labelled.
SIMPLE_METRICS = [
    "COUNT(*) FROM product_reviews",
    "COUNT(*) FROM product_reviews WHERE rating <= 2",
    "AVG(rating) FROM product_reviews",
    "COUNT(*) FROM shipments",
    "COUNT(*) FROM shipments WHERE delivered_at IS NULL",
    "SUM(cost_cents) / 100 FROM shipments",
    "AVG(DATE_DIFF('day', shipped_at, delivered_at)) FROM shipments",
    "AVG(DATE_DIFF('hour', ordered_at, shipped_at)) FROM shipments JOIN orders USING (order_id)",
    "SUM(amount_cents) / 100 FROM expenses",
    f"SUM(line_total_cents) / 100 FROM {ITEMS}",
    f"SUM(quantity) FROM {ITEMS}",
    f"SUM(subtotal_cents) / 100 FROM orders WHERE {REAL}",
    f"SUM(shipping_fee_cents) / 100 FROM orders WHERE {REAL}",
    f"COUNT(*) FROM orders JOIN campaigns USING (campaign_id) WHERE {REAL} AND ended_on IS NULL",
    "AVG(CASE WHEN status = 'failed' THEN 1 ELSE 0 END) FROM payments",
    "SUM(amount_cents) / 100 FROM payments WHERE status = 'succeeded'",
    "SUM(sessions) FROM web_traffic",
    "AVG(list_price_cents) / 100 FROM products",
    "100.0 * AVG(CASE WHEN score >= 4 THEN 1 ELSE 0 END) FROM ticket_surveys",
    "AVG(score) FROM ticket_surveys",
    "AVG(lifetime_revenue_cents) / 100 FROM customer_features",
    "COUNT(*) FROM support_tickets",
    "COUNT(*) FROM support_tickets WHERE resolved_at IS NOT NULL",
    "MEDIAN(DATE_DIFF('hour', opened_at, resolved_at)) FROM support_tickets",
    "COUNT(*) FROM refunds",
    "SUM(amount_cents) / 100 FROM refunds",
    "COUNT(*) FROM customers",
    "SUM(spend_cents) / 100 FROM ad_spend",
]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    return f"duckdb:///{sample.ensure_generated(tmp_path_factory.mktemp('sample'), date(2023, 6, 30))}"


def open_sample(url, home, *names):
    service = Service(Settings(warehouse=url, home=home))
    service.knowledge_base.import_files([path for path in sample.list_source_files() if path.name in names])
    return closing(service)


def test_the_simple_metrics_of_the_history_are_found_with_their_filters(url, tmp_path):
    with open_sample(url, tmp_path, "history.jsonl") as service:
        view = service.open_view()
        proposals = list_proposals(view)
        values = [
            (proposal.metric.entity, float(compute_sample_value(proposal, view, service.calendar())))
            for proposal in proposals
            if "profile" not in proposal.evidence
        ]
        missed = [
            metric
            for metric in SIMPLE_METRICS
            if (metric.split(" FROM ")[1].split()[0], pytest.approx(float(view.run(f"SELECT {metric}").rows[0][0])))
            not in values
        ]
    assert missed == []
    assert not [found for found in proposals if found.metric.entity == "inventory_snapshots"]
    assert not [found for found in proposals if "SUM(" in found.metric.sql and "_id" in found.metric.sql]


def test_what_the_samples_model_has_is_left_out(url, tmp_path):
    with open_sample(url, tmp_path, "history.jsonl", "metrics.yml") as service:
        names = {proposal.name for proposal in list_proposals(service.open_view())}
    assert names >= {"postage", "collected"}
    assert not [name for name in names if "revenue" in name or name in ("units", "spend", "refunded", "order_count")]
