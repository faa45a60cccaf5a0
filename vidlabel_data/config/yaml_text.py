"""YAML as people write it: read to plain values, and edited without touching anything else."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode
from ruamel.yaml.constructor import SafeConstructor

from vidlabel_data.errors import ConfigError
from vidlabel_data.files.bounded_yaml import load_yaml
from vidlabel_data.limits import CONFIG_BYTES

KeyPath = tuple[str, ...]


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
        with path.open("rb") as file:
            data = file.read(CONFIG_BYTES.most + 1)
        CONFIG_BYTES.check(len(data), f"{path} is too large for a config", "Put long lists in list files.")
        return data.decode("utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot read the config {path}: {error.strerror}. Give a YAML file.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def parse_mapping(text: str, where: Path) -> tuple[dict[str, Any], list[KeyPath]]:
    """The values, and the keys that have nothing after them, which YAML reads as `null`."""
    values, root = load_yaml(text, where, ConfigError, _Constructor)
    if not isinstance(values, dict):
        raise ConfigError(f"{where} must hold YAML keys, such as 'dataset: PATH' and 'release: latest'.")
    return values, list(_empty_keys(root))


def _empty_keys(node: Node | None, above: KeyPath = ()) -> Iterator[KeyPath]:
    if isinstance(node, MappingNode):
        # Merged keys come first, and the mapping's own override them.
        for key, value in {key.value: value for key, value in node.value if isinstance(key, ScalarNode)}.items():
            yield from _empty_keys(value, (*above, key))
    elif isinstance(node, ScalarNode) and not node.value and str(node.tag).endswith("null"):
        yield above


def with_value(text: str, key: str, value: str) -> str:
    """Replace the value of a top-level key. Every other character stays."""
    root: Node = YAML(typ="safe", pure=True).compose(text)
    assert isinstance(root, MappingNode)
    node = next((node for name, node in root.value if name.value == key), None)
    if node is None:
        raise ConfigError(f"Write {key!r} as a key of its own at the top level of the config.")
    return text[: node.start_mark.index] + value + text[node.end_mark.index :]
