"""Tell which dbt project an artifact belongs to. Only manifest.json names it."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from kg.importers.dbt.docs import Json

_PROJECT_NAME = re.compile(r'"project_name":\s*"(\w+)"')
_NODE_ID = re.compile(r'"((?:model|seed|snapshot|semantic_model)\.\w+\.[\w.]+)"\s*:')


def find_manifest_project(manifest: Json) -> str:
    return str(manifest["metadata"].get("project_name") or _find_commonest_package(manifest["nodes"]))


def find_catalog_project(catalog: Json, path: Path) -> str:
    """Return the project of the manifest.json beside it if that has its nodes, or else the one that most nodes name."""
    project, node_ids = _read_sibling_manifest(path)
    return project if project and _has_most(node_ids, catalog["nodes"]) else _find_commonest_package(catalog["nodes"])


def find_semantic_project(manifest: Json, path: Path) -> str:
    """Return the project of the manifest.json beside it if that has its semantic models, or else ""."""
    project, node_ids = _read_sibling_manifest(path)
    names = {node_id.split(".")[2] for node_id in node_ids if node_id.startswith("semantic_model.")}
    return project if _has_most(names, [model["name"] for model in manifest["semantic_models"]]) else ""


def _read_sibling_manifest(path: Path) -> tuple[str, set[str]]:
    """Return the project and the node ids of the manifest.json in the same folder, without parsing all of it."""
    text = ""
    with suppress(OSError):
        text = path.with_name("manifest.json").read_text("utf-8", errors="replace")
    node_ids = _NODE_ID.findall(text)
    named = _PROJECT_NAME.search(text)
    return named[1] if named else _find_commonest_package(node_ids), set(node_ids)


def _has_most(known: set[str], names: Iterable[str]) -> bool:
    wanted = set(names)
    return len(wanted & known) * 2 >= len(wanted)


def _find_commonest_package(node_ids: Iterable[str]) -> str:
    """Return the package that most ids, such as `model.shop.orders`, have in their middle."""
    packages = Counter(node_id.split(".")[1] for node_id in sorted(node_ids) if node_id.count(".") >= 2)
    return packages.most_common(1)[0][0] if packages else ""
