"""What the ROS middleware needs in order to carry large frames. No ROS is imported here."""

from pathlib import Path

LOCAL_PROFILE = Path(__file__).with_name("local_fastdds.xml")
