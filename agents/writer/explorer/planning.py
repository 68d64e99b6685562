"""Logical plans that name no table, merged into one. Seeing no schema keeps a look-alike name from steering them."""

from pydantic import BaseModel

from agents.llm.tool_loop import ToolLoop
from agents.prompts import render_prompt, wrap_data
from agents.writer.explorer.probe_log import Exploration, map_in_parallel

OUTLOOKS = ("backwards", "forwards")


class Sketch(BaseModel):
    steps: list[str]


class PlanStep(BaseModel):
    action: str
    routes: list[str]
    keywords: list[str]


class Plan(BaseModel):
    steps: list[PlanStep] = []
    doubts: list[str] = []

    def __str__(self) -> str:
        steps = (
            f"{at}. {step.action}" + (f" (ways: {'; '.join(step.routes)})" if step.routes else "")
            for at, step in enumerate(self.steps, 1)
        )
        return "\n".join([*steps, *(f"Open: {doubt}" for doubt in self.doubts)])

    @property
    def keywords(self) -> str:
        return ", ".join(word for step in self.steps for word in step.keywords)


def make_plan(lab: Exploration) -> tuple[Plan, list[str]]:
    """The consensus, and the plans that went into it."""
    lab.run.report_step("planning the answer")

    def sketch(outlook: str) -> str:
        chat = ToolLoop(lab.run, "linker", "explorer/plan", Sketch)
        steps = chat.send(render_prompt("explorer/outlook", outlook=outlook), *lab.format_question()).steps
        return "\n".join(f"{at}. {step}" for at, step in enumerate(steps, 1))

    sketches = map_in_parallel(sketch, OUTLOOKS)
    merging = ToolLoop(lab.run, "linker", "explorer/merge_plans", Plan)
    return merging.send(*(wrap_data("plan", it) for it in sketches), *lab.format_question()), sketches
