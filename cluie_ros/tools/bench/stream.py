"""`cluie stream` at 30 Hz: in turns with a bare relay, and for a long time while its camera and viewers come and go."""

import contextlib
import http.client
import itertools
import logging
import socket
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tqdm import trange

from cluie_ros.base.errors import CluieError
from cluie_ros.base.timing import Timing
from cluie_ros.io.video_files.reader import open_video, packets_of
from cluie_ros.loopback.child import Child
from cluie_ros.loopback.waiting import wait_until
from cluie_ros.pilot.addresses import Address
from cluie_ros.pilot.preview import VIEWS
from cluie_ros.stream.process import LOAD_TIMEOUT
from cluie_ros.tools.bench.frames import SHAPES
from cluie_ros.tools.bench.video_ends import RATE, Ends, film, free_address

TURN, LAP = 4.0, 60.0  # seconds
RESTARTS = 4  # a lap, of which the last brings another size
RELAY_SHARE = 0.1  # of a soak's time, on top of it
VISIT = 2.0  # seconds that a viewer stays, and that the page is then left alone


@dataclass(frozen=True)
class Showing:
    sent: int
    shown: int
    delay: Timing  # from the camera's first datagram to the viewer's decoded image
    megabytes: float
    cores: float  # processor seconds for each second of video, with its worker's


@dataclass(frozen=True)
class StreamSoak:
    laps: list[Showing]
    relay_laps: list[Showing]  # these tell a host that slows from a delay that grows
    recorded: int  # frames in the recording
    seconds_to_end: float  # from SIGTERM
    status: int


class _Turn(NamedTuple):
    sent: int
    delays: list[float]
    processor_seconds: float


def _take_turn(ends: Ends, child: Child, packets: list[bytes], seconds: float) -> _Turn:
    used = child.processor_seconds()
    sent, delays = ends.play(packets, seconds)
    return _Turn(sent, delays, child.processor_seconds() - used)


def _showing(turns: Sequence[_Turn], child: Child) -> Showing:
    child.check()
    if not (delays := [delay for turn in turns for delay in turn.delays]):
        raise CluieError(f"no frame came back over RTP: {child.output().strip()}")
    sent = sum(turn.sent for turn in turns)
    cores = sum(turn.processor_seconds for turn in turns) * RATE / sent
    return Showing(sent, len(delays), Timing.of(delays), child.megabytes(), cores)


@contextlib.contextmanager
def _lane(packets: list[bytes], options: Mapping[str, object] | None) -> Iterator[tuple[Ends, Child]]:
    """The relay if there are no options. It is warm, and its back end has loaded."""
    logging.getLogger("cluie_ros.pilot.source").setLevel(logging.ERROR)  # the viewer's, which waits between turns
    with contextlib.closing(Ends()) as ends:
        source, to = f"udp://{ends.source}", f"udp://{ends.destination}"
        flags = [f"--{name}={value}" for name, value in (options or {}).items() if value]
        ours = "cluie_ros", ["stream", source, "--to", to, *flags]
        with contextlib.closing(
            Child(*ours if options else ("cluie_ros.tools.bench.video_relay", [source, to]))
        ) as child:

            def ready() -> bool:
                return bool(ends.play(packets, 1)[1]) and (not options or "back end" in child.output())

            wait_until(ready, "the first frames", LOAD_TIMEOUT, child.check)
            ends.play(packets, 1)
            yield ends, child


def measure_stream(options: Mapping[str, object], seconds: float, frame: str = "1080p") -> dict[str, Showing]:
    packets, turns = film(*SHAPES[frame]), max(1, round(seconds / TURN))
    with _lane(packets, None) as relay, _lane(packets, options) as ours:
        lanes = {"relay": relay, "cluie stream": ours}
        played = [
            {name: _take_turn(*lane, packets, seconds / turns) for name, lane in lanes.items()}
            for _ in trange(turns, desc="stream", leave=False, disable=None)
        ]
        return {name: _showing([each[name] for each in played], child) for name, (_, child) in lanes.items()}


def _visit(page: Address, stop: threading.Event) -> None:
    """Each viewer watches for a while, and then vanishes with a frame on its way."""
    for view in itertools.takewhile(lambda _: not stop.wait(VISIT), itertools.cycle(VIEWS)):
        with contextlib.closing(http.client.HTTPConnection(*page, timeout=5)) as viewer, contextlib.suppress(OSError):
            number, leaving = "0", time.monotonic() + VISIT
            while True:
                viewer.request("GET", f"/frame.jpg?view={view}&after={number}")
                if time.monotonic() > leaving:
                    break
                with viewer.getresponse() as reply:
                    number, _ = reply.getheader("Frame", number), reply.read()


def soak_stream(options: Mapping[str, object], minutes: float) -> StreamSoak:
    films = [film(*SHAPES["1080p"])] * (RESTARTS - 1) + [film(*SHAPES["720p"])]
    count, page, stop = max(1, round(60 * minutes / LAP)), free_address(socket.SOCK_STREAM), threading.Event()
    seconds, laps, relay_laps = 60 * minutes / count / RESTARTS, [], []
    with tempfile.TemporaryDirectory(prefix="cluie-soak-") as folder, _lane(films[0], None) as (relay_ends, relay):
        recording = Path(folder) / "dive.mkv"
        with _lane(films[0], {**options, "view": page, "record": recording}) as (ends, child):
            threading.Thread(target=_visit, args=[page, stop], daemon=True).start()
            try:
                for _ in trange(count, desc="stream soak", disable=None):
                    turns, relay_turns = [], []
                    for packets in films:
                        ends.restart_camera()
                        turns.append(_take_turn(ends, child, packets, seconds))
                        relay_turns.append(_take_turn(relay_ends, relay, films[0], max(1.0, RELAY_SHARE * seconds)))
                    laps.append(_showing(turns, child))
                    relay_laps.append(_showing(relay_turns, relay))
            finally:
                stop.set()
            asked = time.monotonic()
            child.process.terminate()
            status, ending = child.process.wait(), time.monotonic() - asked
        container, stream = open_video(recording)
        with container:
            return StreamSoak(laps, relay_laps, sum(map(bool, packets_of(container, [stream]))), ending, status)
