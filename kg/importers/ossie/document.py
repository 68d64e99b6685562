"""The parts of an Apache Ossie (formerly Open Semantic Interchange) file, in versions 0.1 and 0.2."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from kg.importers.files.reader import parse_json
from kg.semantic.spec import Texts
from kg.text.tokens import name_to_phrase, slugify

STANDARD_DIALECT = "ANSI_SQL"
_ROW_FILTER_WORDS = frozenset({"filter", "where"})
_CALCULATION_WORDS = _ROW_FILTER_WORDS | {"additive", "cumulative", "grain", "offset", "partition", "total", "window"}


class Unsupported(Exception):
    """A part of the file has no exact equivalent. The message says why, as a clause."""


def _require_letters(name: str) -> str:
    if not slugify(name):
        raise ValueError("a name needs a letter or a digit")
    return name


def _list_dialects(expression: object) -> object:
    """Accept an expression as text, or as a list with or without `dialects` above it."""
    if isinstance(expression, dict):
        return expression.get("dialects")
    return [{"expression": expression}] if isinstance(expression, str) else expression


class _Node(BaseModel):
    model_config = ConfigDict(extra="allow", str_strip_whitespace=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, given: object) -> object:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given


class DialectExpression(_Node):
    dialect: Annotated[str, AfterValidator(str.upper)] = STANDARD_DIALECT
    expression: str


Expression = Annotated[list[DialectExpression], BeforeValidator(_list_dialects), Field(min_length=1)]


class AiContext(_Node):
    text: str = ""
    """The whole context, if it is given as plain text."""
    instructions: Texts = []
    synonyms: Texts = []
    examples: Any = None


class Extension(_Node):
    vendor_name: str = "unnamed"
    data: Any = None


class Part(_Node):
    """What a model and everything in it have in common."""

    name: Annotated[str, AfterValidator(_require_letters)]
    description: str = ""
    ai_context: Annotated[
        AiContext, BeforeValidator(lambda given: {"text": given} if isinstance(given, str) else given)
    ] = AiContext()
    custom_extensions: list[Extension] = []

    def require_no_row_filter(self) -> None:
        """Raise `Unsupported` if a vendor's own setting seems to leave out rows."""
        self._reject_settings(_ROW_FILTER_WORDS)

    def _reject_settings(self, words: frozenset[str]) -> None:
        settings = [("the unknown setting", self.model_extra)]
        for extension in self.custom_extensions:
            data = extension.data
            with suppress(ValueError):
                data = parse_json(data) if isinstance(data, str) else data
            settings.append((f"the {extension.vendor_name} setting", data))
        for origin, data in settings:
            for key in _iter_set_keys(data):
                if not words.isdisjoint(name_to_phrase(key)):
                    raise Unsupported(f"`{self.name}` has {origin} `{key}`, which may change figures")


class Role(_Node):
    is_time: bool | None = None


class OssieField(Part):
    expression: Expression
    dimension: Role | None = None
    label: str = ""
    datatype: Annotated[str, AfterValidator(str.lower)] = ""


class Dataset(Part):
    source: str
    primary_key: Texts = []
    unique_keys: list[Texts] = []
    fields: list[OssieField] = []

    def find_field(self, name: str) -> OssieField | None:
        return next((field for field in self.fields if field.name.lower() == name.lower()), None)


class OssieRelationship(Part):
    source: str = Field(alias="from")
    target: str = Field(alias="to")
    from_columns: Texts
    to_columns: Texts


class OssieMetric(Part):
    expression: Expression
    datatype: str = ""

    def require_plain_calculation(self) -> None:
        """Raise `Unsupported` if a vendor's own setting seems to add to what the expression says."""
        self._reject_settings(_CALCULATION_WORDS)


class OssieModel(Part):
    datasets: list[Dataset] = Field(min_length=1)
    relationships: list[OssieRelationship] = []
    metrics: list[OssieMetric] = []

    @model_validator(mode="after")
    def _require_unique_names(self) -> "OssieModel":
        groups: list[Sequence[Part]] = [self.datasets, self.metrics, *(dataset.fields for dataset in self.datasets)]
        for parts in groups:
            for name, count in Counter(slugify(part.name) for part in parts).items():
                if count > 1:
                    raise ValueError(f"the name `{name}` is used {count} times")
        return self

    def iter_parts(self) -> Iterator[tuple[str, Part]]:
        """Yield the model and everything in it, each with its name as messages give it."""
        for part in (self, *self.datasets, *self.relationships, *self.metrics):
            yield part.name, part
        for dataset in self.datasets:
            yield from ((f"{dataset.name}.{field.name}", field) for field in dataset.fields)


def parse_models(document: dict[str, Any]) -> list[OssieModel]:
    """Return a file's semantic models, with those in an ontology's mappings. Raises `ValueError` if one is invalid."""
    given = []
    mappings = document.get("ontology_mappings")
    for holder in [document, *(mappings if isinstance(mappings, list) else [])]:
        if isinstance(holder, dict) and (models := holder.get("semantic_model")):
            given += models if isinstance(models, list) else [models]
    if not given:
        raise ValueError("this Ossie file has no semantic model. Add one under `semantic_model`.")
    return [_parse_model(model) for model in given]


def _parse_model(given: object) -> OssieModel:
    try:
        return OssieModel.model_validate(given)
    except ValidationError as error:
        problems = [
            f"{_describe_location(given, problem['loc'])}: {problem['msg'].removeprefix('Value error, ')}"
            for problem in error.errors()
        ]
        raise ValueError("\n".join(["this is not a valid Ossie model. Fix these:", *problems])) from error


def _describe_location(node: Any, steps: tuple[int | str, ...]) -> str:
    """Spell a path into a model, with the names of list items in place of their positions."""
    names = ["semantic_model"]
    for step in steps:
        try:
            node = node[step]
        except (LookupError, TypeError):
            node = None
        names.append(str(node.get("name", step) if isinstance(step, int) and isinstance(node, dict) else step))
    return ".".join(names)


def _iter_set_keys(data: object) -> Iterator[str]:
    """Yield the keys, at any depth, whose values are not empty."""
    if isinstance(data, dict):
        yield from (str(key) for key, value in data.items() if value)
        data = list(data.values())
    if isinstance(data, list):
        for item in data:
            yield from _iter_set_keys(item)
