"""Finds the faults in a parameter file that ROS passes over in silence, or names only by an error code."""

import re
from pathlib import Path
from typing import Any

import yaml

from cluie_ros.errors import CluieError
from cluie_ros.node.parameters import ROS_OWNED

MAX_BYTES = 1 << 20
SECTION = "ros__parameters"
LAYOUT = f"expected '/**:', below it '{SECTION}:', and below that the parameters, each level indented with spaces"


class _RosLoader(yaml.SafeLoader):
    """Reads 1e-3 as a number, as ROS does and YAML 1.1 doesn't."""


_RosLoader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[\d.]+[eE][-+]?\d+$"), list("-+.0123456789")
)


def _sections(tree: Any, path: Path, name: str = "") -> dict[str, dict[str, Any]]:
    if not isinstance(tree, dict):
        raise CluieError(f"{path} has '{name or tree}' outside any {SECTION}; {LAYOUT}")
    found: dict[str, dict[str, Any]] = {}
    for key, below in tree.items():
        if key != SECTION:
            found |= _sections(below, path, f"{name}/{str(key).strip('/')}")
        elif name and isinstance(below, dict):
            found[name] = {str(parameter): value for parameter, value in below.items()}
            if empty := [parameter for parameter, value in found[name].items() if value is None]:
                raise CluieError(f"{path} gives {empty[0]} no value; give it one, or remove its line")
        else:
            raise CluieError(f"{path} has a {SECTION} that is empty or under no node; {LAYOUT}")
    return found


def _matches(pattern: str, node: str) -> bool:
    parts = ({"**": r"(/\w+)*", "*": r"/\w+"}.get(part, f"/{re.escape(part)}") for part in pattern.split("/")[1:])
    return bool(re.fullmatch("".join(parts), node))


def read_sections(path: Path) -> dict[str, dict[str, Any]]:
    """The parameters, by the pattern of the nodes that they are for."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise CluieError(f"{path} is past the limit of {MAX_BYTES >> 20} MiB for a parameter file")
        return _sections(yaml.load(path.read_bytes(), _RosLoader) or {}, path)
    except OSError as error:
        raise CluieError(f"can't read the parameter file {path}: {error.strerror}") from error
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise CluieError(f"{path} is not valid YAML: {' '.join(str(error).split())}; {LAYOUT}") from error


def read_parameter_file(path: Path, node: str) -> dict[str, Any]:
    """What the file sets for the node of that full name. Raises if none of it is for that node."""
    sections = read_sections(path)
    ours = [parameters for pattern, parameters in sections.items() if _matches(pattern, node)]
    if not ours:
        raise CluieError(f"{path} is for {', '.join(sections) or 'no node'}, and this node is {node}; {LAYOUT}")
    return {name: value for each in ours for name, value in each.items() if not name.startswith(ROS_OWNED)}
