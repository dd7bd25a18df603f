"""Our launch file inside a parent's, and each distribution's rules. No ROS is needed."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

from cluie_ros import CluieError
from cluie_ros.base import errors
from cluie_ros.io.video_files.pyav import load_av
from cluie_ros.node.bringup import Parent
from cluie_ros.node.launching import ARGUMENTS, plan
from cluie_ros.node.middleware import Middleware
from cluie_ros.stream.parameters import RULES, Parameters

from support.tools import ROOT

Include, Description, Declare = (
    type(name, (SimpleNamespace,), {})
    for name in ("IncludeLaunchDescription", "LaunchDescription", "DeclareLaunchArgument")
)


def included(own=None, passed=None, typed=None, **context):
    """`own` are the parent's arguments, `passed` those that it gives us, and `typed` those on the command line."""
    own, passed, typed = own or {}, passed or {}, typed or {}
    given = {name: default for name, (default, _) in ARGUMENTS.items()} | own | typed | passed | context
    enclosing = [
        Description(entities=[Declare(name=name) for name in ARGUMENTS]),
        Include(launch_arguments=passed.items()),
        Description(entities=[Declare(name=name) for name in own]),
        Include(launch_arguments=typed.items()),
    ]
    return plan(given, ROOT / "config", {}, Parent.of(given, enclosing, str))


def config(tmp_path, text):
    (tmp_path / "my.yaml").write_text(text)
    return str(tmp_path / "my.yaml")


def test_a_parents_own_arguments_are_not_ours():
    own = {"mode": "transit", "output": "log", "name": "auv2", "namespace": "auv2", "enabled": "false", "config": "x"}
    chosen = included(own, typed={"name": "auv3"}, ros_namespace="/auv2")
    assert (chosen.name, chosen.namespace, chosen.remappings, chosen.overrides) == ("enhancer", "/auv2", [], {})
    assert len(chosen.warnings) == len(own)


def test_what_is_passed_typed_or_prefixed_is_ours():
    chosen = included({"name": "auv2", "strength": "0.5"}, {"name": "front"}, {"smoothing": "1", "cluie_output": "log"})
    assert (chosen.name, chosen.remappings) == ("front", [("enhanced/image", "log")])
    assert chosen.overrides == {"strength": 0.5, "smoothing": 1.0}
    for bad in ({"passed": {"mode": "transit"}}, {"own": {"cluie_mode": "transit"}}):
        with pytest.raises(CluieError, match="transit"):
            included(**bad)


def test_where_it_cannot_be_told_a_value_that_cannot_be_ours_is_passed_over():
    chosen = plan({"mode": "transit", "output": "screen", "name": "front"}, ROOT / "config", {}, Parent())
    assert (chosen.name, chosen.overrides, chosen.remappings, len(chosen.warnings)) == ("front", {}, [], 2)


def test_every_parameter_is_an_argument():
    changed = {"smoothing": "1", "lazy": "true", "jpeg_quality": "50", "mask": "0,0,1,0.1", "view_port": "8090"}
    assert RULES.keys() <= ARGUMENTS.keys()
    assert Parameters().changed(included(passed=changed).parameters) == Parameters(
        smoothing=1.0, lazy=True, jpeg_quality=50, mask="0,0,1,0.1", view_port="8090"
    )


def test_set_parameter_beats_a_shipped_config_and_loses_to_the_users_own(tmp_path):
    shared = {"global_params": [("smoothing", 1.5), ("vehicle_id", 2), ("mode", "transit")], "ros_namespace": "/auv2"}
    own = config(tmp_path, "/auv2/enhancer:\n  ros__parameters:\n    smoothing: 2\n")
    for passed, expected in (
        ({}, 1.5),
        ({"config": "jetson"}, 1.5),
        ({"config": own}, 2),
        ({"config": own, "smoothing": "3"}, 3),
    ):
        given = included(passed=passed, **shared).parameters
        assert (given["smoothing"], given["mode"]) == (expected, "cluie")


