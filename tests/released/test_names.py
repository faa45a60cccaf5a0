"""Every name, argument, default, YAML key and flag of the first release is still there. More may come."""

import contextlib
import enum
import importlib.util
import inspect
import io
import json
import symtable
from pathlib import Path, PurePath
from unittest import mock

import pytest
import typer

import vidlabel_data as vd
from tests.released.stored_files import DATASET, STORED, assert_holds, open_samples, recorded
from vidlabel_data.cli import main

IMPORT_PATHS = {
    "video": ["VideoReader"],
    "store": ["Dataset"],
    "spec.documents": [
        "FrameIndex",
        "Label",
        "Manifest",
        "Rational",
        "ReleaseInfo",
        "VideoMetadata",
        "VideoSource",
        "Vocabulary",
    ],
    "errors": [
        "ConfigError",
        "DatasetError",
        "LabelFileError",
        "MissingExtraError",
        "NotSamplesError",
        "StorageError",
        "VideoError",
        "VidlabelError",
        "VidlabelWarning",
    ],
    "cli": ["main"],
}
# The first three take or give objects of classes that were never public. The others are settings of a class.
INTERNAL = {"of_selection", "layout", "pictures", "indent", "writes_nulls"}
MADE_BY_FUNCTIONS = {"Config", "Loader"}
PROTOCOLS = {"__len__", "__iter__", "__getitem__", "__getitems__", "__call__", "__enter__", "__exit__"}


def run_command(*arguments, status=0):
    with contextlib.redirect_stdout(io.StringIO()) as output, pytest.raises(SystemExit) as exit:
        main([str(argument) for argument in arguments])
    assert (exit.value.code or 0) == status
    return output.getvalue()


def plain(value):
    """A default as JSON."""
    if isinstance(value, enum.Enum):
        return value.value
    return json.loads(json.dumps(value, default=lambda x: str(x) if isinstance(x, PurePath) else type(x).__name__))


def parameters(function):
    """How each argument can be given: `at` a position, `by name`, and with which `default` left out."""
    result = {}
    for at, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            result["*" if parameter.kind == parameter.VAR_POSITIONAL else "**"] = {"default": None}
            continue
        result[parameter.name] = facts = {}
        if parameter.kind != parameter.KEYWORD_ONLY:
            facts["at"] = at
        if parameter.kind != parameter.POSITIONAL_ONLY:
            facts["by name"] = True
        if parameter.default is not parameter.empty:
            facts["default"] = plain(parameter.default)
    return result


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("vidlabel_data")


def described(name, thing):
    """One entry for a function or constant. For a class, one more for each public method and property."""
    if not callable(thing):
        return {name: {"value": plain(thing)}}
    if not isinstance(thing, type):
        return {name: {"parameters": parameters(thing)}}
    bases = [x for x in thing.__mro__[1:] if x.__module__ == "builtins" or x.__name__ in (*vd.__all__, "DataLoader")]
    entries = {name: {"bases": {base.__name__: True for base in bases}}}
    if not issubclass(thing, BaseException | dict) and name not in MADE_BY_FUNCTIONS:
        entries[name]["parameters"] = parameters(thing)
    for member in {key for base in filter(is_ours, thing.__mro__) for key in vars(base)} - INTERNAL:
        if member in PROTOCOLS:
            entries[f"{name}.{member}"] = {}
        elif not member.startswith(("_", "model_")):
            value = getattr(thing, member, None)
            entries[f"{name}.{member}"] = (
                {"parameters": parameters(value)} if inspect.isroutine(value) and callable(value) else {}
            )
    return entries


def python_names():
    things = {name: getattr(vd, name) for name in vd.__all__}
    things["Transaction"] = importlib.import_module("vidlabel_data.store").Transaction
    for path, names in IMPORT_PATHS.items():
        for name in names:
            thing = getattr(importlib.import_module(f"vidlabel_data.{path}"), name)
            assert things.setdefault(name, thing) is thing
    return dict(sorted(entry for name, thing in things.items() for entry in described(name, thing).items()))


