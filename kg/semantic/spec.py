"""The elements of a semantic model, as a team writes them in YAML."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationInfo,
    model_validator,
)

from kg.semantic.time_storage import TimeStorage
from kg.text.periods import parse_length
from kg.text.tokens import singularize, slugify

Value = str | bool | int | float
Grain = Literal["day", "week", "month", "quarter", "year"]
GRAINS: tuple[str, ...] = get_args(Grain)
"""From the finest to the coarsest."""
ALL_TIME = "all time"
METRIC_FORMS = (("entity", "sql"), ("numerator", "denominator"), ("formula",))
IN_PART = "in part"
"""The validation context for an element that may leave fields to the one that it extends."""


def _normalize_name(text: str) -> str:
    if name := slugify(text):
        return name
    raise ValueError("a name needs a letter or a digit")


def _wrap_in_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _normalize_keyword(value: object) -> object:
    return slugify(value) if isinstance(value, str) else value


def _require_length(text: str) -> str:
    if text and not parse_length(text):
        raise ValueError("write a length such as `1 year` or `7 days`")
    return text


def _normalize_accumulation(value: object) -> str:
    text = {True: ALL_TIME, False: ""}[value] if isinstance(value, bool) else " ".join(str(value).lower().split())
    if text not in ("", ALL_TIME, *(f"{grain} to date" for grain in GRAINS)) and not parse_length(text):
        raise ValueError("write `all time`, a length such as `30 days`, or `month to date`")
    return text


def _convert_pairs_to_dict(value: object) -> object:
    if isinstance(value, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in value):
        return dict(value)
    return value


# A mapping of values is stored as pairs, because JSON keys are text and a status 9 is not a status "9".
_AS_PAIRS = PlainSerializer(lambda values: list(values.items()), when_used="json")
Name = Annotated[str, AfterValidator(_normalize_name)]
Names = Annotated[list[Name], BeforeValidator(_wrap_in_list)]
Texts = Annotated[list[str], BeforeValidator(_wrap_in_list)]


_DERIVED_FIELDS = {"source_location": True, "inferred": True, "storage": True, "is_snapshot": True}


class SpecElement(BaseModel):
    """An item of a model file, or one that the build inferred."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True)

    source_location: str = Field(
        default="", validation_alias=AliasChoices("source_location", "place"), serialization_alias="place"
    )
    """Where it was written, as `file` or `file:line`, for messages. team.db stores it as `place`."""
    inferred: bool = False
    """Whether askwell guessed it from names and keys. Answers that rely on such an element are labelled "drafted"."""

    @model_validator(mode="before")
    @classmethod
    def _normalize_fields(cls, given: object) -> object:
        """Accept keys in any case, and treat a blank field as missing. Only for `if_empty` is null a value."""
        if not isinstance(given, dict):
            return given
        fields = {slugify(str(key)): value for key, value in given.items()}
        return {key: value for key, value in fields.items() if value is not None or key == "if_empty"}

    @property
    def source_file(self) -> str:
        """The name of the file that it was written in."""
        return re.sub(r":\d+$", "", self.source_location)

    def dump_definition(self) -> dict[str, Any]:
        """Return the fields as a model file has them, without what the import and the build added."""
        excluded: dict[str, Any] = {**_DERIVED_FIELDS, "attributes": {"__all__": _DERIVED_FIELDS}}
        return self.model_dump(by_alias=True, exclude_defaults=True, exclude=excluded)


class NamedElement(SpecElement):
    kind: ClassVar[str]
    name: Name
    description: str = ""
    synonyms: Texts = []


class Attribute(NamedElement):
    """A column or an expression of an entity, to group or filter by."""

    kind = "attribute"
    sql: str = ""
    """A column or an expression; by default the column of the same name."""
    type: Annotated[Literal["category", "number", "time"], BeforeValidator(_normalize_keyword)] = "category"
    values: Annotated[dict[Value, Texts], BeforeValidator(_convert_pairs_to_dict), _AS_PAIRS] = {}
    """Stored values, with the other words that people use for them."""
    personal: bool = False
    grain: Annotated[Grain, BeforeValidator(_normalize_keyword)] = "day"
    timezone: ZoneInfo | None = None
    storage: TimeStorage = TimeStorage()
    """For a time, how it is stored. The build sets this."""


class Entity(NamedElement):
    """A table, with what identifies, names and dates its rows."""

    kind = "entity"
    table: str
    key: Texts = []
    label: Names = []
    time: Name | None = None
    attributes: list[Attribute] = []
    is_snapshot: bool = False
    """Whether its table may hold the same things once for each period. The build sets this."""

    @property
    def noun(self) -> str:
        """The name for one row."""
        *start, last = self.name.split("_")
        return "_".join([*start, singularize(last)])

    def find_attribute(self, name: str) -> Attribute | None:
        return next((attribute for attribute in self.attributes if attribute.name == name), None)


