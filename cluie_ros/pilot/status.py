"""How a video link is doing, beside its camera's own status."""

from typing import NamedTuple

from cluie_ros.pilot.recording.dive_recorder import RecordingStatus
from cluie_ros.pilot.source import SourceStatus


class LinkStatus(NamedTuple):
    source: SourceStatus | None
    recording: RecordingStatus | None
    sending_troubles: list[str]
    encoding_seconds: float  # that a frame usually takes

    @property
    def source_trouble(self) -> str:
        return self.source.trouble if self.source else ""

    def warnings(self) -> list[str]:
        """What is amiss on the way in or out, though frames come."""
        found = []
        if self.source and self.source.recently_lost:
            found.append(f"the link is losing packets, {self.source.recently_lost} just now, which smears the image")
        if self.source and self.source.notice:
            found.append(self.source.notice)
        return [*found, *self.sending_troubles]

    def recording_troubles(self) -> list[str]:
        return self.recording.troubles() if self.recording else []
