"""ros2 launch cluie_ros enhance.launch.py image:=/rov/cam/image_raw"""

import os
from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from cluie_ros.node.launching import ARGUMENTS, plan

CONFIG = Path(__file__).parent.parent / "config"


def _node(context: LaunchContext) -> list[Any]:
    chosen = plan({name: context.launch_configurations[name] for name in ARGUMENTS}, CONFIG, os.environ)
    overrides = {
        name: ParameterValue(value, value_type=str) if isinstance(value, str) else value
        for name, value in chosen.overrides.items()
    }
    node = Node(
        package="cluie_ros",
        executable="enhancer",
        name=chosen.name,
        namespace=chosen.namespace,
        parameters=[str(chosen.config), *([overrides] if overrides else [])],
        remappings=chosen.remappings,
        additional_env=chosen.environment,
        respawn=chosen.respawn,
        respawn_delay=0.5,
        output="screen",
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_node)])