class Relationship(SpecElement):
    """A join between two entities."""

    kind: ClassVar[str] = "relationship"
    name: Name
    source: Name = Field(alias="from")
    target: Name = Field(alias="to")
    columns: dict[str, str] = Field(min_length=1)
    """Columns of `from`, each with the column of `to` that it equals."""
    cardinality: Annotated[Literal["many_to_one", "one_to_one", "one_to_many"], BeforeValidator(_normalize_keyword)] = (
        "many_to_one"
    )

    def list_join_steps(self) -> list["Relationship"]:
        """Return the relationship in each direction in which a join repeats no rows."""
        columns = {target: source for source, target in self.columns.items()}
        reverse = self.model_copy(
            update={"name": self.source, "source": self.target, "target": self.source, "columns": columns}
        )
        return {"many_to_one": [self], "one_to_one": [self, reverse], "one_to_many": [reverse]}[self.cardinality]


class Filter(NamedElement):
    """A named SQL condition on the rows of an entity."""

    kind = "filter"
    entity: Name
    sql: str


class Metric(NamedElement):
    """An aggregate over an entity, a ratio of two metrics, or a formula over several."""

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
    featured: bool = False
    """Whether it is one of the key metrics, which "How are we doing?" reports."""
    unit: str = ""
    snapshot: Annotated[Literal["", "last", "first"], BeforeValidator(_normalize_keyword)] = ""
    """For a balance, which cannot be summed over time: whether a period's figure is that of its last or first day."""
    snapshot_by: Texts = []
    """Columns that each have a last or first row of their own, such as an account's id."""
    snapshot_grain: Annotated[Literal[""] | Grain, BeforeValidator(_normalize_keyword)] = ""
    """The unit whose rows form one snapshot. By default that is a day, or with `snapshot_by` one instant."""
    snapshot_after_where: bool = False
    """Whether the snapshot is the last or first among the rows that meet `where`, as in dbt."""
    cumulative: Annotated[str, BeforeValidator(_normalize_accumulation)] = ""
    """One of "all time", a length such as "30 days", and a unit such as "month to date"."""
    cumulative_at: Annotated[Literal["last", "first"], BeforeValidator(_normalize_keyword)] = "last"
    """The day of each week, month, quarter or year on which a cumulative metric is read."""
    offset: Annotated[str, AfterValidator(_require_length)] = ""
    """How long before the asked period it is measured, such as "1 year"."""

    @model_validator(mode="before")
    @classmethod
    def _keep_capitals(cls, given: object) -> object:
        """Keep a name such as "AOV" as a synonym, so that it can be shown as written. Names are stored lowercase."""
        if not isinstance(given, dict):
            return given
        name = given.get("name")
        if not isinstance(name, str) or not re.search("[A-Z]{2}", name):
            return given
        return given | {"synonyms": [name, *_wrap_in_list(given.get("synonyms") or [])]}

    @model_validator(mode="after")
    def _require_one_form(self, info: ValidationInfo) -> "Metric":
        if info.context == IN_PART:
            return self
        forms = [[getattr(self, name) for name in form] for form in METRIC_FORMS]
        started = [form for form in forms if any(form)]
        if len(started) != 1 or not all(started[0]):
            raise ValueError("give `entity` and `sql`, or `numerator` and `denominator`, or `formula`")
        if (self.snapshot and (not self.entity or self.cumulative)) or (self.snapshot_by and not self.snapshot):
            raise ValueError("`snapshot` needs `entity` and `sql`, and no `cumulative`; `snapshot_by` needs `snapshot`")
        return self


class OmittedMetric(NamedElement):
    """A metric of the team's that askwell cannot compute. No other number may be given under its name."""

    kind = "omitted metric"
    reason: str
    tables: list[str] = []
    """The tables that it reads, as far as they are known."""


class Part(SpecElement):
    """Some or all of the fields of one element, as JSON values. An entity's attributes are parts of their own."""

    kind: Literal["entity", "attribute", "relationship", "metric", "filter"]
    name: str
    owner: str = ""
    """The entity that an attribute belongs to, or that a relationship starts from."""
    fields: dict[str, Any] = {}
    copied: dict[str, Any] = {}
    """The fields that only repeated those of the element that it extends. They follow that element."""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.kind, self.owner, self.name

    @property
    def subject(self) -> str:
        """Its kind and name, for messages."""
        return f"{self.kind} `{self.owner}.{self.name}`" if self.owner else f"{self.kind} `{self.name}`"


class ModelSpec(BaseModel):
    """The elements of a semantic model, not yet checked against each other or the warehouse."""

    entities: list[Entity] = []
    relationships: list[Relationship] = []
    metrics: list[Metric] = []
    filters: list[Filter] = []
    omitted_metrics: list[OmittedMetric] = []
    overlays: list[Part] = []
    """What one file adds to the elements of others. A merged model has none."""

    def __add__(self, other: "ModelSpec") -> "ModelSpec":
        return ModelSpec(**{name: [*elements, *getattr(other, name)] for name, elements in self})

    def to_json(self) -> str:
        return self.model_dump_json(by_alias=True, exclude_defaults=True)

    def iter_named_elements(self) -> Iterator[Entity | Metric | Filter]:
        yield from self.entities
        yield from self.metrics
        yield from self.filters
