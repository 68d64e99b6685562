"""Work out what kind of file was given to import, and parse it with the right reader."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from data.errors import SetupError
from kg.importers.context import ImportContext
from kg.importers.dbt import docs as dbt_docs
from kg.importers.dbt import projects as dbt_projects
from kg.importers.dbt.metrics import read_semantic_manifest
from kg.importers.exports.contents import Export
from kg.importers.exports.file_format import read_export
from kg.importers.files.reader import BYTES_PER_MB, UnknownKind, decode_file, parse_json
from kg.importers.files.yaml_reader import MAX_YAML_BYTES
from kg.importers.model_yaml import VerifiedQuery, looks_like_model, read_model
from kg.importers.ossie.convert import is_ossie, read_ossie
from kg.importers.tabular import read_tabular
from kg.store.sources import DBT_CATALOG, DBT_MANIFEST, DBT_SEMANTIC_MANIFEST, MODEL, Source

_DBT_FILE_NAMES = ("manifest.json", "catalog.json", "semantic_manifest.json")


@dataclass(frozen=True)
class ParsedFile:
    """A file that has been parsed, but not yet checked against the warehouse or stored."""

    source: Source
    remarks: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """Errors in a YAML model, each with its location. They are reported together with those found in the warehouse."""
    verified_queries: list[VerifiedQuery] = field(default_factory=list)
    is_hand_written: bool = False
    """Whether it is a team's own YAML, where any problem stops the import. Unusable parts of dbt's are only listed."""
    export: Export | None = None
    """For an export, its contents. `source` then holds its first part."""


def read_source(path: Path, context: ImportContext, is_optional: bool = False) -> ParsedFile:
    """Parse a file of any supported kind. Raises `SetupError` if it cannot be read at all.

    With `is_optional`, YAML and JSON that are meant for another tool are not parsed, and the cause is `UnknownKind`.
    """
    try:
        if path.stat().st_size > context.max_file_bytes:
            raise ValueError(
                f"the file is over {context.max_file_bytes / BYTES_PER_MB:g} MB. "
                "Split it, or raise ASKWELL_IMPORT_LIMIT_MB."
            )
        text, encoding = decode_file(path)
        file = _parse_file(path, text, context, is_optional)
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}. Check the path.") from error
    except RecursionError as error:
        raise SetupError(f"{path}: its parts refer to each other in a circle, or too many levels deep.") from error
    except ValueError as error:
        raise SetupError(f"{path}: {error}") from error
    if encoding != "UTF-8":
        file.remarks.append(f"read as {encoding}. If letters look wrong, save it as UTF-8 and import it again")
    kind = file.source.kind or ("imported model" if file.source.model else next(iter(file.source.rows)))
    return replace(file, source=replace(file.source, kind=kind))


def _parse_file(path: Path, text: str, context: ImportContext, is_optional: bool) -> ParsedFile:
    if export := read_export(text):
        if export.is_old and not export.model_yaml:
            return ParsedFile(Source(path.resolve(), rows={}, kind=MODEL), export=export)
        return replace(_parse_model_yaml(path, export.model_yaml), export=export)
    suffix = path.suffix.lower()
    is_yaml = suffix in (".yml", ".yaml")
    is_for_ossie = is_ossie(text, suffix)
    if is_yaml and is_optional and not is_for_ossie and not looks_like_model(text):
        raise UnknownKind
    if is_yaml and len(text.encode()) > MAX_YAML_BYTES:
        raise ValueError(f"the model is over {MAX_YAML_BYTES / BYTES_PER_MB:g} MB. Split it into several files.")
    if is_for_ossie:
        spec, rows, remarks = read_ossie(text, suffix, path.name, context, context.load_catalog())
        return ParsedFile(Source(path.resolve(), rows, spec), remarks)
    if is_yaml:
        return _parse_model_yaml(path, text)
    if suffix == ".json":
        if is_optional and not _looks_like_dbt_artifact(path, text):
            raise UnknownKind
        return _parse_dbt_artifact(path, text, context)
    rows, remarks = read_tabular(text, suffix, context)
    return ParsedFile(Source(path.resolve(), rows), remarks)


def _parse_model_yaml(path: Path, text: str) -> ParsedFile:
    spec, verified_queries, errors, instructions = read_model(text, path.name)
    rows = {
        "queries": [{"user": "", "time": "", **query.dump_definition()} for query in verified_queries],
        "instructions": [{"text": item.text, "channel": item.channel} for item in instructions],
    }
    source = Source(path.resolve(), rows, spec, kind=MODEL)
    return ParsedFile(source, errors=errors, verified_queries=verified_queries, is_hand_written=True)


def _looks_like_dbt_artifact(path: Path, text: str) -> bool:
    """Return whether JSON, even if it is cut off, is one of the three artifacts that askwell reads."""
    if schema := re.search(r'"dbt_schema_version"\s*:\s*"([^"]*)"', text):
        return "/manifest/" in schema[1] or "/catalog/" in schema[1]
    return '"semantic_models"' in text or (path.name in _DBT_FILE_NAMES and not text.strip())


def _parse_dbt_artifact(path: Path, text: str, context: ImportContext) -> ParsedFile:
    try:
        artifact = parse_json(text)
    except ValueError as error:
        raise ValueError(
            f"this cannot be read as JSON ({error}). If the file is JSON Lines, end its name in .jsonl."
        ) from error
    try:
        schema_url = artifact.get("metadata", {}).get("dbt_schema_version", "")
        if "/manifest/" in schema_url:
            rows, remarks = dbt_docs.read_manifest(artifact, context)
            project = dbt_projects.find_manifest_project(artifact)
            return ParsedFile(Source(path.resolve(), rows, kind=DBT_MANIFEST, project=project), remarks)
        if "/catalog/" in schema_url:
            rows, remarks = dbt_docs.read_catalog(artifact, context)
            project = dbt_projects.find_catalog_project(artifact, path)
            return ParsedFile(Source(path.resolve(), rows, kind=DBT_CATALOG, project=project), remarks)
        spec, remarks = read_semantic_manifest(artifact, path.name, context)
        project = dbt_projects.find_semantic_project(artifact, path)
        return ParsedFile(Source(path.resolve(), {}, spec, kind=DBT_SEMANTIC_MANIFEST, project=project), remarks)
    except (KeyError, TypeError, AttributeError, StopIteration) as error:
        raise ValueError(
            "this is not a manifest.json, catalog.json or semantic_manifest.json as dbt writes them "
            f"({type(error).__name__}: {error}). Generate them again with `dbt docs generate`."
        ) from error
