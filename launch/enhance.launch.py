"""ros2 launch cluie_ros enhance.launch.py image:=/rov/cam/image_raw"""

import inspect
import os
import traceback
from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, OpaqueFunction
from launch.logging import get_logger
from launch.substitutions import LaunchConfiguration
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from cluie_ros.node.bringup import Parent
from cluie_ros.node.launching import ARGUMENTS, plan
from cluie_ros.pilot.credentials import hide_typed_passwords

CONFIG = Path(__file__).parent.parent / "config"


def _node(context: LaunchContext) -> list[Any]:
    hide_typed_passwords()
    # The context doesn't say who included us, or with what. The calls that visit each entity in turn do.
    enclosing = [frame.f_locals.get("entity") for frame, _ in traceback.walk_stack(inspect.currentframe())]
    given = context.launch_configurations
    parent = Parent.of(
        given, enclosing, lambda name: perform_substitutions(context, normalize_to_list_of_substitutions(name))
    )
    chosen = plan(given, CONFIG, os.environ, parent)
    for warning in chosen.warnings:
        get_logger("cluie_ros").warning(warning)
    parameters = {
        name: ParameterValue(value, value_type=str) if isinstance(value, str) else value
        for name, value in chosen.parameters.items()
    }
    node = Node(
        package="cluie_ros",
        executable="enhancer",
        name=chosen.name,
        namespace=chosen.namespace,
        parameters=[parameters] if parameters else [],
        remappings=chosen.remappings,
        additional_env=chosen.environment,
        respawn=chosen.respawn,
        respawn_delay=0.5,
        sigkill_timeout=LaunchConfiguration("sigkill_timeout", default="60"),  # a recording may still be saving
        output="screen",
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in ARGUMENTS.items()
    ]
    # In a group, so that our defaults don't become those of the files that follow.
    return LaunchDescription([GroupAction([*declared, OpaqueFunction(function=_node)])])
