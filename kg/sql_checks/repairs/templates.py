"""Templates in a pasted query: dbt's table references are resolved, and anything that needs a value is named."""

import re

from data.sql.quoting import make_table_ref
from kg.schema.issues import Issue
from kg.schema.tables import KnownTable
from kg.sql_checks.repairs.edit import Edit
from kg.sql_checks.validate import suggest_similar_names
from kg.view import View

_COMMENT = r"--[^\n]*|/\*.*?\*/"
_STRING = r"'[^']*'"
_EXPRESSION = r"\{\{(?:(?!\{\{).)*?\}\}"
_ARGUMENT = r"""\s*['"]([^'"]+)['"]\s*"""
_REF = re.compile(rf"\{{\{{-?\s*ref\s*\((?:{_ARGUMENT},)?{_ARGUMENT}\)\s*-?\}}\}}")
_SOURCE = re.compile(rf"\{{\{{-?\s*source\s*\({_ARGUMENT},{_ARGUMENT}\)\s*-?\}}\}}")
_DBT_TAG = re.compile(
    rf"{_COMMENT}|{_STRING}"
    r"""|(?P<config>\{\{-?\s*config\s*\((?:'[^']*'|"[^"]*"|(?!\{\{)[^'"])*?\)\s*-?\}\}\s*)"""
    rf"|(?P<comment>\{{#.*?#\}})|(?P<expression>{_EXPRESSION})",
    re.S,
)
_TAG = re.compile(
    rf"{_COMMENT}|(?P<string>{_STRING}|\"[^\"]*\")|(?P<tag>{_EXPRESSION}|\{{%.*?%\}}|[$@#]\{{[^{{}}]*\}})", re.S
)
_TAG_IN_STRING = re.compile(
    # '{{a,b}}' is an array, and not a tag.
    r"\{\{-?\s*[^\W\d][\w .]*(?:[(|\[][^{}]*)?-?\}\}|\$\{[^\W\d][\w.:]*\}"
)
_STRING_WITH_QUOTES_IN_TAG = re.compile(r"'(\{\{\s*\w[\w.]*\s*\([^{}]*\}\})'")
_PLACEHOLDER = re.compile(
    rf"{_COMMENT}|{_STRING}|\"[^\"]*\"|`[^`]*`|\[[^\[\]]*\]|\{{[^{{}}]*:[^{{}}]*\}}"
    r"|(?<![\w:\")\]$@<])(?P<named>:[^\W\d]\w*|:\d+|[$@]\w+\b(?!\$)|%\(\w+\)s|\{[^\W\d]\w*\})"
    r"|(?:[=<>(,]|\b(?:like|in|between|and|limit|offset)\b)\s*(?P<positional>\?|%s\b)",
    re.I | re.S,
)


def resolve_dbt_tags(sql: str, view: View) -> list[Edit]:
    """Return edits that remove `config()` and Jinja's comments, and put tables in place of `ref()` and `source()`."""
    dialect = view.warehouse.dialect
    edits = []
    for match in _DBT_TAG.finditer(sql):
        if match["config"]:
            edits.append(Edit(*match.span(), "", "dbt's `config()`, which does not affect the query's result"))
        elif match["comment"]:
            edits.append(Edit(*match.span(), "", f"the template comment `{match[0]}`"))
        elif match["expression"] and len(tables := _find_dbt_tables(match[0], view)) == 1:
            table = make_table_ref(tables[0], dialect).sql(dialect.name)
            edits.append(Edit(*match.span(), table, "the table of that name"))
    return edits


def find_template_tags(sql: str, view: View) -> list[Issue]:
    """Return an error for each tag that a template would fill in. One inside a string counts, although it would run."""
    tags = []
    for match in _TAG.finditer(_STRING_WITH_QUOTES_IN_TAG.sub(r"\1", sql)):
        if match["tag"]:
            tags.append(match["tag"])
        elif match["string"]:
            tags += _TAG_IN_STRING.findall(match["string"])
    return [_describe_tag(" ".join(tag.split()), view) for tag in dict.fromkeys(tags)]


def find_placeholders(sql: str) -> list[Issue]:
    """Return an error for each `:name`, `$1` and the like. Some engines have such syntax, so test only failed SQL."""
    placeholders = (match["named"] or match["positional"] for match in _PLACEHOLDER.finditer(sql))
    return [_describe_variable(placeholder) for placeholder in dict.fromkeys(placeholders) if placeholder]


def _find_dbt_tables(tag: str, view: View) -> list[KnownTable]:
    """Return the tables that a `ref()` or a `source()` may stand for. Neither says for certain in which schema."""
    source = _SOURCE.fullmatch(tag)
    reference = source or _REF.fullmatch(tag)
    if not reference:
        return []
    if source and (table := view.lookup_table(source[1], source[2])):
        return [table]
    labels = [label for label in view.list_table_names() if label.rpartition(".")[2].lower() == reference[2].lower()]
    tables = list(filter(None, map(view.find_table, labels)))
    if source:
        return [table for table in tables if not table.built_from]
    return [table for table in tables if table.built_from] or tables


def _describe_tag(tag: str, view: View) -> Issue:
    if reference := _SOURCE.fullmatch(tag) or _REF.fullmatch(tag):
        if tables := _find_dbt_tables(tag, view):
            options = " or ".join(f"`{table.schema}.{table.name}`" for table in tables)
            return Issue("error", "unknown_table", f"`{tag}` could be {options}. Write the one that you mean.")
        suggestion = suggest_similar_names(reference[2], view.list_table_names())
        return Issue("error", "unknown_table", f"I found no table for `{tag}`.{suggestion} Write the table's name.")
    if tag.startswith("{%"):
        return Issue("error", "parameter", f"`{tag}` is template code, which I cannot run. Send the compiled SQL.")
    return _describe_variable(tag)


def _describe_variable(variable: str) -> Issue:
    message = f"`{variable}` is a template variable, and I do not know its value. Write the value in its place."
    return Issue("error", "parameter", message)
