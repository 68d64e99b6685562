"""Read descriptions, key tests, lineage, SQL and deprecation from dbt's manifest.json and catalog.json."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from kg.importers.context import ImportContext, describe_other_databases
from kg.store.sources import RowsByTable, SourceRow, make_fact

Json = dict[str, Any]

_TABLE_RESOURCE_TYPES = ("model", "seed", "snapshot", "source")


def read_manifest(manifest: Json, context: ImportContext) -> tuple[RowsByTable, list[str]]:
    """Return the descriptions and facts in a manifest.json, and remarks on what was left out."""
    nodes = _collect_nodes(manifest)
    databases = {node_id: node.get("database") for node_id, node in nodes.items() if _is_table(node)}
    other_databases = _find_other_databases(databases, context)
    nodes = {node_id: node for node_id, node in nodes.items() if databases.get(node_id) not in other_databases}
    table_names = {node_id: _get_table_name(node) for node_id, node in nodes.items() if _is_table(node)}
    descriptions = []
    facts = []
    for node_id, table in table_names.items():
        node = nodes[node_id]
        for column, text in _collect_texts(node, node["columns"], "description").items():
            descriptions.append({"table": table, "column": column, "description": text.strip()})
        for parent in dict.fromkeys(_iter_parent_tables(node, nodes, table_names)):
            facts.append(make_fact(table, "built_from", parent))
        if node.get("language", "sql") == "sql" and (sql := node.get("compiled_code") or node.get("raw_code")):
            facts.append(make_fact(table, "model_sql", sql))
        facts.extend(_iter_metadata_facts(table, node))

    skipped_tests = []
    for node in nodes.values():
        if node["resource_type"] != "test":
            continue
        if key_fact := _convert_key_test(node, table_names):
            facts.append(key_fact)
        elif (node.get("test_metadata") or {}).get("name") != "not_null":  # The column profile covers not_null.
            skipped_tests.append(node["name"])
    remarks = [*_describe_omissions(manifest, skipped_tests), *describe_other_databases(other_databases)]
    return {"descriptions": descriptions, "facts": facts}, remarks


def read_catalog(catalog: Json, context: ImportContext) -> tuple[RowsByTable, list[str]]:
    """Return the comments in a catalog.json, and remarks on what was left out.

    A comment is used only where nothing else describes its table or column.
    """
    nodes = _collect_nodes(catalog)
    databases = {node_id: node["metadata"].get("database") for node_id, node in nodes.items()}
    other_databases = _find_other_databases(databases, context)
    facts = []
    for node_id, node in nodes.items():
        if databases[node_id] in other_databases:
            continue
        metadata = node["metadata"]
        for column, text in _collect_texts(metadata, node["columns"], "comment").items():
            facts.append(make_fact(f"{metadata['schema']}.{metadata['name']}", "comment", [column, text]))
    return {"facts": facts}, describe_other_databases(other_databases)


def _find_other_databases(databases: dict[str, str | None], context: ImportContext) -> set[str]:
    """Return the databases, given by node id, that are not the warehouse. In doubt, that is where dbt builds."""
    built_in = [database for node_id, database in databases.items() if not node_id.startswith("source.")]
    return context.find_other_databases(databases.values(), preferred=built_in)


def _collect_nodes(artifact: Json) -> Json:
    """Return the nodes by id, in an order that does not depend on how dbt happened to parse them."""
    return dict(sorted({**artifact["nodes"], **artifact.get("sources", {})}.items()))


def _is_table(node: Json) -> bool:
    return node["resource_type"] in _TABLE_RESOURCE_TYPES and node.get("config", {}).get("materialized") != "ephemeral"


def _get_table_name(node: Json) -> str:
    return f"{node['schema']}.{node.get('identifier') or node.get('alias') or node['name']}"


def _collect_texts(table: Json, columns: Json, field: str) -> dict[str, str]:
    """Return the non-empty values of `field` by column name. As in team.db, the table's own is under ""."""
    texts = {"": table.get(field)} | {column["name"]: column.get(field) for column in columns.values()}
    return {name: text for name, text in texts.items() if text}


def _iter_parent_tables(node: Json, nodes: Json, table_names: dict[str, str]) -> Iterator[str]:
    for parent_id in node.get("depends_on", {}).get("nodes", []):
        if parent_id in table_names:
            yield table_names[parent_id]
        elif parent_id in nodes:  # An ephemeral model is not a table, so its own parents take its place.
            yield from _iter_parent_tables(nodes[parent_id], nodes, table_names)


def _iter_metadata_facts(table: str, node: Json) -> Iterator[SourceRow]:
    meta = (node.get("config", {}).get("meta") or {}) | (node.get("meta") or {})
    if owner := meta.get("owner") or node.get("group"):
        yield make_fact(table, "owner", str(owner))
    if meta.get("certified") is True or "certified" in node.get("tags", []):
        yield make_fact(table, "certified", value=True)
    if deprecation_time := node.get("deprecation_date"):
        try:
            day = datetime.fromisoformat(deprecation_time).date()
        except ValueError as error:
            raise ValueError(
                f"the deprecation_date of {table} is “{deprecation_time}”. Write it as YYYY-MM-DD."
            ) from error
        yield make_fact(table, "deprecated", day.isoformat())


def _convert_key_test(test: Json, table_names: dict[str, str]) -> SourceRow | None:
    """Return the unique or foreign key that a dbt test asserts for a whole table, if it asserts one."""
    metadata = test.get("test_metadata") or {}
    arguments = metadata.get("kwargs", {})
    dependency_ids = test["depends_on"]["nodes"]
    # A test on a source has no attached node. The table under test is then its last dependency.
    tested_id = test.get("attached_node") or next(reversed(dependency_ids), None)
    if tested_id not in table_names or test.get("config", {}).get("where"):
        return None
    table = table_names[tested_id]
    column = str(arguments.get("column_name", "")).strip('"')
    test_name = metadata.get("name")
    if test_name == "unique":
        return make_fact(table, "unique", [column])
    if test_name == "unique_combination_of_columns":
        return make_fact(table, "unique", arguments["combination_of_columns"])
    target_id = next((node_id for node_id in dependency_ids if node_id != tested_id), tested_id)
    if test_name == "relationships" and target_id in table_names:
        target_column = str(arguments["field"]).strip('"')
        return make_fact(table, "refers_to", [column, table_names[target_id], target_column])
    return None


def _describe_omissions(manifest: Json, skipped_tests: list[str]) -> list[str]:
    remarks = []
    if skipped_tests:
        remarks.append(
            f"not carried over, as they do not declare a key of a whole table: the tests {', '.join(skipped_tests)}"
        )
    if metrics := [metric["name"] for metric in manifest.get("metrics", {}).values()]:
        remarks.append(f"read from semantic_manifest.json, not from this file: the metrics {', '.join(metrics)}")
    if exposures := [exposure["name"] for exposure in manifest.get("exposures", {}).values()]:
        remarks.append(f"not carried over: the exposures {', '.join(exposures)}")
    return remarks
