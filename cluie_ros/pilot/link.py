"""One camera's video link: its source, and the ways to the pilot's screen. The node and `cluie stream` share it."""

import contextlib
import dataclasses
import ipaddress
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cluie_ros.base.errors import CluieError
from cluie_ros.base.frame import AnyFrame
from cluie_ros.correction.grid import Correction
from cluie_ros.io.messages import Header
from cluie_ros.pilot.addresses import udp_address, view_address
from cluie_ros.pilot.outbox import Outbox
from cluie_ros.pilot.recorder import Recorder
from cluie_ros.pilot.screen import Screen
from cluie_ros.pilot.sender import Sender
from cluie_ros.pilot.server import CONTROLS, Steer, ViewServer
from cluie_ros.pilot.sources import RtpSource, Source, is_remote, open_source
from cluie_ros.stream.parameters import Parameters
from cluie_ros.stream.pump import Pump

SILENCE = 2.0  # seconds


def check_addresses(parameters: Parameters) -> None:
    """Opens nothing."""
    if parameters.source:
        is_remote(parameters.source)
    if parameters.send_to:
        udp_address(parameters.send_to, "destination")
    if parameters.view_port:
        view_address(parameters.view_port)


class Link:
    """A pump's sink. Any of its parts may be absent."""

    def __init__(self, parameters: Callable[[], Parameters], steer: Steer, record: Path | None = None) -> None:
        self.source: Source | None = None
        self._sender: Sender | None = None
        self._outbox: Outbox | None = None
        self._recorder: Recorder | None = None
        self._pump: Pump | None = None
        self._server: ViewServer | None = None
        self._parameters, self._screen, given = parameters, Screen(), parameters()
        check_addresses(given)
        with contextlib.ExitStack() as self._parts:
            if given.source:
                self.source = self._own(open_source(given.source))
            if given.send_to:
                self._sender = sender = self._own(Sender(udp_address(given.send_to, "destination"), given.bitrate))
                self._refuse_a_loop()
                self._outbox = self._own(Outbox(sender.send))
            if record and self.source and not self.source.coded:
                raise CluieError(f"{self.source.name} is a recording already, with no video packets to keep")
            if given.view_port:
                address = view_address(given.view_port)
                self._server = self._own(ViewServer(address, self._screen, self.describe, steer, start=False))
            if record:
                self._recorder = self._own(Recorder(record))
            self.close = self._parts.pop_all().close

    def _own(self, part: Any) -> Any:
        self._parts.callback(part.close)
        return part

    def _refuse_a_loop(self) -> None:
        if isinstance(self.source, RtpSource) and self._sender:
            ours, theirs = self.source.address, self._sender.address
            anywhere = ipaddress.ip_address(ours.host).is_unspecified and ipaddress.ip_address(theirs.host).is_loopback
            if ours.port == theirs.port and (anywhere or ours.host == theirs.host):
                raise CluieError(
                    f"udp://{theirs} is the source's own port, so the video would feed back; choose another"
                )

    def start(self, pump: Pump) -> None:
        def deliver(message: Any) -> None:
            pump.put(message)
            if self._recorder:
                self._recorder.put(message)

        self._pump = pump
        if self._server:
            self._server.start()
        if self.source:
            self.source.start(deliver)

    def heard(self) -> bool:
        """A source is always decoded, so that a new viewer need not wait for a key frame."""
        return bool(self.source) or self.wanted()

    def wanted(self) -> bool:
        return bool(self._sender) or self._screen.watched

    def publish(self, frame: AnyFrame, header: Header, correction: Correction, parameters: Parameters) -> None:
        if self._outbox and self._pump:
            self._outbox.put(dataclasses.replace(frame, copies=None), correction)  # the copies are the pump's
            self._pump.live.sending_seconds = self._outbox.seconds
        if self._screen.watched:
            self._screen.show(frame, correction)

    def trouble(self) -> str:
        """What keeps the picture from coming, if anything does."""
        if self.source and self.source.trouble:
            return self.source.trouble
        silence = self._pump.traffic.received.silence() if self._pump else None
        if not self._pump or silence is None or silence > max(SILENCE, 2 * self._pump.live.stream.interval):
            return "waiting for the camera"
        return "waiting for a key frame" if self._pump.decoder.awaits_key_frame else ""

    def describe(self) -> dict[str, object]:
        """For the page."""
        pump, trouble = self._pump, self.trouble()
        state, fine = (trouble, False) if trouble or not pump else pump.live.state()
        if self._recorder:
            state, fine = f"{state}; {self._recorder.trouble or 'recording'}", fine and not self._recorder.trouble
        delays = pump.traffic.published.values() if pump else []
        figures = {
            "rate": pump.traffic.received.rate() if pump else 0,
            "delay_ms": 1e3 * (statistics.median(delays or [0]) + (self._outbox.seconds if self._outbox else 0)),
        }
        return {
            "state": state,
            "fine": fine,
            **figures,
            **{name: getattr(self._parameters(), name) for name in CONTROLS},
        }
