"""Logical plans that name no table, merged into one. Seeing no schema keeps a look-alike name from steering them."""

from pydantic import BaseModel

from agents.llm.tool_loop import Chat
from agents.prompts import as_data, render
from agents.writer.explorer.probe_log import Lab, in_parallel

OUTLOOKS = ("backwards", "forwards")


class Sketch(BaseModel):
    steps: list[str]


class Step(BaseModel):
    action: str
    routes: list[str]
    keywords: list[str]


class Plan(BaseModel):
    steps: list[Step] = []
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


def master_plan(lab: Lab) -> tuple[Plan, list[str]]:
    """The consensus, and the plans that went into it."""
    lab.run.step("planning the answer")

    def sketch(outlook: str) -> str:
        chat = Chat(lab.run, "linker", "explorer/plan", Sketch)
        steps = chat.send(render("explorer/outlook", outlook=outlook), *lab.asked()).steps
        return "\n".join(f"{at}. {step}" for at, step in enumerate(steps, 1))

    sketches = in_parallel(sketch, OUTLOOKS)
    merging = Chat(lab.run, "linker", "explorer/merge_plans", Plan)
    return merging.send(*(as_data("plan", it) for it in sketches), *lab.asked()), sketches
