"""Resolve the names in an Ossie model to the warehouse's tables and columns.

Ossie's expressions name datasets and fields, while askwell's name entities and columns. So each field is replaced by
its own expression.
"""

from collections.abc import Collection

from sqlglot import exp
from sqlglot.errors import SqlglotError

from data.dialects import Dialect
from data.sql.quoting import make_column_ref
from kg.importers.ossie.document import Dataset, OssieField, OssieModel, Unsupported
from kg.importers.ossie.sql import parse_ossie_expression
from kg.schema.tables import Catalog, KnownTable
from kg.semantic.measures import parenthesize
from kg.sql_checks.validate import suggest_similar_names
from kg.text.tokens import slugify

_MAX_FIELD_NODES = 5000


def parse_source(dataset: Dataset) -> exp.Table | None:
    """Return the table that a dataset reads, or None if its source is a query."""
    if dataset.source.lower().lstrip("(").split()[:1] in (["select"], ["with"]):
        return None
    try:
        return exp.to_table(dataset.source.replace("`", ""))
    except (SqlglotError, ValueError):
        return None


class ModelScope:
    """The names of one model. Its methods raise `Unsupported` for a name that is unknown, unclear or left out."""

    def __init__(
        self,
        model: OssieModel,
        catalog: Catalog,
        dialect: Dialect,
        other_databases: Collection[str],
        shared_names: Collection[str],
    ) -> None:
        """`shared_names` are those that several models of the file use."""
        self.model = model
        self.dialect = dialect
        self._catalog = catalog
        self._other_databases = other_databases
        self._shared_names = shared_names

    def make_name(self, name: str) -> str:
        """Return askwell's name for a dataset or a metric. A shared one starts with the name of its model."""
        return slugify(f"{self.model.name} {name}" if slugify(name) in self._shared_names else name)

    def get_dataset(self, name: str) -> Dataset:
        """Return the dataset of this name, or else the only one whose table has it."""
        datasets = self.model.datasets
        found = [dataset for dataset in datasets if slugify(dataset.name) == slugify(name)] or [
            dataset for dataset in datasets if (source := parse_source(dataset)) and source.name.lower() == name.lower()
        ]
        if len(found) != 1:
            raise Unsupported(f"there is no dataset `{name}`")
        return found[0]

    def get_table(self, dataset: Dataset) -> KnownTable:
        source = parse_source(dataset)
        if not source:
            raise Unsupported(f"the source of `{dataset.name}` is not a table. Make it a view, and name that")
        if source.catalog in self._other_databases:
            raise Unsupported(f"`{dataset.name}` is in another database, `{source.catalog}`")
        dataset.require_no_row_filter()
        if table := self._catalog.lookup(source.db, source.name):
            return table
        name = ".".join(filter(None, [source.db, source.name]))
        suggestion = suggest_similar_names(name, (table.label for table in self._catalog.tables))
        raise Unsupported(f"there is no table `{name}`.{suggestion}".rstrip("."))

    def get_key_column(self, dataset: Dataset, name: str) -> str:
        """Return the column that a key or a relationship names, directly or by a field."""
        value = self._resolve_column(dataset, name.strip('"`'), ())
        if not isinstance(value, exp.Column) or value.table != self.make_name(dataset.name):
            raise Unsupported(f"`{name}` is an expression, not a column")
        return value.name

    def expand_field(self, dataset: Dataset, field: OssieField, ancestors: tuple[OssieField, ...] = ()) -> exp.Expr:
        """Return a field's SQL, in which each column is qualified by its entity."""
        if any(field is ancestor for ancestor in ancestors):
            raise Unsupported(f"`{field.name}` is defined in terms of itself")
        field.require_no_row_filter()

        def expand(node: exp.Expr) -> exp.Expr:
            if not isinstance(node, exp.Column):
                return node
            owner = self.get_dataset(node.table) if node.table else dataset
            resolve = self._resolve_column if owner is dataset else self._resolve_field
            return parenthesize(resolve(owner, node.name, (*ancestors, field)))

        tree = parse_ossie_expression(field.expression, self.dialect).transform(expand).unnest()
        if tree.find(exp.AggFunc):
            raise Unsupported(f"the field `{field.name}` holds an aggregate")
        if sum(1 for _ in tree.walk()) > _MAX_FIELD_NODES:
            raise Unsupported(f"`{field.name}` is too long once its fields are written out")
        return tree

    def expand_reference(self, column: exp.Column) -> exp.Expr:
        """Return the SQL for a name in a metric. Without a dataset before it, the name must have one reading."""
        if column.table:
            return self._resolve_field(self.get_dataset(column.table), column.name, ())
        owners = self.find_owners(column.name)
        if not owners:
            raise Unsupported(f"no dataset has a field or a column `{column.name}`")
        value = self._resolve_field(owners[0], column.name, ())
        if len(owners) > 1 or value != self._resolve_column(owners[0], column.name, ()):
            choices = " or ".join(f"`{owner.name}.{column.name}`" for owner in owners)
            raise Unsupported(f"`{column.name}` has more than one reading. Write {choices}")
        return value

    def find_owners(self, name: str) -> list[Dataset]:
        """Return the datasets that have a field or a column of this name."""
        return [dataset for dataset in self.model.datasets if self._has_name(dataset, name)]

    def write_sql(self, tree: exp.Expr, entity: str) -> str:
        """Return expanded SQL as an entity's own, whose columns need no qualifier."""
        tree = tree.copy()
        for column in tree.find_all(exp.Column):
            if column.table == entity:
                column.set("table", None)
        return tree.sql(self.dialect.name, comments=False)

    def _has_name(self, dataset: Dataset, name: str) -> bool:
        source = parse_source(dataset)
        table = self._catalog.lookup(source.db, source.name) if source else None
        return bool(dataset.find_field(name) or (table and table.find_column(name)))

    def _resolve_field(self, dataset: Dataset, name: str, ancestors: tuple[OssieField, ...]) -> exp.Expr:
        """Read a name from outside its dataset, where a field hides the column of the same name."""
        field = dataset.find_field(name)
        return self.expand_field(dataset, field, ancestors) if field else self._resolve_column(dataset, name, ancestors)

    def _resolve_column(self, dataset: Dataset, name: str, ancestors: tuple[OssieField, ...]) -> exp.Expr:
        """Read a name from inside its dataset, where a column hides the field of the same name."""
        table = self.get_table(dataset)
        if column := table.find_column(name):
            return make_column_ref(column.name, self.dialect, self.make_name(dataset.name))
        field = dataset.find_field(name)
        if not field or (ancestors and field is ancestors[-1]):
            raise Unsupported(f"there is no column `{name}` in `{table.label}`")
        return self.expand_field(dataset, field, ancestors)
