"""`cluie stream`: video in from a vehicle, and out to the pilot's screen. No ROS is imported here."""
