"""The parts of a semantic model, as a team writes them in YAML."""

import re
from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, model_validator

from kg.text.tokens import singularize, slugify

Value = str | bool | int | float
Grain = Literal["day", "week", "month", "quarter", "year"]


def _named(text: str) -> str:
    if not slugify(text):
        raise ValueError("a name needs a letter or a digit")
    return slugify(text)


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _keyword(value: object) -> object:
    return slugify(value) if isinstance(value, str) else value


def _from_pairs(value: object) -> object:
    is_pairs = isinstance(value, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in value)
    return dict(value) if isinstance(value, list) and is_pairs else value


# JSON has only text for keys, and a status 9 is not a status "9".
_AS_PAIRS = PlainSerializer(lambda values: list(values.items()), when_used="json")
Name = Annotated[str, AfterValidator(_named)]
Names = Annotated[list[Name], BeforeValidator(_as_list)]
Texts = Annotated[list[str], BeforeValidator(_as_list)]


class SpecElement(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True)

    place: str = ""
    """The file and line, for messages. Empty for what the build drafted."""

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        fields = {slugify(str(key)): value for key, value in given.items()}
        return {key: value for key, value in fields.items() if value is not None or key == "if_empty"}

    @property
    def inferred(self) -> bool:
        return not self.place


class NamedElement(SpecElement):
    kind: ClassVar[str]
    name: Name
    description: str = ""
    synonyms: Texts = []


class Attribute(NamedElement):
    kind = "attribute"
    sql: str = ""
    """A column or an expression; by default the column of the same name."""
    type: Annotated[Literal["category", "number", "time"], BeforeValidator(_keyword)] = "category"
    values: Annotated[dict[Value, Texts], BeforeValidator(_from_pairs), _AS_PAIRS] = {}
    """Stored values, with the other words that people use for them."""
    personal: bool = False
    grain: Annotated[Grain, BeforeValidator(_keyword)] = "day"
    timezone: ZoneInfo | None = None


class Entity(NamedElement):
    kind = "entity"
    table: str
    key: Texts = []
    label: Names = []
    time: Name | None = None
    attributes: list[Attribute] = []

    @property
    def noun(self) -> str:
        """The name for one row."""
        *start, last = self.name.split("_")
        return "_".join([*start, singularize(last)])

    def find_attribute(self, name: str) -> Attribute | None:
        return next((attribute for attribute in self.attributes if attribute.name == name), None)


class Relationship(SpecElement):
    kind: ClassVar[str] = "relationship"
    name: Name
    source: Name = Field(alias="from")
    target: Name = Field(alias="to")
    columns: dict[str, str] = Field(min_length=1)
    """Columns of `from`, each with the column of `to` that it equals."""
    cardinality: Annotated[Literal["many_to_one", "one_to_one", "one_to_many"], BeforeValidator(_keyword)] = (
        "many_to_one"
    )

    def list_join_steps(self) -> list["Relationship"]:
        """The directions in which it can be followed without repeating rows."""
        columns = {theirs: ours for ours, theirs in self.columns.items()}
        back = self.model_copy(
            update={"name": self.source, "source": self.target, "target": self.source, "columns": columns}
        )
        return {"many_to_one": [self], "one_to_one": [self, back], "one_to_many": [back]}[self.cardinality]


class Filter(NamedElement):
    kind = "filter"
    entity: Name
    sql: str


class Metric(NamedElement):
    kind = "metric"
    entity: Name | None = None
    sql: str = ""
    numerator: Name | None = None
    denominator: Name | None = None
    formula: str = ""
    filters: Names = []
    where: Texts = []
    time: str = ""
    if_empty: int | Literal["auto"] | None = "auto"
    hidden: bool = False
    unit: str = ""

    @model_validator(mode="before")
    @classmethod
    def _keep_capitals(cls, given: object) -> object:
        """Names are stored in lower case, so "AOV" is kept as a synonym, to be shown as it was written."""
        name = given.get("name") if isinstance(given, dict) else None
        if not isinstance(given, dict) or not isinstance(name, str) or not re.search("[A-Z]{2}", name):
            return given
        return given | {"synonyms": [name, *_as_list(given.get("synonyms") or [])]}

    @model_validator(mode="after")
    def _has_one_form(self) -> "Metric":
        forms = [(self.entity, self.sql), (self.numerator, self.denominator), (self.formula,)]
        if [all(form) for form in forms if any(form)] != [True]:
            raise ValueError("give `entity` and `sql`, or `numerator` and `denominator`, or `formula`")
        return self


class ModelSpec(BaseModel):
    entities: list[Entity] = []
    relationships: list[Relationship] = []
    metrics: list[Metric] = []
    filters: list[Filter] = []

    def __add__(self, other: "ModelSpec") -> "ModelSpec":
        return ModelSpec(**{name: [*parts, *getattr(other, name)] for name, parts in self})

    def to_json(self) -> str:
        return self.model_dump_json(by_alias=True, exclude_defaults=True)

    def iter_named_elements(self) -> Iterator[Entity | Metric | Filter]:
        yield from self.entities
        yield from self.metrics
        yield from self.filters
