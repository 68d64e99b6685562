"""What the model is told before it writes a query. Steps 3 and 4 share it."""

from collections.abc import Collection, Mapping

from agents.core.question import Question
from agents.core.run_context import RunContext
from agents.prompts import wrap_data
from agents.tools import prompt_context
from agents.tools.metric_tools import MetricTools, find_likely_metrics, find_touched_metrics, format_metric_line
from agents.writer.table_selection import MAX_TOUCHED_METRICS
from kg.metric_questions.omitted_metrics import describe_omitted_metrics
from kg.search.definitions import find_definitions, find_mined_definitions, find_table_notes
from kg.search.examples import search_examples
from kg.search.values import find_mentioned_values
from kg.semantic.spec import Metric
from kg.store.glossary import Definition

MAX_EXAMPLES = 4
MAX_OMITTED_METRICS = 3


def build_briefing(
    question: Question, columns: Mapping[str, Collection[str] | None], run: RunContext
) -> tuple[list[str], list[Definition]]:
    """Return the prompt parts with all that is known of these tables and the question, and the definitions in them."""
    view = run.view
    table_names = set(columns)
    tables = [table for name in columns if (table := view.find_table(name))]
    definitions = [
        *find_definitions(question.text, view),
        *find_table_notes(tables, view),
        *find_mined_definitions(question.text, view, table_names),
    ]
    examples = search_examples(question.text, view, MAX_EXAMPLES, table_names)
    values = find_mentioned_values(question.search_text, view)
    parts = [
        wrap_data("schemas", prompt_context.format_schemas(columns, view)),
        wrap_data("examples", prompt_context.format_examples(examples, view)),
        wrap_data("metrics", _describe_metrics(question, run)),
        wrap_data("definitions", prompt_context.format_definitions(definitions)),
        wrap_data("values", prompt_context.format_value_matches(values, view, table_names)),
        prompt_context.format_thread(question.history, view),
        question.output_rules,
    ]
    return parts, definitions


def _describe_metrics(question: Question, run: RunContext) -> str:
    """Give the SQL of the metrics that the question touches, the names that a metric query needs, and hints."""
    view = run.view
    tools = MetricTools(view, run.calendar)
    touched = find_touched_metrics(question, view, MAX_TOUCHED_METRICS)
    likely = find_likely_metrics(question, view)
    parts = [
        tools.format_with_sql(touched),
        "\n".join(format_metric_line(element) for element in likely if element not in touched),
        tools.format_dimension_names(element for element in likely if isinstance(element, Metric)),
        "\n".join(describe_omitted_metrics(question.text, view, MAX_OMITTED_METRICS)),
    ]
    return "\n\n".join(part for part in parts if part)
