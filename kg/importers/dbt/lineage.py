"""Trace what the metrics in dbt's semantic_manifest.json are built from."""

from graphlib import CycleError, TopologicalSorter

from kg.importers.dbt.filters import Json


class MetricLineage:
    """The inputs of each metric, and the semantic models that it reads through them."""

    def __init__(self, manifest: Json) -> None:
        self._metrics = {metric["name"]: metric for metric in manifest["metrics"]}
        self._models = manifest["semantic_models"]

    def list_inputs_first(self) -> list[Json]:
        """Return the metrics, each after those that it is built from. Raises `ValueError` if there is no such order."""
        sorter = TopologicalSorter({name: self._list_input_names(metric) for name, metric in self._metrics.items()})
        try:
            return [self._metrics[name] for name in sorter.static_order()]
        except CycleError as error:
            raise ValueError(f"the metric `{error.args[1][0]}` is built on itself. Fix it in dbt.") from error

    def list_models(self, metric: Json) -> list[Json]:
        """Return the semantic models whose measures a metric uses, directly or through its inputs."""
        names = [metric["name"]]
        measure_names = set()
        model_names = set()
        for name in names:  # A breadth-first search: the list grows as it is read.
            params = self._metrics[name]["type_params"]
            measures = [params.get("measure"), *(params.get("input_measures") or [])]
            measure_names |= {measure["name"] for measure in measures if measure}
            model_names.add((params.get("metric_aggregation_params") or {}).get("semantic_model"))
            names += [other for other in self._list_input_names(self._metrics[name]) if other not in names]
        return [
            model
            for model in self._models
            if model["name"] in model_names
            or any(measure["name"] in measure_names for measure in model.get("measures") or [])
        ]

    def _list_input_names(self, metric: Json) -> list[str]:
        params = metric["type_params"]
        accumulated = (params.get("cumulative_type_params") or {}).get("metric")
        references = [params.get("numerator"), params.get("denominator"), accumulated, *(params.get("metrics") or [])]
        return [reference["name"] for reference in references if reference and reference["name"] in self._metrics]


def get_table_name(model: Json) -> str:
    relation = model["node_relation"]
    return f"{relation['schema_name']}.{relation['alias']}"
