"""Puts one camera's video link together: source, encoder, recorder and page. The node and `cluie stream` share it."""

import contextlib
import ipaddress
from pathlib import Path
from typing import Any, Protocol, TypeVar

from cluie_ros.base.errors import CluieError
from cluie_ros.io.messages import Decoder, Message
from cluie_ros.pilot.addresses import Address, destinations, origins, public, view_address
from cluie_ros.pilot.destinations import Destination, RtspPublisher, UdpViewer
from cluie_ros.pilot.encoder import H264Encoder, Output
from cluie_ros.pilot.encoder_thread import EncoderThread
from cluie_ros.pilot.page_state import describe
from cluie_ros.pilot.preview import PreviewBuffer
from cluie_ros.pilot.recording.dive_recorder import DiveRecorder
from cluie_ros.pilot.server import Steer, ViewServer
from cluie_ros.pilot.source import Source
from cluie_ros.pilot.sources import is_remote, open_source
from cluie_ros.pilot.status import LinkStatus
from cluie_ros.pilot.udp_source import RtpSource
from cluie_ros.stream.camera_thread import CameraThread
from cluie_ros.stream.parameters import Parameters
from cluie_ros.stream.pipeline import Pipeline
from cluie_ros.stream.result import Sink

STILL_TIMEOUT_S = 2.0


class _Closable(Protocol):
    def close(self) -> None: ...


Part = TypeVar("Part", bound=_Closable)


def check_addresses(parameters: Parameters) -> None:
    """Opens nothing."""
    if parameters.source:
        is_remote(parameters.source)
    destinations(parameters.send_to)
    if parameters.view_port:
        view_address(parameters.view_port)
    if origins(parameters.allow_origin) and not parameters.view_port:
        raise CluieError("an origin is allowed, but no page is served; give --view, or view_port, a port such as 8090")


