"""`cluie demo`: a camera, the node and a recorder as a real ROS 2 graph."""
