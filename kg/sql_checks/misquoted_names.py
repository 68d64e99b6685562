"""Find names in double quotes, on an engine that reads those as text and would answer without complaint."""

from sqlglot import exp

from kg.view import View


def find_misquoted_names(tree: exp.Expr, sql: str, view: View) -> list[exp.Literal]:
    """Return the texts in double quotes that can only be meant as names. `tree` must be parsed from `sql`.

    If there is one, the query was written for another engine, and so each column's name in double quotes counts.
    """
    texts = [node for node in tree.find_all(exp.Literal) if node.is_string and _is_in_double_quotes(node, sql)]
    if not texts:
        return []
    columns = {column.name.lower() for table in view.find_referenced_tables(tree) for column in table.columns}
    likely = [text for text in texts if text.name.lower() in columns and not _is_compared_with_column(text)]
    pointless = [text for text in texts if _is_pointless_as_text(text)]
    are_certain = pointless or any(isinstance(text.parent, exp.Select | exp.Binary | exp.Predicate) for text in likely)
    return list({id(text): text for text in [*pointless, *likely]}.values()) if are_certain else []


def _is_in_double_quotes(text: exp.Literal, sql: str) -> bool:
    return "start" in text.meta and sql[text.meta["start"]] == '"'


def _is_compared_with_column(text: exp.Literal) -> bool:
    return isinstance(text.parent, exp.Predicate) and text.parent.find(exp.Column) is not None


def _is_pointless_as_text(text: exp.Literal) -> bool:
    use = text.parent.parent if isinstance(text.parent, exp.Distinct) else text.parent
    return isinstance(use, exp.Sum | exp.Avg | exp.Min | exp.Max | exp.Count | exp.Group | exp.Ordered)
