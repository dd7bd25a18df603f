"""The process that publishes to an RTSP server. It answers each frame with the reason why it didn't go, if any."""

import contextlib

from cluie_ros.base.system import join_parent
from cluie_ros.io.messages import EncodedFrame, Header
from cluie_ros.io.video_files.pyav import load_av
from cluie_ros.pilot.muxing import Muxer
from cluie_ros.stream.channel import receive, send

_OPTIONS = {"rtsp_transport": "tcp", "timeout": "3000000"}


def main() -> int:
    av, reason = load_av(), "waiting for a key frame"
    muxer: Muxer | None = None
    with join_parent() as channel, contextlib.suppress(EOFError, ConnectionError):
        while True:
            order, data = receive(channel)
            frame = EncodedFrame(Header(0, ""), "h264", bytes(data), order["pts"], order["key"])
            try:
                if frame.key and not muxer:
                    muxer = Muxer(order["url"], "rtsp", _OPTIONS, frame, reordered=False)
                if muxer:
                    muxer.write(frame)
                    reason = ""
            except av.FFmpegError as error:  # whose own text holds the URL, password and all
                if muxer:
                    with contextlib.suppress(av.FFmpegError):
                        muxer.close()
                muxer = None
                reason = str(error.strerror)
            send(channel, {"reason": reason})
    return 0
