"""Declares the parameters to ROS."""

import logging
from collections.abc import Collection
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from cluie_ros.pilot.addresses import public, split_urls
from cluie_ros.stream.parameters import ROS_OWNED, RULES, Parameters, is_a_cameras, is_ours, near_miss, row_of

log = logging.getLogger(__name__)


def _refused(name: str, own: Collection[str], shared: Collection[str], launched: bool) -> bool:
    """A launch file's SetParameter arrives as `-p`, and so does what a person types, which is meant for this node."""
    return name in own or (name not in shared and not launched and bool(near_miss(name) or is_a_cameras(name)))


def declare(node: Node, own: Collection[str] = (), shared: Collection[str] = (), launched: bool = False) -> Parameters:
    """The values given at start-up. `own` names are from files' sections for this node, and `shared` for many."""
    given = {name: parameter.value for name, parameter in node._parameter_overrides.items()}
    cameras = Parameters().changed({"cameras": given.get("cameras", ())})
    known = [name for name in given if is_ours(name) or name in cameras.own_names()]
    for name in [name for name in given if name not in known and not _refused(name, own, shared, launched)]:
        del given[name]
        if warning := near_miss(name):
            log.warning("%s", warning)
    parameters = Parameters().changed({name: value for name, value in given.items() if not name.startswith(ROS_OWNED)})
    for name in parameters.own_names():
        rule = RULES[row_of(name)]
        about = f"{rule.description} For this camera alone; empty follows the node's."
        descriptor = ParameterDescriptor(description=about, read_only=not rule.live, dynamic_typing=True)
        node.declare_parameter(name, parameters.value(name), descriptor, ignore_override=True)
    for name, rule in RULES.items():
        value: Any = getattr(parameters, name)
        # Dynamic typing lets `strength: 1` through to our own check, which takes it as 1.0.
        descriptor = ParameterDescriptor(description=rule.description, read_only=not rule.live, dynamic_typing=True)
        if rule.choices:
            descriptor.additional_constraints = f"one of {', '.join(rule.choices)}"
        if rule.limits and isinstance(value, float):
            low, high = map(float, rule.limits)
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
        elif rule.limits:
            descriptor.integer_range = [IntegerRange(from_value=rule.limits[0], to_value=rule.limits[1])]
        if isinstance(value, tuple):
            value = list(value) or [""]  # ROS can't type an empty list
        shown = value
        if name in ("source", "send_to") and "://" in value:  # anyone on the graph can read a parameter
            shown = ",".join(map(public, split_urls(value) if name == "send_to" else [value]))
        node.declare_parameter(name, shown, descriptor, ignore_override=True)
    return parameters
