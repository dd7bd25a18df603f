"""RTP from senders that bend the rules, over networks that misbehave."""

import pickle
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cluie_ros.io.messages import nal
from cluie_ros.pilot.rtp.depacketizer import Depacketizer
from cluie_ros.pilot.rtp.jitter_buffer import JitterBuffer
from cluie_ros.pilot.rtp.packet import RtpPacket, parse

from support.images import gap, psnr
from support.rtp import CLIP, access_units, datagrams, frames, receive


@pytest.mark.parametrize("codec", ["h264", "hevc"])
@pytest.mark.parametrize("fault", ["lost", "reordered", "doubled", "noise"])
def test_the_image_mends_by_the_next_key_frame(codec, fault):
    clean, rng, sent = list(datagrams(codec)), np.random.default_rng(0), []
    for frame, datagram in clean:
        hit = 0 < frame < 40 and rng.random() < 0.02
        if fault == "noise":
            sent += [(frame, start + rng.bytes(rng.integers(300))) for start in (b"", b"\x80\x60")]
        sent += [(frame, datagram)] * ({"lost": 0, "doubled": 2}.get(fault, 1) if hit else 1)
        if hit and fault == "reordered":
            sent.insert(-3, sent.pop())
    whole, found = receive(clean), receive(sent)
    assert sent != clean
    assert list(whole) == list(range(60))
    assert psnr(whole[59], CLIP[59]) > 30
    assert all(gap(found[number], whole[number]) == 0 for number in range(40 * (fault == "lost"), 60))


@pytest.mark.parametrize(("first", "name"), [(100, 8), (65_000, 7), (30_000, 7)])
def test_a_restarted_camera_is_followed_and_a_second_one_is_not(first, name):
    before, after = list(datagrams("h264")), list(datagrams("h264", first, name))
    assert list(receive([(frame - 90, each) for frame, each in before[:400]] + after))[-40:] == list(range(20, 60))
    rival = [(frame + 5.5, each) for frame, each in datagrams("hevc", 5, 9)]
    assert gap(receive(sorted(before + rival, key=lambda each: each[0]))[59], receive(before)[59]) == 0


def sound(rng, frame, kind=0, name=5):
    return frame, struct.pack(">BBHII", 0x80, kind, int(frame * 2) % 0x10000, 0, name) + rng.bytes(160)


@settings(max_examples=60)
@given(
    codec=st.sampled_from(["h264", "hevc"]),
    marks=st.sampled_from(["frame", "unit", "none"]),
    step=st.sampled_from([3000, 0]),
    first=st.sampled_from([0, 65_400]),
    shares=st.tuples(*[st.sampled_from([0, 0.02, 0.3, 1])] * 4),
    seed=st.integers(0, 999),
)
def test_whatever_happens_it_is_whole_by_the_second_key_frame(codec, marks, step, first, shares, seed):
    rng, (lost, doubled, moved, mixed), sent = np.random.default_rng(seed), shares, []
    for frame, datagram in datagrams(codec, first, slices=3, marks=marks, step=step):
        rough = frame < 25
        sent += [(frame, datagram)] * (not (rough and rng.random() < lost)) * (1 + (rng.random() < doubled))
        if rough and sent and rng.random() < moved:
            sent.insert(-int(rng.integers(1, 9)), (sent[-1][0], sent.pop()[1]))
        if rng.random() < mixed:
            damaged = datagram[:12] + rng.bytes(rng.integers(40)) if rough else b""
            sent += [sound(rng, frame, rng.choice([0, 97])), (frame, rng.bytes(rng.integers(60))), (frame, damaged)]
    units = [unit.data for unit in access_units(sent)]
    assert units[-20:] == [nal.annex_b(each) for each in frames(codec, 3)[40:]]


def test_no_flood_makes_it_grow_without_bound(monkeypatch):
    monkeypatch.setattr("cluie_ros.pilot.rtp.depacketizer.MAX_FRAME_BYTES", 50_000)
    rng, buffer, depacketizer = np.random.default_rng(0), JitterBuffer(), Depacketizer()
    opening = [parse(datagram) for _, datagram in datagrams("h264", 0)][:9]
    endless = (RtpPacket(7, n % 0x10000, 0, False, b"\x7c\x05" + bytes(99), 96) for n in range(9, 40_000, 2))
    for packet in [*opening, *endless]:
        for each in (packet, packet._replace(ssrc=int(rng.integers(8, 99)))):
            buffer.put(each, 0.0)
        for each in buffer.take(0.0):
            list(depacketizer.add(each))
    assert len(pickle.dumps((buffer, depacketizer))) < 2_000_000


@pytest.mark.parametrize("kind", [0, 97])
def test_sound_never_takes_over_in_a_dropout(kind):
    rng, video = np.random.default_rng(0), [(frame + 300 * (frame >= 25), each) for frame, each in datagrams("h264")]
    mixed = sorted(video + [sound(rng, half / 2, kind) for half in range(-40, 720)], key=lambda each: each[0])
    assert list(access_units(mixed)) == list(access_units(video))


@pytest.mark.parametrize(("dropout", "switches"), [(30, 0), (200, 2)])
def test_a_second_camera_stands_in_only_after_long_and_is_counted(dropout, switches):
    ours = [(frame + dropout * (frame >= 30), each) for frame, each in datagrams("h264")]
    count = len(list(datagrams("hevc")))
    rival = [(1 + frame + 60 * lap, each) for lap in range(4) for frame, each in datagrams("hevc", lap * count, 9)]
    buffer, rival = JitterBuffer(), [each for each in rival if each[0] < ours[-1][0]]
    units = list(access_units(sorted(ours + rival, key=lambda each: each[0]), buffer))
    assert (buffer.switches, units[-1].codec, any(unit.codec == "hevc" for unit in units)) == (
        switches,
        "h264",
        bool(switches),
    )


def test_extensions_contributors_and_padding_are_passed_over_and_numbers_wrap():
    def dressed(datagram):
        return b"\xb2" + datagram[1:12] + bytes(8) + b"\xbe\xde\0\2" + b"\x67" * 8 + datagram[12:] + b"\0\0\3"

    buffer, plain = JitterBuffer(), list(datagrams("h264", 65_500))
    units = access_units([(frame, dressed(datagram)) for frame, datagram in plain], buffer)
    assert ([unit.data for unit in units], buffer.lost) == ([nal.annex_b(each) for each in frames("h264")], 0)


def test_lost_packets_are_counted_and_a_true_marker_holds_no_frame_back():
    buffer, depacketizer, late = JitterBuffer(), Depacketizer(), []
    for frame, datagram in datagrams("h264"):
        buffer.put(parse(datagram), frame / 30)
        late += [frame - unit.timestamp // 3000 for each in buffer.take(frame / 30) for unit in depacketizer.add(each)]
    assert late[3:] == [0] * 57
    sent, buffer = list(datagrams("h264")), JitterBuffer()
    list(access_units(sent[:50] + sent[57:], buffer))
    assert buffer.lost == 7


def test_packets_that_hold_only_padding_are_no_loss():
    sent = []
    for frame, datagram in datagrams("h264"):
        padding = b"\xa0\x60" + datagram[2:12] + b"\0\0\0\4"
        sent += [(frame, datagram), (frame, padding)]
    renumbered = [(frame, each[:2] + number.to_bytes(2, "big") + each[4:]) for number, (frame, each) in enumerate(sent)]
    buffer = JitterBuffer()
    assert [unit.data for unit in access_units(renumbered, buffer)] == [nal.annex_b(each) for each in frames("h264")]
    assert buffer.lost == 0
