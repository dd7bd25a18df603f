"""A bare rclpy relay: the least that any Python node costs, and what the enhancer is measured against."""

import contextlib

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import Image

from cluie_ros.base.allocator import keep_freed_memory

if __name__ == "__main__":
    keep_freed_memory(256)  # as the enhancer does, or the comparison would flatter it
    rclpy.init()
    node = Node("relay")
    node.create_subscription(Image, "image_raw", node.create_publisher(Image, "enhanced/image", 1).publish, 1)
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)