def test_a_fleets_file(tmp_path):
    text = """
/**:
  ros__parameters: {vehicle_id: 2, port: null, smothing: 1, strength: 0.5, qos_overrides: {a: 1}}
sonar:
  ros__parameters:
    gain:
  stray: 1
"""
    chosen = included(passed={"config": config(tmp_path, text)})
    assert chosen.parameters == {"strength": 0.5, "qos_overrides": {"a": 1}}
    assert [warning.endswith("did you mean 'smoothing'?") for warning in chosen.warnings] == [True]


@pytest.mark.parametrize(
    ("distribution", "variable", "local"),
    [
        ("humble", {"ROS_LOCALHOST_ONLY": "1"}, True),
        ("humble", {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}, False),
        ("jazzy", {"ROS_LOCALHOST_ONLY": "1"}, True),
        ("kilted", {"ROS_LOCALHOST_ONLY": "1"}, False),
        ("rolling", {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}, True),
    ],
)
def test_each_distribution_has_its_own_rules(distribution, variable, local):
    ((name, file),) = Middleware({"ROS_DISTRO": distribution} | variable).profile_for_the_node(ROOT / "config").items()
    assert name.startswith("FASTRTPS" if distribution in ("humble", "jazzy") else "FASTDDS")
    assert ("UDPv4" not in Path(file).read_text()) == local
    assert name in Middleware({"ROS_DISTRO": distribution}).advice()


@pytest.mark.parametrize(("name", "words"), [("rmw_cyclonedds_cpp", "rmem_max"), ("rmw_zenoh_cpp", "rmw_zenohd")])
def test_another_middleware_gets_its_own_advice_and_no_profile(name, words):
    middleware = Middleware({"RMW_IMPLEMENTATION": name})
    assert words in middleware.advice()
    assert middleware.profile_for_the_node(ROOT / "config") == {}


def test_an_old_pyav_in_the_systems_python_gets_advice_that_works(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", SimpleNamespace(__version__="11.0.0"))
    monkeypatch.setattr(errors.sys, "base_prefix", sys.prefix)
    with pytest.raises(CluieError, match=r"PyAV is 11\.0\.0.*PIP_BREAK_SYSTEM_PACKAGES=1"):
        load_av()


@pytest.mark.parametrize("visited", [False, True])
def test_the_launch_file_itself_whether_or_not_its_walk_of_the_stack_finds_a_parent(visited, monkeypatch):
    """`launch` has no wheels, so its few names that the file uses are stand-ins here."""
    fakes = {name: mock.MagicMock() for name in ("launch", "launch_ros")}
    for name in ("actions", "logging", "substitutions", "utilities", "parameter_descriptions"):
        fakes |= {f"{package}.{name}": getattr(fakes[package], name) for package in ("launch", "launch_ros")}
    fakes["launch.utilities"].configure_mock(
        normalize_to_list_of_substitutions=lambda name: name, perform_substitutions=lambda context, name: name
    )
    for name, fake in fakes.items():
        monkeypatch.setitem(sys.modules, name, fake)
    runpy.run_path(str(ROOT / "launch/enhance.launch.py"))["generate_launch_description"]()
    given = {name: default for name, (default, _) in ARGUMENTS.items()} | {
        "snow": "0.5",
        "name": "a",
        "mode": "transit",
    }

    def visit(entity):
        function = fakes["launch.actions"].OpaqueFunction.call_args.kwargs["function"]
        return function(SimpleNamespace(launch_configurations=given))

    visit(Include(launch_arguments=[("snow", "0.5")]) if visited else None)
    node, warnings = fakes["launch_ros.actions"].Node.call_args.kwargs, fakes["launch.logging"].get_logger().warning
    assert (node["name"], node["parameters"][0]["snow"]) == ("enhancer" if visited else "a", 0.5)
    assert "mode:=transit is ignored" in str(warnings.call_args_list)
