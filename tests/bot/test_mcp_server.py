"""Runs `askwell mcp` as a process, and calls it through the real MCP client."""

import asyncio
import json
import os
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

from bot.app import definitions

# Each tool's arguments, and text that its reply must contain.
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
    "ask": ({"question": "how many sales", "thread": "a"}, '"trust": "governed"'),
}
# A tool, its arguments, and text that the error must contain.
MISTAKES = [
    ("run_sql", {"sql": "DELETE FROM sales"}, "only reads"),
    ("query_metrics", {"request": {"metrics": ["revenue"], "dimensions": ["countries"]}}, "customer.country.countries"),
]


def test_every_tool_works_over_standard_input_and_output(own_store):
    service = own_store()
    settings = {
        "ASKWELL_WAREHOUSE": service.settings.warehouse.get_secret_value(),
        "ASKWELL_HOME": str(service.knowledge_base.folder),
    }
    server = StdioServerParameters(
        command=str(Path(sys.executable).with_name("askwell")), args=["mcp"], env=os.environ | settings
    )

    async def call_tools():
        async with Client(server) as client:
            tools = (await client.list_tools()).tools
            # This is saved after the server has started, and must apply at once.
            definitions.save_definition("whale", "spends a lot", "Bo", "", service.open_view())
            replies = {name: await client.call_tool(name, arguments) for name, (arguments, _) in USES.items()}
            errors = [await client.call_tool(name, arguments) for name, arguments, _ in MISTAKES]
            follow_up = await client.call_tool("ask", {"question": "in February 2024", "thread": "a"})
            return tools, replies, errors, follow_up

    tools, replies, errors, follow_up = asyncio.run(call_tools())
    assert {tool.name for tool in tools if tool.description and tool.annotations.read_only_hint} == USES.keys()
    for name, (_, expected) in USES.items():
        assert not replies[name].is_error
        assert expected in replies[name].content[0].text
    for error, (_, _, expected) in zip(errors, MISTAKES, strict=True):
        assert error.is_error
        assert expected in error.content[0].text
    assert json.loads(replies["ask"].content[0].text)["rows"] == [[5]]
    assert json.loads(follow_up.content[0].text)["rows"] == [[2]]
