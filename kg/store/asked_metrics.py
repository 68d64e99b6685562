"""Counts how often people have asked for each metric, from the answers in team.db."""

from kg.store.team_db import TeamStore

MAX_ANSWERS = 2000
"""Only this many of the latest answers count."""

_MOST_ASKED = f"""
    WITH latest AS (
        SELECT id, coalesce(nullif(asked_request, ''), request) AS metric_query FROM turns
        WHERE status = 'answered' AND (request <> '' OR asked_request <> '') AND instr(sections, '"overview_day":') = 0
        ORDER BY id DESC LIMIT {MAX_ANSWERS}
    )
    SELECT metric.value FROM latest, json_each(metric_query, '$.metrics') AS metric
    WHERE json_extract(metric_query, '$.records') IS NULL
    GROUP BY metric.value ORDER BY count(*) DESC, min(latest.id)
"""


def list_most_asked_metrics(store: TeamStore) -> list[str]:
    """Return the names of the metrics that were answered, the most asked first. Overviews and lists do not count."""
    return [name for (name,) in store.db.execute(_MOST_ASKED)]
