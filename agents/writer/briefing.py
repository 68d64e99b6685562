"""What the model is told before it writes a query. Steps 3 and 4 share it."""

from collections.abc import Collection, Mapping

from agents.core.question import Question
from agents.core.run_context import RunContext
from agents.prompts import wrap_data
from agents.tools import prompt_context
from agents.tools.metric_tools import MetricTools
from kg.search.definitions import find_definitions, find_mined_definitions, find_table_notes
from kg.search.examples import search_examples
from kg.search.metrics import search_metrics
from kg.search.values import find_mentioned_values
from kg.store.glossary import Definition

MAX_EXAMPLES = 4
MAX_METRICS = 5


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
    metrics = search_metrics(question.text, view, MAX_METRICS)
    values = find_mentioned_values(question.search_text, view)
    parts = [
        wrap_data("schemas", prompt_context.format_schemas(columns, view)),
        wrap_data("examples", prompt_context.format_examples(examples, view)),
        wrap_data("metrics", MetricTools(view, run.calendar).format_with_sql(metrics)),
        wrap_data("definitions", prompt_context.format_definitions(definitions)),
        wrap_data("values", prompt_context.format_value_matches(values, view, table_names)),
        prompt_context.format_thread(question.history, view),
        question.output_rules,
    ]
    return parts, definitions
