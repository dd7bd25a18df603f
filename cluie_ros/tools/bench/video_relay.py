"""RTP in, decode, encode, RTP out, and nothing else: what `cluie stream` is measured against."""

import sys

from cluie_ros.base.allocator import keep_freed_memory
from cluie_ros.io.messages import EncodedFrame
from cluie_ros.io.video_files.pyav import LIMITED, load_av, usual_space
from cluie_ros.pilot.addresses import udp_address
from cluie_ros.pilot.destinations import UdpViewer
from cluie_ros.pilot.encoder import H264Encoder
from cluie_ros.pilot.udp_source import RtpSource
from cluie_ros.stream.parameters import BITRATE


def main(source_url: str, destination: str) -> None:
    keep_freed_memory(256)  # as `cluie stream` does
    av, source = load_av(), RtpSource(udp_address(source_url, "source"))
    encoder = H264Encoder([UdpViewer(udp_address(destination, "destination")).put], BITRATE)
    decoder = av.CodecContext.create("h264", "r")
    decoder.thread_type = "SLICE"

    def relay(frame: EncodedFrame) -> None:
        for image in decoder.decode(av.Packet(frame.data)):
            encoder.encode(image, (usual_space(image.height, image.width), LIMITED))

    source.start(relay)
    source.ended.wait()
    sys.exit(source.failure)


if __name__ == "__main__":
    main(*sys.argv[1:])
