"""Work out what kind of file was given to import, and parse it with the right reader."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from data.errors import SetupError
from kg.importers import dbt_docs
from kg.importers.context import ImportContext
from kg.importers.dbt_metrics import read_semantic_manifest
from kg.importers.exports import read_export
from kg.importers.file_reader import BYTES_PER_MB, decode_file, parse_json
from kg.importers.model_yaml import VerifiedQuery, read_model
from kg.importers.tabular import read_tabular
from kg.importers.yaml_reader import MAX_YAML_BYTES
from kg.semantic.spec import SpecElement
from kg.store.export_rows import ExportRow
from kg.store.sources import Source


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
    export_rows: list[ExportRow] | None = None
    """The rows to restore, or None if the file is not an export."""

    @property
    def name(self) -> str:
        return self.source.path.name

    @cached_property
    def element_locations(self) -> set[str]:
        """Where each element of its semantic model was written."""
        spec = self.source.model
        if spec is None:
            return set()
        attributes = [attribute for entity in spec.entities for attribute in entity.attributes]
        elements: list[SpecElement] = [*spec.iter_named_elements(), *spec.relationships, *attributes]
        return {element.source_location for element in elements}


def read_source(path: Path, context: ImportContext) -> ParsedFile:
    """Parse a file of any supported kind. Raises `SetupError` if it cannot be read at all."""
    try:
        if path.stat().st_size > context.max_file_bytes:
            raise ValueError(
                f"the file is over {context.max_file_bytes / BYTES_PER_MB:g} MB. "
                "Split it, or raise ASKWELL_IMPORT_LIMIT_MB."
            )
        text, encoding = decode_file(path)
        file = _parse_file(path, text, context)
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}. Check the path.") from error
    except RecursionError as error:
        raise SetupError(f"{path}: its parts refer to each other in a circle, or too many levels deep.") from error
    except ValueError as error:
        raise SetupError(f"{path}: {error}") from error
    if encoding != "UTF-8":
        file.remarks.append(f"read as {encoding}. If letters look wrong, save it as UTF-8 and import it again")
    return file


def _parse_file(path: Path, text: str, context: ImportContext) -> ParsedFile:
    if export := read_export(text):
        if export.edited_model:
            return replace(_parse_model_yaml(path, export.edited_model), export_rows=export.rows)
        return ParsedFile(Source(path.resolve(), rows={}), export_rows=export.rows)
    suffix = path.suffix.lower()
    if suffix in (".yml", ".yaml"):
        if len(text.encode()) > MAX_YAML_BYTES:
            raise ValueError(f"the model is over {MAX_YAML_BYTES / BYTES_PER_MB:g} MB. Split it into several files.")
        return _parse_model_yaml(path, text)
    if suffix == ".json":
        return _parse_dbt_artifact(path, text, context)
    rows, remarks = read_tabular(text, suffix, context)
    return ParsedFile(Source(path.resolve(), rows), remarks)


def _parse_model_yaml(path: Path, text: str) -> ParsedFile:
    spec, verified_queries, errors = read_model(text, path.name)
    query_rows = [{"user": "", "time": "", **query.dump_definition()} for query in verified_queries]
    source = Source(path.resolve(), rows={"queries": query_rows}, model=spec)
    return ParsedFile(source, errors=errors, verified_queries=verified_queries, is_hand_written=True)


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
            return ParsedFile(Source(path.resolve(), rows), remarks)
        if "/catalog/" in schema_url:
            rows, remarks = dbt_docs.read_catalog(artifact, context)
            return ParsedFile(Source(path.resolve(), rows), remarks)
        spec, remarks = read_semantic_manifest(artifact, path.name, context)
        return ParsedFile(Source(path.resolve(), rows={}, model=spec), remarks)
    except (KeyError, TypeError, AttributeError, StopIteration) as error:
        raise ValueError(
            "this is not a manifest.json, catalog.json or semantic_manifest.json as dbt writes them "
            f"({type(error).__name__}: {error}). Generate them again with `dbt docs generate`."
        ) from error
