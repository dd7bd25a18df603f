"""Parameters, their files and the launch file's arguments. No ROS is needed."""

import dataclasses
import re
from pathlib import Path

import pytest

from cluie_ros import CluieError
from cluie_ros.node.launching import ARGUMENTS, plan
from cluie_ros.node.parameter_files import read_addressed
from cluie_ros.stream.parameters import RULES, Parameters

from support.tools import ROOT

CONFIG = ROOT / "config"


def launched(environment=None, **arguments):
    return plan({name: default for name, (default, _) in ARGUMENTS.items()} | arguments, CONFIG, environment or {})


def test_the_default_file_lists_every_default():
    expected = dataclasses.asdict(Parameters())
    del expected["cameras"], expected["own"], expected["contrast_is_given"]  # ROS can't type an empty list
    assert f"# contrast: {expected.pop('contrast')} " in (CONFIG / "default.yaml").read_text()  # or it would be given
    assert read_addressed(CONFIG / "default.yaml", "/enhancer").values == expected


def test_the_manual_lists_every_parameter_as_it_is_declared():
    manual = (ROOT / "docs/node.md").read_text()
    rows = {
        row[0]: row[1:] for row in re.findall(r"^\| `(\w+)` \| `(.*)` \| (.*) \| (yes|no) \| (.*) \|$", manual, re.M)
    }
    assert rows.keys() == RULES.keys()
    for name, rule in RULES.items():
        default = {"True": "true", "False": "false", "()": "[]", "": '""'}.get(
            text := str(getattr(Parameters, name)), text
        )
        allowed = "{:g} to {:g}".format(*rule.limits) if rule.limits else ", ".join(rule.choices)
        assert rows[name] == (default, allowed, "yes" if rule.live else "no", rule.description)
    assert all(f"`{name}`" in manual for name in ARGUMENTS if not name.startswith("cluie_"))


@pytest.mark.parametrize("name", ["default", "bluerov2", "jetson", "topside"])
def test_a_shipped_config_launches(name):
    assert launched(config=name, namespace="rov").config == CONFIG / f"{name}.yaml"


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("enhancer:\n  ros__parameters:\n    smothing: 1", "did you mean 'smoothing'"),
        ("/**:\n  ros__parameters:\n    strength: 0,5", "strength is '0,5'; expected a number"),
        ("/**:\n  ros__parameters:\n    size: 8", "16 to 1024"),
        ("/**:\n  ros__parameters:\n    backend: tensorrrt", "did you mean 'tensorrt'"),
        ("/**:\n  ros__parameters:\n    stereo: true", r"\[left, right\]"),
        ("/**:\n\tros__parameters:\n    size: 64", "not valid YAML"),
        ("/**:\n  ros_parameters:\n    size: 64", "outside any ros__parameters"),
        ("/**:\n  ros__parameters:\n    weights:", "gives weights no value"),
        ("size: 64", "outside any ros__parameters"),
        ("cluie:\n  ros__parameters:\n    size: 64", "is for /cluie, and this node is /enhancer"),
        ("#" * (2 << 20), "past the limit"),
    ],
    ids=lambda value: value[:40],
)
def test_a_faulty_file_names_its_fault(text, fault, tmp_path):
    (tmp_path / "my.yaml").write_text(text)
    with pytest.raises(CluieError, match=fault):
        launched(config=str(tmp_path / "my.yaml"))


def test_launch_arguments_are_typed_and_checked():
    chosen = launched(image="/rov/cam/image", size="64", strength="1", use_sim_time="True", respawn="false")
    assert repr(chosen.overrides) == repr({"size": 64, "strength": 1.0, "use_sim_time": True})
    assert chosen.remappings == [("image_raw", "/rov/cam/image")]
    assert not (chosen.respawn)
    assert launched(cameras="[left, right]", stereo="true").overrides == {"cameras": "left right", "stereo": True}
    for bad in ({"size": "big"}, {"weights": "/nowhere"}, {"config": "jetsen"}, {"respawn": "maybe"}):
        with pytest.raises(CluieError, match=next(iter(bad.values()))):
            launched(**bad)


def test_the_dds_profile_respects_the_users_own_choices():
    def profile(environment):
        return launched(environment).environment.get("FASTRTPS_DEFAULT_PROFILES_FILE")

    assert "UDPv4" in Path(profile({})).read_text()
    assert "UDPv4" not in Path(profile({"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"})).read_text()
    assert profile({"FASTDDS_DEFAULT_PROFILES_FILE": "mine.xml"}) is None
