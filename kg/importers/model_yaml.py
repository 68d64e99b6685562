"""Semantic models as YAML: read with the line of every part, and written for a team to edit."""

import io
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedBase, CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarbool import ScalarBoolean

from kg.semantic.spec import Entity, Filter, Metric, ModelSpec, Relationship, SpecElement
from kg.text.tokens import slugify


class VerifiedQuery(SpecElement):
    question: str
    sql: str
    verified_by: str


_SECTIONS: dict[str, type[SpecElement]] = {
    "entities": Entity,
    "relationships": Relationship,
    "metrics": Metric,
    "filters": Filter,
    "verified_queries": VerifiedQuery,
}
_HEADER = """\
# A semantic model for askwell. A part with `drafted: true` is the build's guess from names and keys, and import
# leaves it out. Check it and delete that line, and its answers are labelled as governed.
"""


def read_model(text: str, file: str) -> tuple[ModelSpec, list[VerifiedQuery], list[str]]:
    """The parts that are well formed, and a fault with its place for each that is not."""
    try:
        documents = [it for it in YAML().load_all(text) if it is not None]
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        reason = getattr(error, "problem", None) or "it is not YAML"
        return ModelSpec(), [], [f"{file}:{mark.line + 1 if mark else 1}: {reason}."]
    parts: dict[str, list[Any]] = {section: [] for section in _SECTIONS}
    faults = [] if documents else [f"{file}:1: it is empty. A model has {', '.join(_SECTIONS)}."]
    for document in documents:
        if not isinstance(document, CommentedMap):
            faults.append(f"{file}:1: a model is a mapping with {', '.join(_SECTIONS)}.")
            continue
        for key, items in document.items():
            place, section = f"{file}:{_line(document, [key])}", slugify(str(key))
            if section not in _SECTIONS:
                faults.append(f"{place}: `{key}` is no section. The sections are {', '.join(_SECTIONS)}.")
            elif not isinstance(items or [], list):
                faults.append(f"{place}: `{key}` must be a list, each item starting with “- ”.")
            else:
                for at, item in enumerate(items or []):
                    if isinstance(item, dict) and item.pop("drafted", False):
                        continue
                    try:
                        parts[section].append(_SECTIONS[section].model_validate(_plain(item, file, section)))
                    except ValidationError as error:
                        faults += [
                            f"{file}:{_line(items, [at, *it['loc']])}: {'.'.join(map(str, it['loc'])) or section}: "
                            f"{it['msg'].removeprefix('Value error, ')}."
                            for it in error.errors()
                        ]
    queries = parts.pop("verified_queries")
    return ModelSpec(**parts), queries, faults


def write_model(spec: ModelSpec) -> str:
    document = {
        name: [
            _written(it.model_dump(by_alias=True, exclude_defaults=True) | ({"drafted": True} if it.inferred else {}))
            for it in parts
        ]
        for name, parts in spec
        if parts
    }
    writer, text = YAML(), io.StringIO()
    writer.indent(mapping=2, sequence=4, offset=2)
    writer.width = 120
    writer.dump(document, text)
    return _HEADER + text.getvalue()


def _plain(node: object, file: str, key: str) -> object:
    """Plain Python values, each part with its place."""
    if isinstance(node, CommentedMap):
        fields = {_plain(name, file, ""): _plain(value, file, slugify(str(name))) for name, value in node.items()}
        return fields | ({"place": f"{file}:{node.lc.line + 1}"} if key in (*_SECTIONS, "attributes") else {})
    if isinstance(node, list):
        return [_plain(item, file, key) for item in node]
    if isinstance(node, bool | ScalarBoolean):
        return bool(node)
    return next((kind(node) for kind in (int, float) if isinstance(node, kind)), None if node is None else str(node))


def _written(value: object) -> object:
    if isinstance(value, dict):
        return {key: _written(item) for key, item in value.items() if key != "place" or "name" not in value}
    if isinstance(value, list):
        items = CommentedSeq(map(_written, value))
        if not any(isinstance(item, dict) for item in value):
            items.fa.set_flow_style()
        return items
    return value if value is None or isinstance(value, int | float) else str(value)


def _line(node: Any, path: list[Any]) -> int:
    """The line of the deepest step of `path` that the file has."""
    line = node.lc.line
    for step in path:
        if not isinstance(node, CommentedBase) or step not in (node.lc.data or {}):
            break
        line, node = node.lc.data[step][0], node[step]  # type: ignore[index]
    return int(line) + 1
