"""YAML as people write it: read to plain values, and edited without touching anything else."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

from vidlabel_data.errors import ConfigError

MAX_CONFIG_BYTES = 4 * 2**20


class _SpeltInt(int):
    spelling: str


class _SpeltFloat(float):
    spelling: str


class _Constructor(SafeConstructor):
    """Numbers remember their spelling and dates stay text, since either may be an id."""

    def number(self, node: ScalarNode) -> int | float:
        is_int = str(node.tag).endswith("int")
        value = _SpeltInt(self.construct_yaml_int(node)) if is_int else _SpeltFloat(self.construct_yaml_float(node))
        value.spelling = node.value
        return value


_Constructor.add_constructor("tag:yaml.org,2002:int", _Constructor.number)
_Constructor.add_constructor("tag:yaml.org,2002:float", _Constructor.number)
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _Constructor.construct_yaml_str)


def read_text(path: Path) -> str:
    """The file as it is, with its byte order mark and line ends."""
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise ConfigError(f"{path} is over the limit of 4 MiB for a config. Put long lists in list files.")
        return path.read_bytes().decode("utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot read the config {path}: {error.strerror}. Give a YAML file.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def parse_mapping(text: str, where: Path) -> dict[str, Any]:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        values = yaml.load(text)
    except (YAMLError, ValueError) as error:  # the latter for a number such as `0x_`
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        line = f", line {mark.line + 1}" if mark else ""
        hint = "Indent with spaces, and quote text that begins with '*' or holds ': '."
        raise ConfigError(f"{where}{line} is not valid YAML: {problem}. {hint}") from None
    if not isinstance(values, dict):
        raise ConfigError(f"{where} must hold YAML keys, such as 'dataset: PATH' and 'release: latest'.")
    return values


def with_value(text: str, key: str, value: str) -> str:
    """Replace the value of a top-level key. Every other character stays."""
    root: Node = YAML(typ="safe", pure=True).compose(text)
    assert isinstance(root, MappingNode)
    node = next((node for name, node in root.value if name.value == key), None)
    if node is None:
        raise ConfigError(f"Write {key!r} as a key of its own at the top level of the config.")
    return text[: node.start_mark.index] + value + text[node.end_mark.index :]
