"""What the launch file's arguments mean. It is all here, where it can be tested with no `launch` installed."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cluie_ros.base.errors import CluieError
from cluie_ros.base.schema import expect
from cluie_ros.correction.maps import load_map
from cluie_ros.correction.masks import open_mask
from cluie_ros.node.bringup import Parent
from cluie_ros.node.middleware import Middleware
from cluie_ros.node.parameter_files import Addressed, read_addressed
from cluie_ros.pilot.addresses import public
from cluie_ros.pilot.link import check_addresses
from cluie_ros.stream.parameters import ROS_OWNED, RULES, Parameters, near_miss
from cluie_ros.weights import load_weights

PREFIX = "cluie_"
PASSED_ON = tuple(dict.fromkeys(("backend", "weights", "size", *RULES)))  # the commonest first, for --show-args
PLAIN = {  # name: (default, description)
    "image": ("image_raw", "The camera's topic; camera_info is read from beside it."),
    "range": ("range", "The altimeter's sensor_msgs/Range, for a survey map."),
    "output": ("enhanced/image", "The enhanced topic; the other outputs go beside it."),
    "config": ("default", "default, bluerov2, jetson, topside, or a parameter file."),
    "namespace": ("", "The node's namespace."),
    "name": ("enhancer", "The node's name."),
    "respawn": ("true", "Start the node again if it ends."),
    "use_sim_time": ("", "Stamp diagnostics with /clock."),
    **{name: ("", f"{RULES[name].description} Overrides the config.") for name in PASSED_ON},
}
ARGUMENTS = PLAIN | {PREFIX + name: ("", f"As {name}, under a name that no other launch file has.") for name in PLAIN}
# Parents have always been able to set these by declaring them. The others count only where they are meant for us.
INHERITED = {
    "image",
    "config",
    "respawn",
    "use_sim_time",
    "backend",
    "weights",
    "size",
    "strength",
    "mode",
    "transport",
}
INHERITED |= {"cameras", "stereo"}
LOG_OUTPUTS = ("screen", "log", "both", "own_log", "full")  # what `output` means to most launch files
NAME = r"[A-Za-z_]\w*"
SHAPES = {"name": NAME, "namespace": rf"/?({NAME}(/{NAME})*/?)?", "image": r"[~/]*[A-Za-z_{][\w/{}]*"}


@dataclass(frozen=True)
class Plan:
    name: str
    namespace: str  # in full
    config: Path
    overrides: dict[str, Any]  # from the arguments
    remappings: list[tuple[str, str]]
    environment: dict[str, str]
    respawn: bool
    parameters: dict[str, Any] = field(default_factory=dict)  # all that the node is given, the overrides too
    warnings: list[str] = field(default_factory=list)


def _switch(name: str, text: str) -> bool:
    expect(text.lower() in ("true", "false", "1", "0"), f"launch argument {name}", text, "true or false")
    return text.lower() in ("true", "1")


def _typed(name: str, text: str) -> Any:
    default = getattr(Parameters, name)
    if isinstance(default, bool):
        return _switch(name, text)
    try:
        return text if isinstance(default, str | tuple) else float(text)
    except ValueError:
        return text  # refused, by name, with the other parameters


def _config(text: str, configs: Path) -> Path:
    shipped = {path.stem: path for path in configs.glob("*.yaml")}
    if not (config := shipped.get(text, Path(os.path.expanduser(text)))).is_file():
        raise CluieError(
            f"there is no config '{config}'; give a parameter file, or one of {', '.join(sorted(shipped))}"
        )
    return config


def _check_files(parameters: Parameters) -> None:
    cameras = parameters.of_cameras()
    if parameters.mode == "cluie" and not all(each.map for each in cameras):
        load_weights(parameters.weights)
    for each in cameras:
        open_mask(each.mask)
        if each.map:
            load_map(each.map)
    check_addresses(parameters)


def _check_value(name: str, value: Any) -> None:
    """Alone, whatever the other parameters are."""
    parameters = Parameters(cameras=("left", "right"), view_port="1").changed({name: value})
    if name in ("weights", "mask", "source", "send_to", "view_port", "allow_origin", "map"):
        _check_files(parameters)


def _check_argument(name: str, text: str, configs: Path) -> None:
    if name in RULES:
        _check_value(name, _typed(name, text))
    elif name == "config":
        _config(text, configs)
    elif name in ("respawn", "use_sim_time"):
        _switch(name, text)
    else:
        expect(re.fullmatch(SHAPES.get(name, SHAPES["image"]), text), f"launch argument {name}", text, "a ROS name")


def _ours(
    arguments: Mapping[str, str], parent: Parent, configs: Path, warnings: list[str]
) -> tuple[dict[str, str], set[str]]:
    """Each argument's value, and the names of those that were only inherited. One that can't be ours is ignored."""
    chosen, inherited = {}, set()
    for name, (default, _) in PLAIN.items():
        text, meant = str(arguments.get(name, default)), parent.meant is None or name in parent.meant
        if prefixed := arguments.get(PREFIX + name):
            text, meant = prefixed, True
        elif text != default and ((name == "output" and text in LOG_OUTPUTS) or not (meant or name in INHERITED)):
            warnings.append(_ignored(name, text, "it is another launch file's own"))
            text = default
        try:
            if text and text != default:
                _check_argument(name, text, configs)
                inherited |= set() if meant else {name}
        except CluieError as error:
            if prefixed or (meant and parent.meant is not None):
                raise
            warnings.append(_ignored(name, text, str(error)))
            text = default
        chosen[name] = text or default
    return chosen, inherited


def _ignored(name: str, text: str, reason: str) -> str:
    return f"{name}:={public(text)} is ignored: {reason}. To set ours, use {PREFIX}{name}."


def _usable(shared: Mapping[str, Any], warnings: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """What SetParameter gives us, and defaults to put over whatever of it can't be meant for us."""
    usable, masked = {}, {}
    for name in RULES.keys() & shared.keys():
        try:
            _check_value(name, shared[name])
            usable[name] = shared[name]
        except CluieError as error:
            warnings.append(f"a parameter that is set for all nodes is ignored: {error}")
            masked[name] = getattr(Parameters, name)
    return usable, masked


