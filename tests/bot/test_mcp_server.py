"""`askwell mcp` as a process, through the real client."""

import asyncio
import json
import os
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

from bot.app import definitions

USES = {
    "search_tables": ({"query": "bands"}, "bands: (generated) One row per id. Holds name. Rows: 2."),
    "get_table_schema": ({"table": "sales"}, 'grade TEXT, -- Values: ["A+", "A-"]'),
    "get_table_metadata": ({"table": "sales"}, "Rows: 6."),
    "validate_sql": ({"sql": "SELECT nope FROM sales"}, "no column `nope`"),
    "run_sql": ({"sql": "SELECT count(*) FROM sales"}, "[6]"),
    "search_examples": ({"query": "sales"}, "from a template: How many sales by grade?"),
    "knowledge": ({"query": "whales"}, "spends a lot"),
    "resolve_value": ({"text": "germny"}, 'countries.name holds ["Germany"]'),
    "search_metrics": ({"query": "turnover"}, "revenue (metric; also called turnover): Money taken."),
    "get_metric": ({"name": "net revenue"}, "- destination.countries"),
    "query_metrics": (
        {
            "request": {
                "metrics": ["revenue"],
                "conditions": [{"dimension": "bands", "values": ["acdc"]}],
                "period": "2024",
            }
        },
        'Period: 2024-01-01 to 2024-12-31\n["revenue"]\n[130.5]',
    ),
    "ask": ({"question": "how many sales"}, '"trust": "governed"'),
}
MISTAKES = [
    ("run_sql", {"sql": "DELETE FROM sales"}, "only reads"),
    ("query_metrics", {"request": {"metrics": ["revenue"], "dimensions": ["countries"]}}, "customer.country.countries"),
]


def test_every_tool_over_stdio(own_store):
    service = own_store()
    settings = {
        "ASKWELL_WAREHOUSE": service.settings.warehouse.get_secret_value(),
        "ASKWELL_HOME": str(service.knowledge_base.folder),
    }
    server = StdioServerParameters(
        command=str(Path(sys.executable).with_name("askwell")), args=["mcp"], env=os.environ | settings
    )

    async def use():
        async with Client(server) as client:
            tools = (await client.list_tools()).tools
            definitions.save_definition("whale", "spends a lot", "Bo", "", service.open_view())
            calls = [*((name, given) for name, (given, _) in USES.items()), *(it[:2] for it in MISTAKES)]
            return tools, [await client.call_tool(name, given) for name, given in calls]

    tools, results = asyncio.run(use())
    assert {tool.name for tool in tools if tool.description and tool.annotations.read_only_hint} == USES.keys()
    assert [bool(result.is_error) for result in results] == [False] * len(USES) + [True] * len(MISTAKES)
    for result, expected in zip(results, [it[-1] for it in [*USES.values(), *MISTAKES]], strict=True):
        assert expected in result.content[0].text
    assert json.loads(results[len(USES) - 1].content[0].text)["rows"] == [[5]]
