"""Where the vehicle was: from a bag's topics, a MAVLink log or a CSV file."""

from cluie_ros.io.telemetry.files import read_telemetry
from cluie_ros.io.telemetry.series import QUANTITIES, Reading, Series, Telemetry

__all__ = ["QUANTITIES", "Reading", "Series", "Telemetry", "read_telemetry"]