def plan(
    arguments: Mapping[str, str], configs: Path, environment: Mapping[str, str], parent: Parent | None = None
) -> Plan:
    """Checks all that it can, since a node that can't start would be respawned for ever.

    From the weakest to the strongest: a shipped config, SetParameter, the user's own config, the arguments.
    """
    parent, warnings = parent or Parent(frozenset(PLAIN)), list[str]()
    chosen, inherited = _ours(arguments, parent, configs, warnings)
    config, namespace = _config(chosen["config"], configs), parent.node_namespace(chosen["namespace"])
    node = f"{namespace.rstrip('/')}/{chosen['name']}"
    try:
        read = read_addressed(config, node, chosen["cameras"])
    except CluieError as error:
        if "config" not in inherited:
            raise
        warnings.append(_ignored("config", chosen["config"], str(error)))
        config, read = configs / "default.yaml", Addressed({}, [])
    warnings += filter(None, map(near_miss, read.foreign))
    for_ros = {name: value for name, value in read.values.items() if name.startswith(ROS_OWNED)}
    configured = {name: value for name, value in read.values.items() if name not in for_ros}
    shared, masked = _usable(parent.shared_values(node), warnings)
    given = {name: _typed(name, chosen[name]) for name in PASSED_ON if chosen[name]}
    values = masked | (configured | shared if chosen["config"] == config.stem else shared | configured) | given
    parameters = Parameters().changed(values)
    _check_files(parameters)

    settled = {name: " ".join(parameters.cameras) if name == "cameras" else parameters.value(name) for name in values}
    overrides = {name: settled[name] for name in given}
    if chosen["use_sim_time"]:
        overrides["use_sim_time"] = _switch("use_sim_time", chosen["use_sim_time"])
    remappings = [
        (PLAIN[name][0], chosen[name]) for name in ("image", "output", "range") if chosen[name] != PLAIN[name][0]
    ]
    if remappings and parameters.cameras:
        raise CluieError(
            "image, output and range name one camera's topics; with cameras, each reads NAMESPACE/image_raw"
        )
    variables, respawn = Middleware(environment).profile_for_the_node(configs), _switch("respawn", chosen["respawn"])
    everything = for_ros | settled | overrides
    return Plan(chosen["name"], namespace, config, overrides, remappings, variables, respawn, everything, warnings)
