"""Each row of the table reaches the core through the node, `cluie stream` and `cluie enhance`."""

import sys

import pytest

from cluie_ros import Enhancer
from cluie_ros.correction.maps import load_map
from cluie_ros.io.messages import Decoder
from cluie_ros.loopback.child import ros_arguments
from cluie_ros.loopback.environment import private_graph
from cluie_ros.pilot import link, server
from cluie_ros.stream import cleaner, scheduler, temporal
from cluie_ros.stream.parameters import RULES, Parameters

from support.commands import cluie
from support.images import scene
from support.videos import draw

# Other tests of this folder try each of these, which only ROS gives a meaning, on the real node.
ONLY_IN_ROS = {"cameras", "stereo", "transport", "reliability", "lazy", "fallback", "lifecycle", "encoding"}
ONLY_IN_ROS |= {"jpeg_quality", "jpeg_max_width", "jpeg_max_rate"}
FLAGS = {"send_to": "to", "view_port": "view", "save_to": "save"}


@pytest.fixture
def seen(monkeypatch):
    """By parameter: the value that the part which acts on it was given."""
    seen = {}

    def spy(owner, name, note):
        original = getattr(owner, name)

        def spying(*arguments, **named):
            result = original(*arguments, **named)
            seen.update(note(*arguments, **named))
            return result

        monkeypatch.setattr(owner, name, spying)

    def advanced(self, time, controls, distance):
        found = {name: getattr(controls, name) for name in ("enabled", "strength", "smoothing", "contrast")}
        return found | {"max_correction_age": controls.max_age, "hold": controls.hold, "map": self.saved_map}

    def cleaned(self, frame, stamp, controls):
        hidden = frame.mask and f"0,0,1,{frame.mask.hidden((100, 100)).mean():g}"
        return {"snow": controls.snow, "denoise": controls.denoise, "mask": hidden}

    def opened(self, backend, weights, size, *_, mode, threads, **others):
        return {"backend": backend, "weights": str(weights), "size": size, "mode": mode, "threads": threads}

    def configured(self, supervisor, controls, rate, *_):
        options = vars(supervisor._options) | {"worker_timeout": supervisor._options.timeout} if supervisor else {}
        return options | {"correction_rate": rate, "mode": "cluie" if supervisor else "levels"}

    spy(temporal.TemporalFilter, "advance", advanced)
    spy(cleaner.Cleaner, "clean", cleaned)
    spy(Enhancer, "__init__", opened)
    spy(scheduler.InferenceScheduler, "configure", configured)
    spy(Decoder, "__init__", lambda self, bit_depth=0, *_, **__: {"bit_depth": bit_depth})
    spy(link, "open_source", lambda text: {"source": text})
    spy(link.H264Encoder, "_open_encoder", lambda self, *_: {"bitrate": self._bitrate})
    spy(link.UdpViewer, "put", lambda self, frame: {"send_to": self.name})
    spy(link.DiveRecorder, "put_enhanced", lambda self, frame: {"save_to": str(self._folder.path)})
    spy(
        server.ViewServer,
        "start",
        lambda self: {"view_port": str(self.server_address[1]), "allow_origin": "".join(self.access._origins)},
    )
    return seen


def through_the_node(values, monkeypatch, seen):
    pytest.importorskip("rclpy", reason="needs ROS 2, which has no wheels for this Python or system")
    from cluie_ros.node.enhancer_node import spin

    with private_graph():
        monkeypatch.setattr(sys, "argv", ["enhancer", *ros_arguments("/every_control", values)])
        spins = iter(range(300))
        spin(lambda: "send_to" in seen or next(spins, None) is None)


@pytest.mark.parametrize("driver", ["node", "stream", "enhance"])
def test_every_control_is_acted_on(driver, seen, small_weights, free_port, monkeypatch, tmp_path):
    (held := Enhancer("cpu", None, 32, mode="levels", threads=1)).hold([scene()])
    held.save_map(tmp_path / "map.yaml")
    video = str(draw(tmp_path / "in.mp4", count=8))
    outputs = {"source": video, "send_to": f"udp://127.0.0.1:{free_port()}", "view_port": str(free_port())}
    first = outputs | {"save_to": str(tmp_path / "dive"), "allow_origin": "http://localhost:1", "bitrate": 500_000}
    first |= {"strength": 0.5, "smoothing": 1.5, "contrast": 0.25, "snow": 0.75, "denoise": 0.4}
    first |= {"backend": "cpu", "weights": str(small_weights), "size": 24, "threads": 1, "bit_depth": 12}
    first |= {"correction_rate": 7.0, "max_correction_age": 9.0, "worker_timeout": 8.0, "mask": "0,0,1,0.25"}
    runs = [
        first,
        outputs | {"mode": "levels", "enabled": False, "hold": True},
        outputs | {"map": str(tmp_path / "map.yaml")},
    ]
    assert {name for values in runs for name in values} == RULES.keys() - ONLY_IN_ROS
    kinds = {"node": ("", "image", "video", "stream"), "stream": ("image", "video", "stream")}
    for values in runs:
        seen.clear()
        given = {
            name: value for name, value in values.items() if RULES[name].flags in kinds.get(driver, ("image", "video"))
        }
        flags = [
            f"--{FLAGS.get(name, name).replace('_', '-')}" + f"={v}" * (v is not True) for name, v in given.items()
        ]
        if driver == "node":
            through_the_node(given, monkeypatch, seen)
        else:
            cluie(driver, video, *flags, *["-o", tmp_path / "out.mp4", "--overwrite"] * (driver == "enhance"))
        if "map" in given:
            assert seen["map"].tobytes() == load_map(given.pop("map")).tobytes()
        assert {name: seen.get(name) for name in given} == given
        assert all(value != getattr(Parameters, name) for name, value in given.items())
