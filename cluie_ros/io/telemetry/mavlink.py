"""Telemetry in MAVLink's messages, and the .tlog files in which ground stations keep them."""

import logging
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from cluie_ros.base.errors import CluieError
from cluie_ros.io.telemetry.series import Collector, Series

log = logging.getLogger(__name__)

MAX_BYTES = 1 << 30
_UNKNOWN_HEADING = 65535
_STAMP = 8  # bytes before each packet: microseconds since 1970
_VERSION_1, _VERSION_2, _SIGNATURE = 0xFE, 0xFD, 13
_YEARS = 946e12, 4102e12  # microseconds; a time outside 2000 to 2100 is no time

Values = dict[str, tuple[float, ...]]


def _is(value: Any, number: int, *names: str) -> bool:
    """In JSON an enumeration goes by its name."""
    return str(value["type"]).endswith(names) if isinstance(value, dict) else value == number


def _global_position(fields: Mapping[str, Any]) -> Values:
    values: Values = {"position": (fields["lat"] / 1e7, fields["lon"] / 1e7), "depth": (-fields["relative_alt"] / 1e3,)}
    return values if fields["hdg"] == _UNKNOWN_HEADING else values | {"heading": (fields["hdg"] / 100,)}


def _gps(fields: Mapping[str, Any]) -> Values:
    is_lost = _is(fields["fix_type"], 0, "NO_GPS") or _is(fields["fix_type"], 1, "NO_FIX")
    return {} if is_lost else {"position": (fields["lat"] / 1e7, fields["lon"] / 1e7)}


def _distance(fields: Mapping[str, Any]) -> Values:
    return {"altitude": (fields["current_distance"] / 100,)} if _is(fields["orientation"], 25, "PITCH_270") else {}


# With each message's number. Where two give a quantity, the earlier is the likelier.
MESSAGES: dict[str, tuple[int, Callable[[Mapping[str, Any]], Values]]] = {
    "GLOBAL_POSITION_INT": (33, _global_position),
    "GPS_RAW_INT": (24, _gps),
    "RANGEFINDER": (173, lambda fields: {"altitude": (fields["distance"],)}),
    "DISTANCE_SENSOR": (132, _distance),
    "ATTITUDE": (30, lambda fields: {"heading": (math.degrees(fields["yaw"]),)}),
    "VFR_HUD": (74, lambda fields: {"depth": (-fields["alt"],), "heading": (fields["heading"],)}),
    "LOCAL_POSITION_NED": (32, lambda fields: {"track": (fields["x"], fields["y"])}),
}


def likelier_first(found: list[Series]) -> list[Series]:
    """Their names end as BlueOS's topics do, in SYSTEM/COMPONENT/MESSAGE."""
    return sorted(found, key=lambda series: (list(MESSAGES).index(series.name.rpartition("/")[2]), series.name))


def _packet_at(data: bytes, at: int) -> tuple[float, int, tuple[int, int, int]] | None:
    """Its time, its length, and its system, component and message. None if nothing starts there."""
    head = data[at : at + _STAMP + 10]
    if len(head) < _STAMP + 10 or not _YEARS[0] < (stamp := int.from_bytes(head[:_STAMP], "big")) < _YEARS[1]:
        return None
    if head[8] == _VERSION_2:
        number = int.from_bytes(head[15:18], "little")
        return stamp / 1e6, 12 + head[9] + _SIGNATURE * (head[10] & 1), (head[13], head[14], number)
    return (stamp / 1e6, 8 + head[9], (head[11], head[12], head[13])) if head[8] == _VERSION_1 else None


def read_tlog(path: Path) -> list[Series]:
    """pymavlink parses only the packets that are wanted, which makes it many times quicker."""
    from pymavlink.dialects.v20 import ardupilotmega

    if path.stat().st_size > MAX_BYTES:
        raise CluieError(f"{path} is past the limit of {MAX_BYTES >> 20} MiB")
    data, parser, found = path.read_bytes(), ardupilotmega.MAVLink(None), Collector()
    names = {number: name for name, (number, _) in MESSAGES.items()}
    at = spoilt = 0
    while at < len(data):
        if not (packet := _packet_at(data, at)):
            after = data.find(b"\0", at + 1) % (len(data) + 1)  # every time begins with that byte
            at, spoilt = after, spoilt + after - at
            continue
        time, length, source = packet
        if (name := names.get(source[2])) and found.wants(source, time):
            try:
                fields = vars(parser.decode(bytearray(data[at + _STAMP : at + _STAMP + length])))
            except ardupilotmega.MAVError:
                at, spoilt = at + 1, spoilt + 1
                continue
            found.add(f"{source[0]}/{source[1]}/{name}", time, MESSAGES[name][1](fields))
        at += _STAMP + length
    if spoilt:
        log.warning("%s is damaged: %s of its bytes were ignored, and the rest was read", path.name, f"{spoilt:,}")
    return likelier_first(found.series())