def commands():
    with mock.patch.object(typer.Typer, "__call__", autospec=True) as call:
        main([])
    group = typer.main.get_command(call.call_args.args[0])
    result = {}
    for name, command in {"": group, **group.commands}.items():
        flags, position = {}, 0
        for parameter in command.params:
            facts = {"several": parameter.multiple or parameter.nargs != 1}
            facts |= {} if parameter.required else {"default": plain(parameter.default)}
            if parameter.param_type_name == "argument":
                flags[f"argument {position}"], position = facts, position + 1
            else:
                flags |= dict.fromkeys(
                    parameter.opts + parameter.secondary_opts, facts | {"is_flag": parameter.is_flag}
                )
        result[f"vidlabel-data {name}".strip()] = {"parameters": flags}
    return result


def yaml_keys():
    """Each key of a config, with the kinds of value and the words that it takes."""
    schema, keys = json.loads(run_command("schema", "config")), {}

    def walk(node, path):
        node = schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        words = node.get("enum") or ([node["const"]] if "const" in node else [])
        takes = [f"word {word}" for word in words] or [node.get("type")]
        keys.setdefault(path, {}).update(dict.fromkeys(filter(None, takes), True))
        for inner in [*node.get("anyOf", []), node.get("items"), node.get("additionalProperties")]:
            if isinstance(inner, dict):
                walk(inner, path)
        for key, inner in node.get("properties", {}).items():
            walk(inner, f"{path}.{key}")

    walk(schema, "yaml")
    return keys


def results():
    """The defaults in force, and the keys of what is reported."""
    clips = open_samples(length=2, follow=True, output_size=(8, 8), videos=["bob_2"])
    loader, sampler = vd.make_loader(clips), vd.BatchSampler(clips)
    described, release = open_samples().describe(), vd.Dataset.open(DATASET).release()
    attributes = [
        (clips, ["transform", "clip"]),
        (loader, ["dataset", "batch_size", "drop_last", "sampler", "batch_sampler", "skipped", "options"]),
        (sampler, ["dataset", "batch_size", "drop_last", "sampler", "options"]),
        (release, ["release_id", "info", "vocab", "table_hash"]),
        (vd.Dataset.open(DATASET), ["root"]),
        (vd.Augment([]), ["transforms", "min_visibility"]),
        (vd.VideoReader(DATASET / "footage" / "ann_1.mp4").timeline, ["times_s", "run_starts", "slow_reason"]),
    ]
    return {
        "describe": described | {"versions": dict.fromkeys(described["versions"], True)},
        "clip and follow defaults": [clips.describe()["clip"], clips.describe()["options"]["follow"]],
        "loader defaults": loader.options.model_dump(mode="json"),
        "sampler defaults": sampler.options.model_dump(mode="json"),
        "report": keys_of(loader.report()),
        "sampler report": {key: hasattr(sampler.report(), key) for key in loader.report()["planned"]},
        "attributes": [{x: hasattr(thing, x) for x in names} for thing, names in attributes],
        "check --json": keys_of(
            json.loads(run_command("check", STORED / "run.yaml", "--json", status=1))
        ),  # splits overlap
        "info --json": keys_of(json.loads(run_command("info", DATASET, "--json"))),
    }


def keys_of(value):
    return {key: keys_of(inner) for key, inner in value.items()} if isinstance(value, dict) else {}


PARTS = {"python": python_names, "command": commands, "config": yaml_keys, "result": results}


def record():
    return {f"{part}: {name}": value for part, look in PARTS.items() for name, value in look().items()}


@pytest.mark.parametrize("part", PARTS)
def test_what_was_released_is_still_there(part):
    now = {f"{part}: {name}": value for name, value in PARTS[part]().items()}
    then = {name: value for name, value in recorded("names").items() if name.startswith(f"{part}: ")}
    assert then
    assert_holds(now, then, "names")
    for name, entry in then.items():
        if "parameters" in entry:
            added = {key: x for key, x in now[name]["parameters"].items() if key not in entry["parameters"]}
            assert all("default" in x for x in added.values()), f"{name} needs one of {list(added)}, which are new"


def test_the_trainer_keeps_its_import_path():
    """Read, not imported: transformers takes longer to load than all these tests take."""
    path = importlib.util.find_spec("vidlabel_data.loading.hugging_face").origin
    assert "Trainer" in symtable.symtable(Path(path).read_text(), path, "exec").get_identifiers()
