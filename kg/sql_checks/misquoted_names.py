"""Find names in double quotes, on an engine that reads those as text and would answer without complaint."""

from collections.abc import Iterator

from sqlglot import exp

from kg.schema.issues import Issue
from kg.view import View


def find_misquoted_names(tree: exp.Expr, sql: str, view: View) -> list[exp.Literal]:
    """Return the texts in double quotes that can only be meant as names. `tree` must be parsed from `sql`.

    If there is one, the query was written for another engine, and so each column's name in double quotes counts.
    """
    texts = _list_quoted_texts(tree, sql)
    likely = _select_likely_names(texts, tree, view)
    pointless = [text for text in texts if _is_pointless_as_text(text)]
    if not pointless and not any(isinstance(text.parent, exp.Select) and not _is_label(text) for text in likely):
        return []
    return list({id(text): text for text in [*pointless, *likely]}.values())


def warn_of_quoted_names(tree: exp.Expr, sql: str, view: View) -> Iterator[Issue]:
    """Warn of a column's name in double quotes that may be meant as text, but may as well not be."""
    likely = _select_likely_names(_list_quoted_texts(tree, sql), tree, view)
    for name in dict.fromkeys(text.name for text in likely if not _is_label(text)):
        message = f'`"{name}"` is read as text. If it is the column of that name, leave the quotes out.'
        yield Issue("warning", "quoted_column", message)


def _list_quoted_texts(tree: exp.Expr, sql: str) -> list[exp.Literal]:
    literals = (node for node in tree.find_all(exp.Literal) if node.is_string and "start" in node.meta)
    return [text for text in literals if sql[text.meta["start"]] == '"']


def _select_likely_names(texts: list[exp.Literal], tree: exp.Expr, view: View) -> list[exp.Literal]:
    """Return the texts that are the name of a column, and are not compared with one."""
    tables = view.find_referenced_tables(tree) if texts else []
    columns = {column.name.lower() for table in tables for column in table.columns}
    return [
        text
        for text in texts
        if text.name.lower() in columns
        and not (isinstance(text.parent, exp.Predicate) and text.parent.find(exp.Column))
    ]


def _is_label(text: exp.Literal) -> bool:
    """Return whether a text names the rows of one branch of a UNION, or a column that its SELECT also has unquoted."""
    select = text.parent_select
    if not select:
        return False
    is_output = any(output.unalias() is text for output in select.expressions)
    has_column = any(column.name.lower() == text.name.lower() for column in select.find_all(exp.Column))
    return has_column or (is_output and isinstance(select.parent, exp.SetOperation))


def _is_pointless_as_text(text: exp.Literal) -> bool:
    """Return whether a text is aggregated, grouped or sorted by, used in arithmetic, or compared with no column."""
    use = text.parent.parent if isinstance(text.parent, exp.Distinct) else text.parent
    if isinstance(use, exp.Predicate):
        return text is use.this and not use.find(exp.Column, exp.Func, exp.Query) and not text.name[:1].isdigit()
    if isinstance(use, exp.Add | exp.Sub | exp.Mul | exp.Div):
        return not text.name[:1].isdigit()
    return isinstance(use, exp.Sum | exp.Avg | exp.Min | exp.Max | exp.Count | exp.Group | exp.Ordered)
