"""A private ROS 2 graph on this computer, for the demo, the benchmark and `cluie evaluate --live`."""