class VideoLink:
    """For a pipeline's first camera. Any of its parts may be absent. `topic` names a camera that has no `source`."""

    def __init__(self, pipeline: Pipeline, steer: Steer, record: Path | None = None, topic: str = "") -> None:
        parameters = pipeline.parameters
        check_addresses(parameters)
        self.source: Source | None = None
        self._pipeline = pipeline
        self._camera: CameraThread | None = None
        self._destinations: list[Destination] = []
        self._recorder: DiveRecorder | None = None
        self._encoder: H264Encoder | None = None
        self._encoder_thread: EncoderThread | None = None
        self._server: ViewServer | None = None
        self._preview = PreviewBuffer()
        with contextlib.ExitStack() as self._parts:
            if parameters.source:
                self.source = self._own(open_source(parameters.source))
                if record and not self.source.encoded:
                    raise CluieError(f"{self.source.name} is a recording already, with no video packets to keep")
            self.label = self.source.label if self.source else topic
            for place in destinations(parameters.send_to):
                self._refuse_a_loop(place)
                self._destinations.append(
                    self._own(RtspPublisher(place) if isinstance(place, str) else UdpViewer(place))
                )
            if parameters.view_port:
                self._open_page(steer)
            if record or parameters.save_to:
                self._open_recorder(record)
            self._open_encoder()
            if self.source:
                self._parts.callback(self.source.close)  # first, so that what has come is still recorded
            self._parts.callback(self._preview.close)  # and no viewer takes the last frame for live meanwhile
            self._parts = self._parts.pop_all()

    def _own(self, part: Part) -> Part:
        self._parts.callback(part.close)
        return part

    def _open_page(self, steer: Steer) -> None:
        parameters = self._pipeline.parameters
        actions = {"/recording": self._switch_recording, "/still": self._save_still}
        address, allowed = view_address(parameters.view_port), origins(parameters.allow_origin)
        self._server = self._own(ViewServer(address, self._preview, self._describe, steer, allowed, actions))

    def _open_recorder(self, record: Path | None) -> None:
        parameters = self._pipeline.parameters
        folder = Path(parameters.save_to).expanduser() if parameters.save_to else None
        recorder = DiveRecorder(
            record,
            folder,
            self.label,
            lambda state: self._pipeline.record(self.label, state=state),
            parameters.bit_depth,
        )
        self._recorder = self._own(recorder)

    def _open_encoder(self) -> None:
        outputs: list[Output] = [destination.put for destination in self._destinations]
        if self._recorder and self._pipeline.parameters.save_to:
            outputs.append(self._recorder.put_enhanced)
        if outputs:
            self._encoder = H264Encoder(outputs, self._pipeline.parameters.bitrate)
            self._encoder_thread = self._own(EncoderThread(self._encoder, self._encoding_is_wanted))

    def _encoding_is_wanted(self) -> bool:
        return bool(self._destinations or (self._recorder and self._recorder.on))

    def _refuse_a_loop(self, theirs: Address | str) -> None:
        looped = theirs == self._pipeline.parameters.source
        if isinstance(self.source, RtpSource) and isinstance(theirs, Address):
            ours = self.source.address
            anywhere = ipaddress.ip_address(ours.host).is_unspecified and ipaddress.ip_address(theirs.host).is_loopback
            looped = ours.port == theirs.port and (anywhere or ours.host == theirs.host)
        if looped:
            name = public(theirs) if isinstance(theirs, str) else f"udp://{theirs}"
            raise CluieError(f"{name} is the source's own address, so the video would feed back; choose another")

    def add_camera(self, name: str, other_sinks: list[Sink]) -> CameraThread:
        """To the pipeline, with this link's sinks ahead of the others."""
        sinks: list[Sink] = [*filter(None, [self._encoder_thread]), self._preview, *other_sinks]
        decoder = Decoder(self._pipeline.parameters.bit_depth, planar=True, jpeg_planes=bool(self._encoder))
        self._camera = self._pipeline.add_camera(name, sinks, decoder, always_decode=bool(self.source))
        return self._camera

    def start(self) -> None:
        if self._server:
            self._server.start()
        if self.source:
            self.source.start(self.put)

    def put(self, message: Message) -> None:
        """From the source, or from a topic. The recorder gets it ahead of every queue that may drop it."""
        assert self._camera
        if self._recorder:
            self._recorder.put_raw(message)
        self._camera.put(message)

    @property
    def watched(self) -> bool:
        return self._preview.wanted()

    def status(self) -> LinkStatus:
        return LinkStatus(
            source=self.source.status() if self.source else None,
            recording=self._recorder.status() if self._recorder else None,
            sending_troubles=[each.trouble for each in self._destinations if each.trouble],
            encoding_seconds=self._encoder_thread.seconds if self._encoder_thread else 0.0,
        )

    def check_folder(self) -> None:
        """Raises OSError if the disk of `save_to` has been pulled out."""
        if self._recorder:
            self._recorder.check_folder()

    def close(self) -> None:
        """Raises CluieError if the recording lacks frames."""
        self._parts.close()
        if self._recorder and (shortfall := self._recorder.shortfall()):
            raise CluieError(shortfall)

    def _describe(self) -> dict[str, object]:
        assert self._camera
        return describe(self._camera.status(), self.status(), self._pipeline.parameters.of_camera(0))

    def _switch_recording(self, request: dict[str, Any]) -> None:
        if not self._recorder:
            raise CluieError("there is nowhere to record; start the command with --save FOLDER")
        if request == {"dismiss": True}:
            self._recorder.dismiss_fault()
            return
        if request.keys() != {"on"} or not (request["on"] == "toggle" or isinstance(request["on"], bool)):
            raise CluieError('expected {"on": true}, {"on": false}, {"on": "toggle"} or {"dismiss": true}')
        self._recorder.switch(not self._recorder.on if request["on"] == "toggle" else request["on"])
        if self._encoder and self._recorder.on:
            self._encoder.request_key_frame()

    def _save_still(self, request: dict[str, Any]) -> dict[str, object]:
        if not (self._recorder and self._pipeline.parameters.save_to):
            raise CluieError("there is nowhere to keep a still; start the command with --save FOLDER")
        if request:
            raise CluieError("expected {}")
        if not (shown := self._preview.present(STILL_TIMEOUT_S)):
            raise CluieError("the still was not saved: there is no image")
        return {"still": self._recorder.save_still(shown)}
