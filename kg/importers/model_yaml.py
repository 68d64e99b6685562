"""Read a semantic model from YAML, keeping the line of each element, and write one for a team to edit."""

import re
from typing import Any, NamedTuple

from pydantic import Field, ValidationError, field_validator
from ruamel.yaml.comments import CommentedBase, CommentedMap
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarbool import ScalarBoolean

from kg.importers.files.placeholders import means_no
from kg.importers.files.yaml_reader import iter_yaml_documents
from kg.importers.files.yaml_writer import write_yaml
from kg.semantic.parts import read_parts
from kg.semantic.spec import Entity, Filter, Metric, ModelSpec, Part, Relationship, SpecElement
from kg.text.tokens import slugify


class VerifiedQuery(SpecElement):
    """An item of a model file's `verified_queries` section."""

    question: str
    sql: str
    verified_by: str

    @field_validator("verified_by")
    @classmethod
    def _require_verifier(cls, text: str) -> str:
        if means_no(text):
            raise ValueError(f"“{text}” names nobody. Name who checked the query, or remove the query")
        return text


class Instruction(SpecElement):
    """An item of a model file's `instructions` section."""

    text: str = Field(min_length=1)
    channel: str = ""

    @field_validator("channel")
    @classmethod
    def _drop_hash_sign(cls, channel: str) -> str:
        return channel.removeprefix("#")


_SECTIONS: dict[str, type[SpecElement]] = {
    "entities": Entity,
    "relationships": Relationship,
    "metrics": Metric,
    "filters": Filter,
    "verified_queries": VerifiedQuery,
    "instructions": Instruction,
}
_SECTION_NAMES = ", ".join(_SECTIONS)
_ELEMENT_KEYS = (*_SECTIONS, "attributes")
"""The keys whose items are elements of the model, and so record their file and line."""
_SECTION_PATTERN = "|".join(_SECTIONS).replace("_", ".")
_SECTION_START = re.compile(rf"""^\{{?["']?(?:{_SECTION_PATTERN})["']? *:""", re.IGNORECASE | re.MULTILINE)
_DBT_KEY = re.compile(r"^(?:version|profile|models|semantic_models|sources|seeds| +type_params):", re.MULTILINE)

_HEADER = """\
# A semantic model for askwell. A part with `drafted: true` is the build's guess from names and keys, and import
# leaves it out. Check it and delete that line, and its answers are labelled as governed.
"""


class ModelFile(NamedTuple):
    """The well-formed elements of a model file, and an error with its location for each other one."""

    spec: ModelSpec
    verified_queries: list[VerifiedQuery]
    errors: list[str]
    instructions: list[Instruction]


def looks_like_model(text: str) -> bool:
    """Return whether YAML, even with errors, is meant as a model for askwell, and not for dbt or another tool."""
    return bool(_SECTION_START.search(text)) and not _DBT_KEY.search(text)


def read_model(text: str, file_name: str) -> ModelFile:
    """Parse a model file, collecting all its errors instead of stopping at the first."""
    reader = _ModelReader(file_name)
    reader.read(text)
    verified_queries = reader.elements.pop("verified_queries")
    instructions = reader.elements.pop("instructions")
    spec = ModelSpec(**reader.elements, overlays=reader.overlays)
    return ModelFile(spec, verified_queries, reader.errors, instructions)


