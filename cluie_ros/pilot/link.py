"""One camera's video link: its source, and the ways to the pilot's screen. The node and `cluie stream` share it."""

import contextlib
import dataclasses
import ipaddress
import logging
import secrets
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cluie_ros.base.errors import CluieError
from cluie_ros.base.frame import AnyFrame
from cluie_ros.correction.grid import IDENTITY, Correction
from cluie_ros.io.messages import Header
from cluie_ros.pilot.addresses import Address, destinations, origins, public, view_address
from cluie_ros.pilot.destinations import Destination, RtspServer, UdpViewer
from cluie_ros.pilot.logbook import Logbook
from cluie_ros.pilot.outbox import Outbox
from cluie_ros.pilot.screen import Screen
from cluie_ros.pilot.sender import Sender
from cluie_ros.pilot.server import CONTROLS, Steer, ViewServer
from cluie_ros.pilot.source import Coded, Source
from cluie_ros.pilot.sources import is_remote, open_source
from cluie_ros.pilot.udp_source import RtpSource
from cluie_ros.stream.events import Events
from cluie_ros.stream.parameters import Parameters
from cluie_ros.stream.pump import Pump

log = logging.getLogger(__name__)

SILENCE = 2.0  # seconds


def check_addresses(parameters: Parameters) -> None:
    """Opens nothing."""
    if parameters.source:
        is_remote(parameters.source)
    destinations(parameters.send_to)
    if parameters.view_port:
        view_address(parameters.view_port)
    if origins(parameters.allow_origin) and not parameters.view_port:
        raise CluieError("an origin is allowed, but no page is served; give --view, or view_port, a port such as 8090")


