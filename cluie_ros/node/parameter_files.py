"""Finds the faults in a parameter file that ROS ignores in silence, or names only by an error code."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from cluie_ros.base.errors import CluieError
from cluie_ros.stream.parameters import Parameters, is_ours

MAX_BYTES = 1 << 20
_DEEPEST = 4  # levels of a parameter's name
SECTION = "ros__parameters"
LAYOUT = f"expected '/**:', below it '{SECTION}:', and below that the parameters, each level indented with spaces"


class _RosLoader(yaml.SafeLoader):
    """Reads YAML as ROS does: 1e-3 is a number, and the tuples that launch_ros writes are lists."""


_RosLoader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[\d.]+[eE][-+]?\d+$"), list("-+.0123456789")
)
_RosLoader.add_constructor("tag:yaml.org,2002:python/tuple", _RosLoader.yaml_constructors["tag:yaml.org,2002:seq"])


def _sections(tree: Any, strays: list[str], name: str = "") -> dict[str, dict[str, Any]]:
    """The names of whatever lies in no section are added to `strays`."""
    if not isinstance(tree, dict):
        strays.append(name or str(tree))
        return {}
    found: dict[str, dict[str, Any]] = {}
    for key, below in tree.items():
        if key != SECTION:
            for pattern, values in _sections(below, strays, f"{name}/{str(key).strip('/')}").items():
                found[pattern] = found.get(pattern, {}) | values
        elif name and isinstance(below, dict):
            found[name] = {str(parameter): value for parameter, value in below.items()}
        else:
            strays.append(f"{name}/{SECTION}")
    return found


def _matches(pattern: str, node: str) -> bool:
    parts = ({"**": r"(/\w+)*", "*": r"/\w+"}.get(part, f"/{re.escape(part)}") for part in pattern.split("/")[1:])
    return bool(re.fullmatch("".join(parts), node))


def read_sections(path: Path, strays: list[str] | None = None) -> dict[str, dict[str, Any]]:
    """The parameters, by the pattern of the nodes that they are for. Unless `strays` is given, one is an error."""
    found = [] if strays is None else strays
    try:
        if path.stat().st_size > MAX_BYTES:
            raise CluieError(f"{path} is past the limit of {MAX_BYTES >> 20} MiB for a parameter file")
        sections = _sections(yaml.load(path.read_bytes(), _RosLoader) or {}, found)
    except OSError as error:
        raise CluieError(f"can't read the parameter file {path}: {error.strerror}") from error
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        place = getattr(error, "problem_mark", None)  # its own text quotes the line, which may hold a password
        reason = f"{getattr(error, 'problem', '')}, at line {place.line + 1}" if place else " ".join(str(error).split())
        raise CluieError(f"{path} is not valid YAML: {reason}; {LAYOUT}") from error
    if found and strays is None:
        raise _stray(path, found[0])
    return sections


def _stray(path: Path, name: str) -> CluieError:
    if name.endswith(f"/{SECTION}"):
        return CluieError(f"{path} has a {SECTION} that is empty or under no node; {LAYOUT}")
    return CluieError(f"{path} has '{name}' outside any {SECTION}; {LAYOUT}")


class Addressed(NamedTuple):
    """What a file gives one node."""

    values: dict[str, Any]  # ROS's own too, and any name at all from a section that names the node
    foreign: list[str]  # names that are none of ours, from sections that many nodes share


def _dotted(values: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """ROS reads `front: {mask: ...}` as `front.mask`."""
    for key, value in values.items():
        if isinstance(value, dict) and not is_ours(name := f"{prefix}{key}") and name.count(".") < _DEEPEST:
            yield from _dotted(value, f"{name}.")
        else:
            yield f"{prefix}{key}", value


def read_addressed(path: Path, node: str, cameras: object = ()) -> Addressed:
    """Raises if none of the file is for the node of that full name. Other nodes' sections may hold anything."""
    strays: list[str] = []
    sections = read_sections(path, strays)
    ours = {pattern: values for pattern, values in sections.items() if _matches(pattern, node)}
    for name in strays:
        if not sections or any(_matches(name.rsplit("/", depth)[0], node) for depth in (1, 2)):
            raise _stray(path, name)
    if not ours:
        raise CluieError(f"{path} is for {', '.join(sections) or 'no node'}, and this node is {node}; {LAYOUT}")
    found = Addressed({}, [])
    cameras = cameras or next((values["cameras"] for values in reversed(ours.values()) if values.get("cameras")), ())
    own = Parameters().changed({"cameras": cameras}).own_names()
    for pattern, values in ours.items():
        for name, value in _dotted(values):
            if pattern.endswith("*") and not (is_ours(name) or name in own):
                found.foreign.append(name)
            elif value is None:
                raise CluieError(f"{path} gives {name} no value; give it one, or remove its line")
            else:
                found.values[name] = value
    return found
