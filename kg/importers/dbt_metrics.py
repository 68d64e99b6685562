"""dbt's semantic_manifest.json as a semantic model. What has no exact counterpart is listed, not approximated."""

from collections.abc import Sequence
from typing import Any

from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment
from sqlglot import exp

from data.dialects import Dialect
from data.errors import QueryError
from data.sql.quoting import make_identifier
from kg.semantic.join_builder import METRIC_TIME
from kg.semantic.measures import parenthesize, parse_expression
from kg.semantic.spec import Attribute, Entity, Metric, ModelSpec, Relationship
from kg.text.tokens import name_to_phrase, normalize_phrase, slugify

Json = dict[str, Any]

_IDENTIFYING = ("primary", "unique")
_COARSE_GRAINS = ("week", "month", "quarter", "year")
_PLAIN: dict[str, type[exp.AggFunc]] = {
    "sum": exp.Sum,
    "min": exp.Min,
    "max": exp.Max,
    "average": exp.Avg,
    "count": exp.Count,
    "median": exp.Median,
}


class _Unsupported(Exception):
    pass


def read_semantic_manifest(manifest: Json, file: str, dialect: Dialect) -> tuple[ModelSpec, list[str]]:
    reader = _Reader(manifest, file, dialect)
    for model in manifest["semantic_models"]:
        reader.add_entity(model)
    for metric in manifest["metrics"]:
        try:
            reader.add_metric(metric)
        except (_Unsupported, QueryError, TemplateError) as error:
            reader.remarks.append(f"not carried over: metric `{metric['name']}`: {error}")
    reader.remarks += [f"not carried over: saved query `{it['name']}`" for it in manifest.get("saved_queries") or []]
    return reader.spec, reader.remarks


