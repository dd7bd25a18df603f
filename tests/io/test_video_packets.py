import contextlib
import sys
import threading
from types import SimpleNamespace

import pytest

from cluie_ros.base.errors import FrameError
from cluie_ros.io.messages import Decoder, from_ros

from support.images import gap, psnr, scene
from support.messages import BARS, COLOURS, bar_colours, packets
from support.streams import levels_camera

CLIP = [scene(128, 96, number / 5) for number in range(30)]
both_codecs = pytest.mark.parametrize("codec", ["h264", "hevc"])


def ffmpeg(number, data, encoding):
    header = SimpleNamespace(stamp=SimpleNamespace(sec=number, nanosec=0), frame_id="camera")
    message = SimpleNamespace(header=header, encoding=encoding, pts=number, data=data)
    return from_ros(message, "ffmpeg_image_transport_msgs/msg/FFMPEGPacket")


def foxglove(number, data, encoding):
    stamp = SimpleNamespace(sec=number, nanosec=0)
    message = SimpleNamespace(timestamp=stamp, frame_id="camera", format=encoding, data=data)
    return from_ros(message, "foxglove_msgs/msg/CompressedVideo")


def play(stream, encoding, wrap=ffmpeg):
    """The images, by the number in their stamp."""
    decoder, decoded = Decoder(), []
    for number, data in stream:
        with contextlib.suppress(FrameError):
            decoded += decoder.decode(wrap(number, data, encoding))
    return {round(each.meta.stamp): each.frame().rgb() for each in decoded + decoder.flush()}


@pytest.mark.parametrize(
    ("codec", "encoding", "wrap"),
    [
        ("h264", "libx264", ffmpeg),
        ("h264", "h264;yuv420p;bgr8;rgb8", ffmpeg),
        ("hevc", "hevc_nvenc", ffmpeg),
        ("h264", "h264", foxglove),
        ("hevc", "h265", foxglove),
    ],
)
def test_colour_bars(codec, encoding, wrap):
    assert gap(bar_colours(play(packets([BARS] * 2, codec), encoding, wrap)[1]), COLOURS) <= 4


@both_codecs
def test_reordered_frames_keep_their_own_stamps(codec):
    images = play(packets(CLIP, codec, b_frames=2), codec)
    assert list(images) == list(range(30))
    assert min(psnr(images[number], CLIP[number]) for number in images) > 34


@both_codecs
def test_joining_mid_stream_shows_nothing_until_the_key_frame(codec):
    images = play(packets(CLIP, codec)[4:], codec)
    assert list(images) == list(range(10, 30))
    assert psnr(images[10], CLIP[10]) > 34


@both_codecs
@pytest.mark.parametrize("lost", [4, 10])
def test_a_lost_packet_is_mended_by_the_next_key_frame(codec, lost):
    stream = packets(CLIP, codec)
    images, whole = play(stream[:lost] + stream[lost + 1 :], codec), play(stream, codec)
    assert all(gap(images[number], whole[number]) == 0 for number in range(lost // 10 * 10 + 10, 30))


def test_a_slow_consumer_drops_frames_and_no_packet():
    stream, shown, let_go, done = packets(CLIP, key_every=100), {}, threading.Event(), threading.Event()

    def publish(result):
        let_go.wait(10)
        shown[round(result.meta.stamp)] = result.frame.rgb()
        if 29 in shown:
            done.set()

    with contextlib.closing(levels_camera(publish)) as camera:
        for number, data in stream:
            camera.put(ffmpeg(number, data, "h264"))
        let_go.set()
        assert done.wait(30)
    assert len(shown) <= 2
    assert gap(shown[29], play(stream, "h264")[29]) == 0


def test_an_unknown_codec_and_a_missing_pyav_are_named(monkeypatch):
    with pytest.raises(FrameError, match="unknown video codec 'vp9'"):
        Decoder().decode(foxglove(0, b"x", "vp9"))
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(FrameError, match=r"pip install (--user --upgrade )?av`"):
        Decoder().decode(ffmpeg(0, b"x", "h264"))
