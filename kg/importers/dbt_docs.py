"""dbt's manifest.json and catalog.json: descriptions, key tests, lineage and deprecation."""

from collections.abc import Iterator
from typing import Any

from kg.store.sources import fact

Json = dict[str, Any]
Rows = dict[str, list[dict[str, str]]]

_TABLES = ("model", "seed", "snapshot", "source")


def read_manifest(manifest: Json) -> tuple[Rows, list[str]]:
    nodes = {**manifest["nodes"], **manifest.get("sources", {})}
    tables = {
        key: f"{node['schema']}.{node.get('identifier') or node.get('alias') or node['name']}"
        for key, node in nodes.items()
        if node["resource_type"] in _TABLES and node.get("config", {}).get("materialized") != "ephemeral"
    }
    descriptions, facts, left_out = [], [], []
    for key, table in tables.items():
        node = nodes[key]
        texts = {"": node.get("description"), **{it["name"]: it.get("description") for it in node["columns"].values()}}
        descriptions += [
            {"table": table, "column": name, "description": it.strip()} for name, it in texts.items() if it
        ]
        facts += [fact(table, "built_from", parent) for parent in dict.fromkeys(_parents(node, nodes, tables))]
        meta = (node.get("config", {}).get("meta") or {}) | (node.get("meta") or {})
        if owner := meta.get("owner") or node.get("group"):
            facts.append(fact(table, "owner", str(owner)))
        if meta.get("certified") is True or "certified" in node.get("tags", []):
            facts.append(fact(table, "certified", True))
        if node.get("deprecation_date"):
            facts.append(fact(table, "deprecated", node["deprecation_date"][:10]))
    for node in nodes.values():
        if node["resource_type"] == "test":
            if key_fact := _key_test(node, tables):
                facts.append(key_fact)
            elif (node.get("test_metadata") or {}).get("name") != "not_null":  # The profile shows that.
                left_out.append(node["name"])
    remarks = (
        [f"not carried over, as they state no key of a whole table: the tests {', '.join(left_out)}"]
        if left_out
        else []
    )
    if metrics := [metric["name"] for metric in manifest.get("metrics", {}).values()]:
        remarks.append(f"read from semantic_manifest.json, not from here: the metrics {', '.join(metrics)}")
    if exposures := [exposure["name"] for exposure in manifest.get("exposures", {}).values()]:
        remarks.append(f"not carried over: the exposures {', '.join(exposures)}")
    return {"descriptions": descriptions, "facts": facts}, remarks


def read_catalog(catalog: Json) -> Rows:
    """Comments, which count only where nothing else describes the table or column."""
    facts = []
    for node in {**catalog["nodes"], **catalog.get("sources", {})}.values():
        about = node["metadata"]
        texts = {"": about.get("comment"), **{it["name"]: it.get("comment") for it in node["columns"].values()}}
        facts += [fact(f"{about['schema']}.{about['name']}", "comment", [name, it]) for name, it in texts.items() if it]
    return {"facts": facts}


def _parents(node: Json, nodes: Json, tables: dict[str, str]) -> Iterator[str]:
    for key in node.get("depends_on", {}).get("nodes", []):
        if key in tables:
            yield tables[key]
        elif key in nodes:  # An ephemeral model stands for its own parents.
            yield from _parents(nodes[key], nodes, tables)


def _key_test(test: Json, tables: dict[str, str]) -> dict[str, str] | None:
    about, read = test.get("test_metadata") or {}, test["depends_on"]["nodes"]
    arguments = about.get("kwargs", {})
    # A test on a source is attached to nothing. The table under test is the last that it depends on.
    own = test.get("attached_node") or next(reversed(read), None)
    column = str(arguments.get("column_name", "")).strip('"')
    if own not in tables or test.get("config", {}).get("where"):
        return None
    if about.get("name") == "unique":
        return fact(tables[own], "unique", [column])
    if about.get("name") == "unique_combination_of_columns":
        return fact(tables[own], "unique", arguments["combination_of_columns"])
    target = next((key for key in read if key != own), own)
    if about.get("name") == "relationships" and target in tables:
        return fact(tables[own], "refers_to", [column, tables[target], str(arguments["field"]).strip('"')])
    return None
