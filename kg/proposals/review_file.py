"""Writes proposals as a model file, with the evidence for each part in comments."""

import io
import textwrap
from collections.abc import Iterable, Iterator, Mapping

from ruamel.yaml import YAML

from kg.proposals.proposal import Proposal, merge_specs
from kg.proposals.proposer import Proposer
from kg.semantic.spec import Entity, ModelSpec

LINE_WIDTH = 120
_HEADER = """\
# Proposed by askwell. Check each metric, delete those that you do not want, and import this file.
# Answers that use it are then labelled as governed.
# Later proposals leave out what is here, so save them to another file."""


def write_review_file(proposals: list[Proposal], samples: Mapping[str, str], proposer: Proposer) -> str:
    """Return YAML that imports as it is. `samples` has a sentence on each metric's value, by its proposal's key."""
    dimensions = ModelSpec(entities=proposer.parts.list_missing_dimensions())
    spec = merge_specs([*(proposal.spec for proposal in proposals), dimensions])
    metrics: list[str] = []
    for proposal in proposals:
        evidence = f"From {proposal.evidence}. {samples.get(proposal.key, '')}"
        metrics += _comment([evidence, *proposal.origins, *proposal.cautions], 2)
        metrics += _write_item(proposal.metric.dump_definition(), 2)
    filters: list[str] = []
    for named in spec.filters:
        filters += _comment([f"From {proposer.filter_evidence[named.name]}: most of those on {named.entity}."], 2)
        filters += _write_item(named.dump_definition(), 2)
    sections = {
        "metrics": metrics,
        "filters": filters,
        "entities": [line for entity in spec.entities for line in _write_entity(entity, proposer)],
        "relationships": [f"  - {_write_inline(step.dump_definition())}" for step in spec.relationships],
    }
    blocks = ["\n".join([f"{name}:", *lines]) for name, lines in sections.items() if lines] or ["metrics: []"]
    return "\n\n".join([_HEADER, *blocks]) + "\n"


def _write_entity(entity: Entity, proposer: Proposer) -> Iterator[str]:
    fields = entity.dump_definition()
    fields.pop("attributes", None)
    if proposer.parts.is_overlay(entity):
        del fields["table"]
    yield from _write_item(fields, 2)
    if entity.attributes:
        yield "    attributes:"
    for attribute in entity.attributes:
        line = f"      - {_write_inline(attribute.dump_definition())}"
        remark = _make_printable(proposer.parts.describe_attribute(entity, attribute))
        if len(f"{line}  # {remark}") > LINE_WIDTH:
            yield from _comment([remark], 6)
            yield line
        else:
            yield f"{line}  # {remark}" if remark else line


def _write_item(fields: dict[str, object], indent: int) -> list[str]:
    has_list = any(isinstance(value, list) for value in fields.values())
    return textwrap.indent(_dump([fields], None if has_list else False), " " * indent).splitlines()


def _write_inline(fields: dict[str, object]) -> str:
    return _dump(fields, True).strip()


def _dump(value: object, flow_style: bool | None) -> str:
    """Return YAML. A `flow_style` of None puts only the innermost collections on one line."""
    writer = YAML()
    writer.default_flow_style = flow_style
    writer.width = 10_000
    output = io.StringIO()
    writer.dump(value, output)
    return output.getvalue()


def _comment(texts: Iterable[str], indent: int) -> list[str]:
    start = f"{' ' * indent}# "
    wrapper = textwrap.TextWrapper(LINE_WIDTH, initial_indent=start, subsequent_indent=start, break_on_hyphens=False)
    return [line for text in texts for line in wrapper.wrap(_make_printable(text))]


def _make_printable(text: str) -> str:
    """Replace line breaks and control characters, so that a stored value cannot end its comment."""
    return "".join(character if character.isprintable() else " " for character in text).strip()
