"""Declares the parameters to ROS."""

from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from cluie_ros.node.parameters import ROS_OWNED, RULES, Parameters


def declare(node: Node) -> Parameters:
    """The values given at start-up. A name that is none of ours is an error, as it is most likely misspelt."""
    given = {name: parameter.value for name, parameter in node._parameter_overrides.items()}
    parameters = Parameters().changed({name: value for name, value in given.items() if not name.startswith(ROS_OWNED)})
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
        node.declare_parameter(name, value, descriptor, ignore_override=True)
    return parameters
