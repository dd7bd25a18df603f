"""What each ROS distribution and middleware needs in order to carry large frames. No ROS is imported here."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

LOCAL_PROFILE = Path(__file__).with_name("local_fastdds.xml")
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")  # Fast DDS 2's, and 3's
SHIPPED_PROFILE = "$(ros2 pkg prefix cluie_ros)/share/cluie_ros/config/fastdds.xml"
ADVICE = {
    "cyclone": (
        "run `sudo sysctl -w net.core.rmem_max=33554432`, and give CYCLONEDDS_URI a "
        'SocketReceiveBufferSize of min="16MB" for this node'
    ),
    "zenoh": (
        "check that rmw_zenohd runs, and start the camera driver and this node with "
        "ZENOH_CONFIG_OVERRIDE='transport/shared_memory/enabled=true'"
    ),
}


@dataclass(frozen=True)
class Middleware:
    """As an environment sets it up. Distributions sort by name; where none is named, the rules of all apply."""

    environment: Mapping[str, str]

    @property
    def name(self) -> str:
        return self.environment.get("RMW_IMPLEMENTATION") or "rmw_fastrtps_cpp"

    @property
    def is_fast_dds(self) -> bool:
        return "fast" in self.name

    @property
    def _distribution(self) -> str:
        return self.environment.get("ROS_DISTRO", "").lower()

    @property
    def profile_variables(self) -> tuple[str, ...]:
        """Those that this version of Fast DDS reads."""
        if not self._distribution:
            return PROFILE_VARIABLES
        return PROFILE_VARIABLES[1:] if self._distribution >= "kilted" else PROFILE_VARIABLES[:1]

    @property
    def stays_local(self) -> bool:
        """ROS_LOCALHOST_ONLY is read up to Jazzy, and ROS_AUTOMATIC_DISCOVERY_RANGE from Iron on."""
        by_switch = self._distribution < "kilted" and self.environment.get("ROS_LOCALHOST_ONLY") == "1"
        knows_range = not "" < self._distribution < "iron"
        return by_switch or (
            knows_range and self.environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE") in ("LOCALHOST", "OFF")
        )

    @property
    def hides_the_graph(self) -> bool:
        """A Discovery Server's client learns only of topics that it has an endpoint on."""
        return self.is_fast_dds and any(map(self.environment.get, ("ROS_DISCOVERY_SERVER", "ROS2_EASY_MODE")))

    def profile_for_the_node(self, configs: Path) -> dict[str, str]:
        """The user's own profile is left alone, and so is a wish to stay off the network, which ours would undo."""
        if not self.is_fast_dds or any(map(self.environment.get, PROFILE_VARIABLES)):
            return {}
        return dict.fromkeys(
            self.profile_variables, str(LOCAL_PROFILE if self.stays_local else configs / "fastdds.xml")
        )

    def advice(self) -> str:
        """What to do about large frames that are lost."""
        if self.is_fast_dds:
            return f"start the camera driver with {self.profile_variables[0]}={SHIPPED_PROFILE}"
        return next((text for word, text in ADVICE.items() if word in self.name), f"raise the buffers of {self.name}")
