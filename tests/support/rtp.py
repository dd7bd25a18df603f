"""A camera's RTP, and what our receiver makes of it."""

import contextlib
import functools
import itertools
import struct

from cluie_ros.base.errors import FrameError
from cluie_ros.io.messages import nal
from cluie_ros.io.messages.video import VideoDecoder
from cluie_ros.pilot.rtp.depacketizer import Depacketizer
from cluie_ros.pilot.rtp.jitter_buffer import JitterBuffer
from cluie_ros.pilot.rtp.packet import UNIT_HEADER, parse

from support import messages
from support.images import noisy, scene

CLIP = [noisy(scene(128, 96, number / 10), 3, number) for number in range(60)]


@functools.cache
def frames(codec, slices=1):
    """Each one's units. Every tenth is a key frame."""
    if slices == 1:
        return [nal.units(data) for _, data in messages.packets(CLIP, codec)]
    found = [nal.units(data) for _, data in messages.packets(CLIP, codec, extra=f":slices={slices}")]
    # As GStreamer does, which repeats the parameter sets between a key frame's slices.
    return [[*units[:-1], *units[:2] * (codec == "h264" and n % 10 == 0), units[-1]] for n, units in enumerate(found)]


def datagrams(codec, first=65_000, name=7, slices=1, marks="frame", step=3000):
    """Each with the number of its frame. Units are cut into fragments of 200 bytes."""
    numbers, size = itertools.count(first), UNIT_HEADER[codec]
    for frame, units in enumerate(frames(codec, slices)):
        for place, unit in enumerate(units, 1):
            head = bytes([unit[0] & 0xE0 | 28]) if codec == "h264" else bytes([49 << 1, unit[1]])
            cuts = range(size, len(unit), 200)
            flags = [(at == cuts[0]) << 7 | (at == cuts[-1]) << 6 | nal.unit_type(codec, unit[0]) for at in cuts]
            pieces = [head + bytes([flag]) + unit[at : at + 200] for at, flag in zip(cuts, flags, strict=True)]
            for count, payload in enumerate(pieces if len(pieces) > 1 else [unit], 1):
                marker = count >= len(pieces) and {"frame": place == len(units), "unit": True, "none": False}[marks]
                header = struct.pack(">BBHII", 0x80, 96 | marker << 7, next(numbers) % 0x10000, step * frame, name)
                yield frame, header + payload


def access_units(timed, buffer=None):
    buffer, depacketizer = buffer or JitterBuffer(), Depacketizer()
    for frame, datagram in [*timed, (1e6, b"")]:
        if packet := parse(datagram):
            buffer.put(packet, frame / 30)
        for each in buffer.take(frame / 30):
            yield from depacketizer.add(each)
    yield from depacketizer.flush()


def receive(timed):
    """The images, by their number."""
    decoder, images = None, {}
    for unit in access_units(timed):
        decoder = decoder or VideoDecoder(unit.codec)
        with contextlib.suppress(FrameError):
            images |= {number: take().rgb() for number, take in decoder.decode(unit.data, unit.timestamp // 3000)}
    return images
