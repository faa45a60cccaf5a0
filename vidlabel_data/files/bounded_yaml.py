"""Reading YAML whose nesting, aliases and merge keys are measured before any value is built."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

from vidlabel_data.limits import DEPTH, check_nesting


def load_yaml(
    text: str, where: Path, error: type[Exception], constructor: type[SafeConstructor] = SafeConstructor
) -> tuple[Any, Node | None]:
    """The document's value, and its root node with the merge keys resolved. Any fault is raised as `error`."""

    class Measuring(constructor):  # type: ignore[misc, valid-type]
        def construct_document(self, node: Node) -> Any:
            check_nesting(node, str(where), error, _content)
            return super().construct_document(node), node

    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = Measuring
    try:
        return yaml.load(text) or (None, None)
    except error:
        raise
    except RecursionError:
        raise error(f"{where} is nested too deeply, over the limit of {DEPTH.most} levels. Flatten it.") from None
    # The others are for such as the number `0x_`, a list of lists as a key, `!!bool maybe` and `%YAML 1.3`.
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError) as fault:
        mark, problem = getattr(fault, "problem_mark", None), getattr(fault, "problem", fault)
        line = f", line {mark.line + 1}" if mark else ""
        hint = "Indent with spaces, and quote text that begins with '*' or holds ': '."
        raise error(f"{where}{line} is not valid YAML: {problem!s:.300}. {hint}") from None


def _content(node: Node) -> Any:
    return [part for pair in node.value for part in pair] if isinstance(node, MappingNode) else node.value
