"""Prints what programs can lean on in the cluie_ros that is importable. released_*.json are this, for each release."""

import argparse
import ast
import dataclasses
import importlib
import inspect
import json
from pathlib import Path

import cluie_ros

COMMANDS = (
    "stream",
    "enhance",
    "evaluate",
    "score",
    "explain",
    "train",
    "bench",
    "doctor",
    "demo",
    "build_engine",
    "export_onnx",
)


def defined(body):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in getattr(node, "targets", None) or [node.target]:
                yield from (each.id for each in ast.walk(target) if isinstance(each, ast.Name))


def arguments(value):
    ours = (inspect.isfunction(value) or inspect.isclass(value)) and value.__module__.startswith("cluie_ros")
    try:
        return list(inspect.signature(value).parameters) if ours else []
    except ValueError:  # an exception has no signature
        return []


def flags(command):
    parser = argparse.ArgumentParser()
    importlib.import_module(f"cluie_ros.cli.{command}").configure(parser)
    return sorted(parser._option_string_actions)


def names(module):
    found = {}
    for name in (*defined(ast.parse(inspect.getsource(module) or "").body), *getattr(module, "__all__", ())):
        if not name.startswith("_"):
            found[name] = " ".join(arguments(value := getattr(module, name)))
            if inspect.isclass(value) and value.__module__ == module.__name__:
                members = {key: getattr(value, key) for key in vars(value) if not key.startswith("_")}
                found |= {f"{name}.{key}": " ".join(arguments(each)) for key, each in members.items() if callable(each)}
    return found


if __name__ == "__main__":
    from cluie_ros.node.launching import ARGUMENTS
    from cluie_ros.stream.parameters import Parameters

    root = Path(cluie_ros.__file__).parent
    paths = (file.relative_to(root.parent).with_suffix("") for file in sorted(root.rglob("*.py")))
    modules = [".".join(path.parts).removesuffix(".__init__") for path in paths if path.name != "__main__"]
    surface = {module: names(importlib.import_module(module)) for module in modules}
    surface |= {f"flags of {command}": flags(command) for command in COMMANDS}
    surface |= {"parameters": dataclasses.asdict(Parameters()), "launch arguments": list(ARGUMENTS)}
    print("{\n" + ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in surface.items()) + "\n}")
