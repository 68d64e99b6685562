"""Files that people hand to askwell, told apart by their columns or keys."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from data.dialects import Dialect
from data.errors import SetupError
from kg.importers import dbt_docs
from kg.importers.dbt_metrics import read_semantic_manifest
from kg.importers.exports import read_export
from kg.importers.file_reader import read_text
from kg.importers.model_yaml import VerifiedQuery, read_model
from kg.importers.tabular import read_list
from kg.store.export_rows import Row
from kg.store.sources import Source


@dataclass(frozen=True)
class Read:
    source: Source
    remarks: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """Of a model in YAML, each with its place. They are reported together with those that the warehouse shows."""
    queries: list[VerifiedQuery] = field(default_factory=list)
    is_by_hand: bool = False
    """A team mends its own YAML. Of dbt's model, what cannot be used is listed, and the rest is kept."""
    taught: list[Row] | None = None
    """Of an export."""


def read_source(path: Path, dialect: Dialect) -> Read:
    """Raises `SetupError`, with the line at fault, for a file that cannot be read at all."""
    try:
        text = read_text(path)
        if export := read_export(text):
            model = _model(path, export.edited_model) if export.edited_model else Read(Source(path.resolve(), {}))
            return replace(model, taught=export.rows)
        if path.suffix.lower() in (".yml", ".yaml"):
            return _model(path, text)
        if path.suffix.lower() == ".json":
            return _dbt(path, json.loads(text), dialect)
        rows, remarks = read_list(text, path.suffix.lower())
        return Read(Source(path.resolve(), rows), remarks)
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}. Check the path.") from error
    except json.JSONDecodeError as error:
        raise SetupError(f"{path}: line {error.lineno} is not JSON ({error.msg}). Name JSON Lines .jsonl.") from error
    except ValueError as error:
        raise SetupError(f"{path}: {error}") from error


def _model(path: Path, text: str) -> Read:
    spec, queries, faults = read_model(text, path.name)
    verified = [{"user": "", "time": "", **query.model_dump(exclude={"place"})} for query in queries]
    return Read(Source(path.resolve(), {"queries": verified}, spec), [], faults, queries, is_by_hand=True)


def _dbt(path: Path, artifact: Any, dialect: Dialect) -> Read:
    try:
        version = artifact.get("metadata", {}).get("dbt_schema_version", "")
        if "/manifest/" in version:
            rows, remarks = dbt_docs.read_manifest(artifact)
            return Read(Source(path.resolve(), rows), remarks)
        if "/catalog/" in version:
            return Read(Source(path.resolve(), dbt_docs.read_catalog(artifact)))
        spec, remarks = read_semantic_manifest(artifact, path.name, dialect)
        return Read(Source(path.resolve(), {}, spec), remarks)
    except (KeyError, TypeError, AttributeError, StopIteration) as error:
        raise ValueError(
            "this is not a manifest.json, catalog.json or semantic_manifest.json as dbt writes them "
            f"({type(error).__name__}: {error}). Write them again with `dbt docs generate`."
        ) from error
