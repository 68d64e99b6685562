"""Drafts logical plans for a question and merges them into one.

The planner is not shown the schema, so that a table with a similar name cannot mislead it.
"""

from pydantic import BaseModel

from agents.llm.tool_loop import ToolLoop
from agents.prompts import render_prompt, wrap_data
from agents.writer.explorer.probe_log import Exploration, map_in_parallel

DIRECTIONS = ("backwards", "forwards")
"""One plan is sketched by reasoning in each direction."""


class Sketch(BaseModel):
    steps: list[str]


class PlanStep(BaseModel):
    action: str
    routes: list[str]  # Different ways in which the data might support the step.
    keywords: list[str]


class Plan(BaseModel):
    steps: list[PlanStep] = []
    doubts: list[str] = []

    def __str__(self) -> str:
        lines = []
        for number, step in enumerate(self.steps, 1):
            routes = f" (ways: {'; '.join(step.routes)})" if step.routes else ""
            lines.append(f"{number}. {step.action}{routes}")
        lines += [f"Open: {doubt}" for doubt in self.doubts]
        return "\n".join(lines)

    @property
    def keywords(self) -> str:
        """The keywords of all steps, as text to search with."""
        return ", ".join(keyword for step in self.steps for keyword in step.keywords)


def sketch_plans(exploration: Exploration) -> list[str]:
    """Return independent plans for the question, each as a numbered list."""
    exploration.run.report_step("planning the answer")

    def sketch_plan(direction: str) -> str:
        loop = ToolLoop(exploration.run, "linker", "explorer/plan", Sketch)
        sketch = loop.send(render_prompt("explorer/outlook", outlook=direction), *exploration.format_question())
        return "\n".join(f"{number}. {step}" for number, step in enumerate(sketch.steps, 1))

    return map_in_parallel(sketch_plan, DIRECTIONS)


def merge_sketches(exploration: Exploration, sketches: list[str]) -> Plan:
    """Ask the LLM for the consensus of several plans."""
    loop = ToolLoop(exploration.run, "linker", "explorer/merge_plans", Plan)
    return loop.send(*(wrap_data("plan", sketch) for sketch in sketches), *exploration.format_question())