class Link:
    """A pump's sink. Any of its parts may be absent."""

    def __init__(self, parameters: Callable[[], Parameters], steer: Steer, record: Path | None = None) -> None:
        self.source: Source | None = None
        self.logbook: Logbook | None = None
        self.paused = self.always = False  # the second has frames corrected even while no one looks
        self._destinations: list[Destination] = []
        self._senders: list[Sender] = []
        self._outbox: Outbox | None = None
        self._raw_outbox: Outbox | None = None  # for a camera that gives no packets to keep
        self._pump: Pump | None = None
        self._server: ViewServer | None = None
        self._losses, self._run = Events(), secrets.token_hex(4)
        self._parameters, self._screen, given = parameters, Screen(), parameters()
        check_addresses(given)
        with contextlib.ExitStack() as self._parts:
            self.source = source = self._own(open_source(given.source)) if given.source else None
            if record and source and not source.coded:
                raise CluieError(f"{source.name} is a recording already, with no video packets to keep")
            for place in destinations(given.send_to):
                self._refuse_a_loop(place)
                self._destinations.append(self._own(RtspServer(place) if isinstance(place, str) else UdpViewer(place)))
            if given.view_port:
                address, actions = view_address(given.view_port), {"/recording": self._record, "/still": self._still}
                allowed = origins(given.allow_origin)
                self._server = self._own(
                    ViewServer(address, self._screen, self.describe, steer, False, allowed, actions)
                )
            outputs: list[Callable[[Coded], None]] = [each.put for each in self._destinations]
            if record or given.save_to:
                self.logbook = self._own(Logbook(record, Path(given.save_to).expanduser() if given.save_to else None))
            if self.logbook and given.save_to:
                outputs.append(self.logbook.put_enhanced)
                if not (source and source.coded):
                    self._raw_outbox = self._encoding([self.logbook.put_raw])
            if outputs:
                self._outbox = self._encoding(outputs)
            if source:
                self._parts.callback(source.close)  # first, so that what has come is still recorded
            self.close = self._parts.pop_all().close

    def _own(self, part: Any) -> Any:
        self._parts.callback(part.close)
        return part

    def _encoding(self, outputs: list[Callable[[Coded], None]]) -> Outbox:
        self._senders.append(sender := Sender(None, self._parameters().bitrate))
        sender.outputs += outputs
        outbox: Outbox = self._own(Outbox(sender.send))
        return outbox

    def _refuse_a_loop(self, theirs: Address | str) -> None:
        looped = theirs == self._parameters().source
        if isinstance(self.source, RtpSource) and isinstance(theirs, Address):
            ours = self.source.address
            anywhere = ipaddress.ip_address(ours.host).is_unspecified and ipaddress.ip_address(theirs.host).is_loopback
            looped = ours.port == theirs.port and (anywhere or ours.host == theirs.host)
        if looped:
            name = public(theirs) if isinstance(theirs, str) else f"udp://{theirs}"
            raise CluieError(f"{name} is the source's own address, so the video would feed back; choose another")

    def start(self, pump: Pump) -> None:
        def deliver(message: Any) -> None:
            pump.put(message)
            if self.logbook and isinstance(message, Coded):
                self.logbook.put_raw(message)
            if self.source and self.source.lost_packets > self._losses.total:
                self._losses.add(self.source.lost_packets - self._losses.total)
                self._losses.total = self.source.lost_packets

        self._pump = pump
        if self._server:
            self._server.start()
        if self.source:
            self.source.start(deliver)

    def heard(self) -> bool:
        """A source is always decoded, so that a new viewer need not wait for a key frame."""
        return bool(self.source) or self.wanted()

    def wanted(self) -> bool:
        recording = self._outbox and self.logbook and self.logbook.on
        return bool(self._destinations or recording or self.watched or self.always)

    @property
    def watched(self) -> bool:
        return self._screen.watched

    def publish(self, frame: AnyFrame, header: Header, correction: Correction, parameters: Parameters) -> None:
        if not (self._pump and self.wanted()):
            return
        aspect = (self.source and self.source.aspect) or self._pump.decoder.aspect
        self._screen.aspect = float(aspect)
        for sender in self._senders:
            sender.aspect = aspect
        frame = dataclasses.replace(frame, copies=None)  # the copies are the pump's
        if self._outbox:
            self._outbox.put(frame, correction, header.seconds)
            self._pump.live.sending_seconds = self._outbox.seconds
        if self._raw_outbox:
            self._raw_outbox.put(dataclasses.replace(frame.original, copies=None), IDENTITY, header.seconds)
        if self.watched:
            self._screen.show(frame, correction)

    def _record(self, request: dict[str, Any]) -> None:
        if not self.logbook:
            raise CluieError("there is nowhere to record; start the command with --save FOLDER")
        if request.keys() != {"on"} or not (request["on"] == "toggle" or isinstance(request["on"], bool)):
            raise CluieError('expected {"on": true}, {"on": false} or {"on": "toggle"}')
        try:
            self.logbook.switch(not self.logbook.on if request["on"] == "toggle" else request["on"])
        except CluieError as error:
            log.warning("%s", error)
            raise CluieError(f"the recording can't start: {getattr(error.__cause__, 'strerror', '')}") from error

    def _still(self, request: dict[str, Any]) -> dict[str, object]:
        if not (self.logbook and self.logbook.folder):
            raise CluieError("there is nowhere to keep a still; start the command with --save FOLDER")
        if request:
            raise CluieError("expected {}")
        if not (shown := self._screen.present(SILENCE)):
            raise CluieError("the still was not saved: there is no picture")
        return {"still": self.logbook.save_still(*shown, self._screen.aspect)}

    def trouble(self) -> str:
        """What keeps the picture from coming, if anything does."""
        if self.paused:
            return "paused: the node is not active"
        if self.source and self.source.trouble:
            return self.source.trouble
        silence = self._pump.traffic.received.silence() if self._pump else None
        if not self._pump or silence is None or silence > max(SILENCE, 2 * self._pump.live.stream.interval):
            return "waiting for the camera"
        return "waiting for a key frame" if self._pump.decoder.awaits_key_frame else ""

    def warnings(self) -> list[str]:
        """What is amiss on the way in or out, though the picture comes."""
        lost = round(sum(self._losses.values()))
        found = [
            f"the link is losing packets, {lost} just now, which smears the picture" * bool(lost),
            self.source.notice() if self.source else "",
            self._pump.cleaner.notice if self._pump else "",
            *(each.trouble for each in self._destinations),
        ]
        return list(filter(None, found))

    def describe(self) -> dict[str, object]:
        """For the page. docs/streaming.md lists the fields."""
        pump, trouble, parameters = self._pump, self.trouble(), self._parameters()
        activity, fine = (trouble, False) if trouble or not pump else pump.live.state(plain=True)
        recording = self.logbook.status() if self.logbook else None
        troubles = list(self.logbook.troubles()) if self.logbook else []
        delays = pump.traffic.published.values() if pump else []
        return {
            "state": "; ".join(
                [activity, *troubles, *["recording"] * bool(recording and recording.state == "recording")]
            ),
            "fine": fine and not troubles,
            "activity": activity,
            "warnings": self.warnings(),
            "rate": pump.traffic.received.rate() if pump else 0,
            "delay_ms": 1e3 * (statistics.median(delays or [0]) + (self._outbox.seconds if self._outbox else 0)),
            "lost_packets": self.source.lost_packets if self.source else 0,
            "recording": recording._asdict() if recording else None,
            "stills": bool(parameters.save_to),
            "mapped": bool(pump and pump.live.stream.fixed is not None),
            "ended": bool(self.source and self.source.finite and self.source.ended.is_set()),
            "run": self._run,
            **{name: getattr(parameters, name) for name in CONTROLS},
        }
