"""The form that saves a proposed metric, and the view that confirms it."""

from bot.render.blocks import kit
from bot.render.blocks.kit import Block
from kg.proposals.proposal import Proposal

ANSWER_METRIC_FORM = "answer_metric"
PROPOSED_METRIC_FORM = "proposed_metric"
_TITLE = "Save as metric"
_MAX_NAME_LENGTH = 100
_MAX_DESCRIPTION_LENGTH = 500


def render_metric_form(form_name: str, proposal: Proposal, inputs: dict[str, str], error: str = "") -> Block:
    """Render the form, with what was typed before or else with the proposed name."""
    name = inputs.get("name", proposal.name.replace("_", " "))
    description = inputs.get("description", proposal.metric.description)
    blocks = [
        *kit.paragraph(f"✖ {error}" if error else ""),
        *kit.code(proposal.definition),
        *kit.small_print(proposal.evidence),
        *(block for caution in proposal.cautions for block in kit.paragraph(f"⚠️ {caution}")),
        kit.text_input(
            "name", "Its name, as people will ask", example="net sales", max_length=_MAX_NAME_LENGTH, value=name
        ),
        kit.text_input(
            "description",
            "What it means",
            example="Sales after refunds",
            max_length=_MAX_DESCRIPTION_LENGTH,
            value=description,
        )
        | {"optional": True},
        *kit.small_print("Anyone can then ask for it by any period or dimension, and the answer is labelled governed."),
    ]
    return kit.form(form_name, _TITLE, blocks, submit="Save")


def render_metric_progress(text: str) -> Block:
    return kit.modal(_TITLE, kit.paragraph(text))