class _ModelReader:
    """Collects a file's elements by section, and its errors."""

    def __init__(self, file_name: str) -> None:
        self.elements: dict[str, list[Any]] = {section: [] for section in _SECTIONS}
        self.overlays: list[Part] = []
        self.errors: list[str] = []
        self._file_name = file_name

    def read(self, text: str) -> None:
        try:
            documents = [document for document in iter_yaml_documents(text) if document is not None]
        except YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            reason = getattr(error, "problem", None) or "it is not YAML"
            self._add_error(mark.line + 1 if mark else 1, f"{reason}.")
            return
        if not documents:
            self._add_error(1, f"the file is empty. The sections of a model are {_SECTION_NAMES}.")
        for document in documents:
            self._read_document(document)

    def _read_document(self, document: object) -> None:
        if not isinstance(document, CommentedMap):
            self._add_error(1, f"a model must be a mapping with the sections {_SECTION_NAMES}.")
            return
        for key, items in document.items():
            line = _find_line(document, [key])
            section = slugify(str(key))
            if section not in _SECTIONS:
                self._add_error(line, f"`{key}` is not a section. The sections are {_SECTION_NAMES}.")
            elif isinstance(items, list):
                self._read_section(section, items)
            elif items:
                self._add_error(line, f"`{key}` must be a list, each item starting with “- ”.")

    def _read_section(self, section: str, items: list[Any]) -> None:
        for index, item in enumerate(items):
            if isinstance(item, dict) and _pop_draft_mark(item):
                continue
            try:
                self._add_item(section, self._to_plain_value(item, section))
            except ValidationError as error:
                for detail in error.errors():
                    field = ".".join(str(step) for step in detail["loc"]) or section
                    message = detail["msg"].removeprefix("Value error, ")
                    self._add_error(_find_line(items, [index, *detail["loc"]]), f"{field}: {message}.")

    def _add_item(self, section: str, item: object) -> None:
        """Add an item as an element or, if it only lacks fields, as an overlay. Raises `ValidationError`."""
        element_class = _SECTIONS[section]
        if element_class is Instruction and not isinstance(item, dict):
            item = {"text": item}
        try:
            self.elements[section].append(element_class.model_validate(item))
        except ValidationError:
            if section not in ModelSpec.model_fields or not isinstance(item, dict):
                raise
            self.overlays += read_parts(element_class, item)

    def _to_plain_value(self, node: object, parent_key: str | None = None) -> object:
        """Convert a ruamel.yaml node to built-in types, adding the file and line to each element."""
        if isinstance(node, CommentedMap):
            fields = {
                self._to_plain_value(key): self._to_plain_value(value, slugify(str(key))) for key, value in node.items()
            }
            if parent_key in _ELEMENT_KEYS:
                line = node.lc.line + 1
                for name in (slugify(str(key)) for key in fields):
                    if name in ("inferred", "storage", "is_snapshot"):  # Only the build may set these.
                        self._add_error(line, f"`{name}` is not a field of a model file. Remove it.")
                fields["source_location"] = f"{self._file_name}:{line}"
            return fields
        if isinstance(node, list):
            return [self._to_plain_value(item, parent_key) for item in node]
        if isinstance(node, bool | ScalarBoolean):
            return bool(node)
        if isinstance(node, int):
            return int(node)
        if isinstance(node, float):
            return float(node)
        return None if node is None else str(node)

    def _add_error(self, line: int, message: str) -> None:
        self.errors.append(f"{self._file_name}:{line}: {message}")


def _pop_draft_mark(item: dict[object, object]) -> bool:
    """Remove an item's `drafted` field, and return whether it marked the item as a draft."""
    marks = [item.pop(key) for key in list(item) if slugify(str(key)) == "drafted"]
    return any(mark and str(mark).lower() not in ("false", "no", "n", "off", "0") for mark in marks)


def _find_line(node: Any, path: list[Any]) -> int:
    """Return the line number of the deepest step of `path` that exists in the file."""
    line_index = node.lc.line
    for step in path:
        if not isinstance(node, CommentedBase) or step not in (node.lc.data or {}):
            break
        line_index = node.lc.data[step][0]
        node = node[step]  # type: ignore[index]
    return int(line_index) + 1


def write_model(spec: ModelSpec) -> str:
    """Return a model as YAML, with each inferred element marked `drafted: true`."""
    document = {section: [_dump_element(element) for element in elements] for section, elements in spec if elements}
    return _HEADER + ("".join(write_yaml(document)) or "{}\n")


def _dump_element(element: SpecElement) -> object:
    return element.dump_definition() | ({"drafted": True} if element.inferred else {})
