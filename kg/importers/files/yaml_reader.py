"""Parse YAML within limits on its depth and its aliases, keeping codes such as 007 as they are written."""

from collections.abc import Iterator
from contextlib import suppress

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

MAX_YAML_BYTES = 3_000_000
MAX_YAML_DEPTH = 50
MAX_ALIAS_BYTES = 1_000_000
"""How much a document may grow when its aliases are written out."""
_BYTES_PER_NODE = 8
"""What a value counts for besides its text, so that empty ones are not free."""
_TOO_DEEP = f"it is nested more than {MAX_YAML_DEPTH} levels deep. Flatten it"
_TAG_PREFIX = "tag:yaml.org,2002:"


def iter_yaml_documents(text: str) -> Iterator[object]:
    """Yield each document, with the lines of its mappings and lists. Raises `YAMLError`."""
    reader = YAML()
    reader.Composer = _ShallowComposer
    for root in reader.compose_all(text):
        _DocumentWalker().visit(root, depth=1)
        yield YAML().constructor.construct_document(root)


class _ShallowComposer(Composer):
    """Stops reading as soon as the text nests too deeply, because each further level is slower to scan."""

    _level = 0

    def compose_node(self, parent: object, index: object) -> object:
        if self._level >= MAX_YAML_DEPTH:
            raise MarkedYAMLError(problem=_TOO_DEEP, problem_mark=self.parser.peek_event().start_mark)
        self._level += 1
        node = super().compose_node(parent, index)
        self._level -= 1
        return node


class _DocumentWalker:
    """Visits each node of a document once, however many aliases refer to it."""

    def __init__(self) -> None:
        self._sizes: dict[int, int] = {}
        self._alias_bytes = 0

    def visit(self, node: Node, depth: int) -> int:
        """Return a node's size with its aliases written out. Raises `YAMLError` at a limit."""
        if id(node) in self._sizes:
            self._alias_bytes += self._sizes[id(node)]
            if self._alias_bytes > MAX_ALIAS_BYTES:
                problem = f"its aliases repeat more than {MAX_ALIAS_BYTES:,} bytes. Use fewer aliases within aliases"
                raise MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
            return self._sizes[id(node)]
        if depth > MAX_YAML_DEPTH:  # An alias is inside its own anchor.
            raise MarkedYAMLError(problem=_TOO_DEEP, problem_mark=node.start_mark)
        if isinstance(node, ScalarNode):
            if _would_lose_spelling(node):
                node.tag = f"{_TAG_PREFIX}str"
            size = len(node.value)
        else:
            children = [child for pair in node.value for child in pair] if isinstance(node, MappingNode) else node.value
            size = sum(self.visit(child, depth + 1) for child in children)
        self._sizes[id(node)] = size + _BYTES_PER_NODE
        return self._sizes[id(node)]


def _would_lose_spelling(node: ScalarNode) -> bool:
    """Return whether YAML takes a scalar for a time, or for a number that prints differently: 007, 1.10, 1E3."""
    kind = str(node.tag).removeprefix(_TAG_PREFIX)
    if kind not in ("int", "float"):
        return kind == "timestamp"
    with suppress(ValueError):
        return bool(node.value != str(int(node.value) if kind == "int" else float(node.value)))
    return True
