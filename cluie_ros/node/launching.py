"""What the launch file's arguments mean. It is all here, where it can be tested with no `launch` installed."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cluie_ros.errors import CluieError
from cluie_ros.node.middleware import LOCAL_PROFILE
from cluie_ros.node.parameter_files import read_parameter_file
from cluie_ros.node.parameters import RULES, Parameters
from cluie_ros.schema import expect
from cluie_ros.weights import load_weights

PASSED_ON = ("backend", "weights", "size", "strength", "mode", "transport", "cameras", "stereo")
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
ARGUMENTS = {  # name: (default, description)
    "image": ("image_raw", "The camera's topic; camera_info is read from beside it."),
    "output": ("enhanced/image", "The enhanced topic; the other outputs go beside it."),
    "config": ("default", "default, bluerov2, jetson, topside, or a parameter file."),
    "namespace": ("", "The node's namespace."),
    "name": ("enhancer", "The node's name."),
    "respawn": ("true", "Start the node again if it ends."),
    "use_sim_time": ("", "Stamp diagnostics with /clock."),
    **{name: ("", f"{RULES[name].description} Overrides the config.") for name in PASSED_ON},
}


@dataclass(frozen=True)
class Plan:
    name: str
    namespace: str
    config: Path
    overrides: dict[str, Any]
    remappings: list[tuple[str, str]]
    environment: dict[str, str]
    respawn: bool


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


def plan(arguments: Mapping[str, str], configs: Path, environment: Mapping[str, str]) -> Plan:
    """Checks all that it can, since a node that can't start would be respawned for ever."""
    shipped = {path.stem: path for path in configs.glob("*.yaml")}
    config = shipped.get(arguments["config"], Path(arguments["config"]).expanduser())
    if not config.is_file():
        raise CluieError(
            f"there is no config '{config}'; give a parameter file, or one of {', '.join(sorted(shipped))}"
        )
    node = "/" + f"{arguments['namespace'].strip('/')}/{arguments['name']}".lstrip("/")
    given = {name: _typed(name, arguments[name]) for name in PASSED_ON if arguments[name]}
    parameters = Parameters().changed(read_parameter_file(config, node) | given)
    if parameters.mode == "cluie":
        load_weights(parameters.weights)
    overrides = {name: getattr(parameters, name) for name in given}
    if "cameras" in overrides:
        overrides["cameras"] = " ".join(parameters.cameras)
    if arguments["use_sim_time"]:
        overrides["use_sim_time"] = _switch("use_sim_time", arguments["use_sim_time"])
    remappings = [(ARGUMENTS[n][0], arguments[n]) for n in ("image", "output") if arguments[n] != ARGUMENTS[n][0]]
    if remappings and parameters.cameras:
        raise CluieError("image and output name one camera's topics; with cameras, each reads NAMESPACE/image_raw")
    # A profile of the user's own is left alone, and so is a wish to stay off the network, which ours would undo.
    local = environment.get("ROS_LOCALHOST_ONLY") == "1" or environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE") in (
        "LOCALHOST",
        "OFF",
    )
    profile = LOCAL_PROFILE if local else configs / "fastdds.xml"
    variables = {} if any(map(environment.get, PROFILE_VARIABLES)) else dict.fromkeys(PROFILE_VARIABLES, str(profile))
    respawn = _switch("respawn", arguments["respawn"])
    return Plan(arguments["name"], arguments["namespace"], config, overrides, remappings, variables, respawn)
