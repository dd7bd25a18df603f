"""Bag files, read and written with no ROS installed."""