class _Reader:
    def __init__(self, manifest: Json, file: str, dialect: Dialect) -> None:
        self._models: list[Json] = manifest["semantic_models"]
        self._file, self._dialect = file, dialect
        self._measures = {it["name"]: (model, it) for model in self._models for it in model.get("measures") or []}
        self.spec, self.remarks = ModelSpec(), list[str]()

    def add_entity(self, model: Json) -> None:
        attributes = [
            Attribute.model_validate(
                self._described(it)
                | {"sql": it.get("expr") or it["name"], "type": "time" if it["type"] == "time" else "category"}
                | ({"grain": _grain(it)} if _grain(it) in _COARSE_GRAINS else {})
            )
            for it in model["dimensions"]
        ]
        own = [it for it in model["entities"] if it["type"] in _IDENTIFYING]
        labels = [name for it in own for name in (f"{it['name']}_name", "name") if name in [a.name for a in attributes]]
        relation = model["node_relation"]
        fields = {
            "table": f"{relation['schema_name']}.{relation['alias']}",
            "key": [column for it in own if it["type"] == "primary" and (column := self._column(it))],
            "label": labels[:1],
            "time": (model.get("defaults") or {}).get("agg_time_dimension"),
            "attributes": attributes,
        }
        entity = Entity.model_validate(self._described(model) | fields)
        entity.synonyms += [it["name"] for it in own if it["type"] == "primary"]
        self.spec.entities.append(entity)
        for link in model["entities"]:
            self._add_relationships(model, link)

    def add_metric(self, metric: Json) -> None:
        given, kind = metric["type_params"], metric["type"]
        fields = self._described(metric) | {"where": self._where(metric), "hidden": bool(given.get("is_private"))}
        helpers = {it.get("alias") or it["name"]: self._input(metric, it) for it in given.get("metrics") or []}
        if kind == "simple":
            fields |= self._simple(metric)
        elif kind == "ratio":
            helpers = {side: self._input(metric, given[side], side) for side in ("numerator", "denominator")}
            fields |= {side: helper.name for side, helper in helpers.items()}
        elif kind == "derived":
            formula = parse_expression(given["expr"], self._dialect)
            for column in formula.find_all(exp.Column):
                column.set(
                    "this",
                    make_identifier(
                        helpers[column.name].name if column.name in helpers else column.name, self._dialect
                    ),
                )
            fields["formula"] = formula.sql(self._dialect.name)
        else:
            raise _Unsupported(f"askwell has no {kind} metrics")
        self.spec.metrics += [*(it for it in helpers.values() if it.where), Metric.model_validate(fields)]

    def _add_relationships(self, model: Json, link: Json) -> None:
        for target in self._models:
            for end in target["entities"] if target is not model else []:
                if end["name"] != link["name"] or end["type"] == "foreign":
                    continue
                ours, theirs = self._column(link), self._column(end)
                if end["type"] not in _IDENTIFYING or _has_validity(target) or not ours or not theirs:
                    reason = "it joins on an expression or on dates of validity"
                    self.remarks.append(
                        f"not carried over: the join of `{model['name']}` to `{target['name']}`: {reason}"
                    )
                    continue
                is_taken = any(
                    (it.source, it.name) == (slugify(model["name"]), slugify(link["name"]))
                    for it in self.spec.relationships
                )
                fields = {"from": model["name"], "to": target["name"], "columns": {ours: theirs}, "place": self._file}
                self.spec.relationships.append(
                    Relationship.model_validate({"name": (target if is_taken else link)["name"], **fields})
                )

    def _simple(self, metric: Json) -> Json:
        given = metric["type_params"]
        use = given.get("measure") or given
        if given.get("measure"):
            model, measure = self._measures[use["name"]]
        else:  # The newer spelling has no measures.
            measure = given["metric_aggregation_params"] | {"expr": given.get("expr"), "name": metric["name"]}
            model = next(it for it in self._models if it["name"] == measure["semantic_model"])
        if measure.get("non_additive_dimension"):
            raise _Unsupported("its measure has a non-additive dimension")
        if use.get("join_to_timespine"):
            self.remarks.append(
                f"metric `{metric['name']}`: unlike in dbt, a series leaves out periods that have no rows"
            )
        return {
            "entity": model["name"],
            "sql": self._aggregate(measure).sql(self._dialect.name),
            "time": measure.get("agg_time_dimension") and f"{model['name']}.{measure['agg_time_dimension']}",
            "where": [*self._where(metric), *self._where(use)],
            "if_empty": use.get("fill_nulls_with"),
        }

    def _aggregate(self, measure: Json) -> exp.Expr:
        how, value = measure["agg"], parse_expression(str(measure.get("expr") or measure["name"]), self._dialect)
        options = measure.get("agg_params") or {}
        if how in _PLAIN:
            return _PLAIN[how](this=value)
        if how == "count_distinct":
            return exp.Count(this=exp.Distinct(expressions=[value]))
        if how == "sum_boolean":
            return exp.Sum(this=exp.case().when(value, "1").else_("0"))
        if how == "percentile" and not options.get("use_approximate_percentile"):
            kind = exp.PercentileDisc if options.get("use_discrete_percentile") else exp.PercentileCont
            order = exp.Order(expressions=[exp.Ordered(this=value, nulls_first=False)])
            return exp.WithinGroup(this=kind(this=exp.convert(options["percentile"])), expression=order)
        raise _Unsupported(f"askwell has no exact counterpart of its {how} aggregate")

    def _input(self, metric: Json, use: Json, role: str = "") -> Metric:
        """An input of a ratio or formula. With a filter, it is a hidden metric of its own."""
        if use.get("offset_window") or use.get("offset_to_grain"):
            raise _Unsupported("it shifts an input in time; ask for a comparison with the previous period")
        where = self._where(use)
        name = f"{metric['name']}_{role or use.get('alias') or use['name']}" if where else use["name"]
        formula = make_identifier(use["name"], self._dialect).sql(self._dialect.name)
        return Metric(name=name, formula=formula, where=where, hidden=True, place=self._file)

    def _where(self, filtered: Json) -> list[str]:
        templates = [it["where_sql_template"] for it in (filtered.get("filter") or {}).get("where_filters", [])]

        def by_metric(*_: object, **__: object) -> str:
            raise _Unsupported("it filters by another metric")

        calls = {
            "Dimension": self._dimension,
            "TimeDimension": self._dimension,
            "Entity": self._entity,
            "Metric": by_metric,
        }
        return [SandboxedEnvironment(undefined=StrictUndefined).from_string(it).render(calls) for it in templates]

    def _dimension(
        self, name: str, time_granularity_name: str | None = None, entity_path: Sequence[str] = (), **more: object
    ) -> str:
        *links, own = name.split("__")
        grain = time_granularity_name
        if own in ("day", *_COARSE_GRAINS) and links and (len(links) > 1 or links == [METRIC_TIME]):
            grain, own = own, links.pop()
        if any(more.values()):
            raise _Unsupported(f"its filter takes a part of `{name}`")
        if own == METRIC_TIME and not links:
            return self._truncated(exp.column(METRIC_TIME), grain or "day")
        for model in self._models:
            is_linked = {
                *(it["name"] for it in model["entities"] if it["type"] != "foreign"),
                model.get("primary_entity"),
            }
            for dimension in model["dimensions"] if links and links[-1] in is_linked else []:
                if dimension["name"] == own:
                    value = self._qualified(dimension.get("expr") or own, [*entity_path, *links, model["name"]])
                    is_time = dimension["type"] == "time"
                    return (
                        self._truncated(value, grain or _grain(dimension)) if is_time else value.sql(self._dialect.name)
                    )
        raise _Unsupported(f"its filter names `{name}`, which is no dimension")

    def _entity(self, name: str, entity_path: Sequence[str] = ()) -> str:
        columns = {it.get("expr") or name for model in self._models for it in model["entities"] if it["name"] == name}
        if entity_path or len(columns) != 1:
            raise _Unsupported(f"its filter names the entity `{name}`, which is not one column everywhere")
        return parenthesize(parse_expression(columns.pop(), self._dialect)).sql(self._dialect.name)

    def _qualified(self, sql: str, route: list[str]) -> exp.Expr:
        if len(route) > 3:
            raise _Unsupported("its filter is more than two joins away")
        tree = exp.paren(parse_expression(sql, self._dialect))
        for column in tree.find_all(exp.Column):
            for part, name in zip(("table", "db", "catalog"), reversed(route), strict=False):
                column.set(part, make_identifier(name, self._dialect))
        return parenthesize(tree.this)

    def _truncated(self, value: exp.Expr, grain: str) -> str:
        return exp.TimestampTrunc(this=value, unit=exp.var(grain.upper())).sql(self._dialect.name)

    def _column(self, entity: Json) -> str | None:
        tree = parse_expression(entity.get("expr") or entity["name"], self._dialect)
        return tree.name if isinstance(tree, exp.Column) else None

    def _described(self, part: Json) -> Json:
        label = part.get("label") or ""
        synonyms = [label] if normalize_phrase(label) not in ((), name_to_phrase(part["name"])) else []
        return {"name": part["name"], "description": part.get("description"), "synonyms": synonyms, "place": self._file}


def _grain(dimension: Json) -> str:
    return str((dimension.get("type_params") or {}).get("time_granularity") or "day")


def _has_validity(model: Json) -> bool:
    return any((it.get("type_params") or {}).get("validity_params") for it in model["dimensions"])
