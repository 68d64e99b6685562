"""Runs the writer's loop, and decides whether exploring the data could improve its answer."""

from typing import NamedTuple

from agents.core.answer import Answer
from agents.core.question import Question
from agents.core.run_context import RunContext
from agents.llm.errors import LLMError
from agents.llm.tool_loop import ToolLoop
from agents.prompts import render_prompt, wrap_data, wrap_question
from agents.results.number_check import strip_unsourced_numbers
from agents.writer.briefing import build_briefing
from agents.writer.loop.assemble import Assembly
from agents.writer.loop.reply import WriterReply
from agents.writer.loop.tools import WriterTools
from agents.writer.sql_reply import answer_with_failure, answer_without_query, select_fixable
from agents.writer.table_selection import select_tables


class FirstTry(NamedTuple):
    """The answer of step 3."""

    answer: Answer
    needs_exploring: bool = False


def answer_with_tool_loop(question: Question, run: RunContext) -> FirstTry:
    """Have the model run queries and word the answer. A reply that its results do not bear out goes back once."""
    prompt, definitions = build_briefing(question, select_tables(question, run), run)
    prompt += [wrap_data("notes", question.notes), run.date_context, wrap_question(question.text)]
    tools = WriterTools(question.text, run, definitions)
    writer = ToolLoop(run, "writer", "writer", WriterReply, tools.list_tools())
    run.report_step("writing the query")

    def ask(*parts: str) -> Assembly:
        reply = writer.send(*parts)
        return Assembly(question.text, reply, tools, run, "\n".join([*prompt, *writer.tool_results]))

    assembly = ask(*prompt)
    if assembly.reply.outcome == "answer" and (faults := assembly.list_faults()):
        run.report_step("checking the answer")
        try:
            assembly = ask(wrap_data("faults", "\n".join(faults)), render_prompt("mend_reply"))
        except LLMError:
            if not assembly.parts:
                raise

    reply = assembly.reply
    if reply.outcome != "answer":
        text = strip_unsourced_numbers(reply.text, assembly.seen)
        return FirstTry(answer_without_query(reply.outcome, text, reply.suggestions))
    if not assembly.parts:
        return FirstTry(answer_with_failure(tools.last_failure), needs_exploring=True)
    answer = assembly.build()
    return FirstTry(answer, _is_unsettled(answer, reply))


def _is_unsettled(answer: Answer, reply: WriterReply) -> bool:
    """Return whether there is a doubt that the data could settle, or a warning on written SQL that got no answer.

    An exploration writes one query, so it cannot improve an analysis.
    """
    if len(answer.sections) > 1 or not answer.query or not answer.result:
        return False
    if reply.doubt:  # It knows what is open, and says whether the data can help.
        return reply.doubt.data_can_settle
    answered = {warning.code for warning in reply.answered_warnings}
    unanswered = [issue for issue in select_fixable(answer.query.issues) if issue.code not in answered]
    return answer.trust == "generated" and bool(unanswered)
