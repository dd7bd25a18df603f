"""A saved map."""

import re

import numpy as np
import pytest

from cluie_ros import CluieError, Enhancer
from cluie_ros.correction.maps import load_map
from cluie_ros.io.image_files.images import read_image, write_image

from support.commands import cluie
from support.images import gap, scene
from support.videos import draw

FIRST = """# Each channel is a * red + b * green + c * blue + d, on colours from 0 to 1.
format: cluie_ros colour map
version: 1
red: [2.000000, 0.250000, 0.000000, -0.125000]
green: [0.000000, 1.000000, 0.000000, 0.000000]
blue: [0.000000, 0.000000, 0.500000, 0.000000]
"""


@pytest.mark.parametrize(
    "saved", [FIRST.encode(), FIRST.replace("\n", " \r\n").encode("utf-8-sig"), FIRST.encode("utf-16")]
)
def test_a_file_of_version_1_means_what_it_says_and_needs_no_network(saved, tmp_path):
    (tmp_path / "a.yaml").write_bytes(saved)
    enhancer, raw = Enhancer(weights=tmp_path / "none", map=tmp_path / "a.yaml"), scene()
    wanted = (raw @ np.array([[2, 0.25, 0], [0, 1, 0], [0, 0, 0.5]]).T - [255 / 8, 0, 0]).clip(0, 255)
    assert enhancer.backend is None
    assert gap(enhancer.enhance(raw), wanted) <= 0.5


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("version: 1", "version: 3", "its version is 3"),
        ("2.000000", ".nan", "expected a number"),
        ("2.000000", "1e9", "four numbers from"),
        ("2.000000", "2,0", "four numbers"),
        ("green:", "red:", "stands twice"),
        ("blue:", "blu:", "did you mean 'blue'"),
        ("format", "[format", "while parsing"),
        (FIRST, "", "lacks the line"),
        pytest.param("version", " " * 2_000_000, "past the limit of 1024 KiB", id="long"),
        pytest.param("version", f"a: {[0] * 9000}\nversion", "past the limit of 8000", id="many"),
        ("version: 1", "version: 1\ncurves: ['0 1', '0 1', '0 1']", "more than a matrix"),
        ("version: 1", "version: 2\ncurves: ['0 1', '0 1', '0 2']", "from 0 to 1"),
        ("version: 1", "version: 2\ncurves: ['0 1', '0 1', '0 nan']", "the largest of curves"),
        ("version: 1", "version: 2\nlight: [{range: 1, gain: ['1 1 1'], backscatter: ['0 0']}]", "ragged"),
        ("version: 1", "version: 2\nlight: [{range: 0, gain: ['1 1 1'], backscatter: ['0 0 0']}]", "above 0"),
    ],
)
def test_a_bad_file_is_refused_by_name(old, new, complaint, tmp_path):
    (tmp_path / "dive.yaml").write_text(FIRST.replace(old, new))
    with pytest.raises(CluieError, match=rf"dive\.yaml: .*{re.escape(complaint)}"):
        load_map(tmp_path / "dive.yaml")


def test_each_way_of_saving_gives_a_file_that_repeats_its_image(quick, tmp_path):
    enhancer = Enhancer(mode="levels")
    with pytest.raises(CluieError, match="no map is held"):
        enhancer.save_map(tmp_path / "a.yaml")
    enhancer.hold([scene()])
    enhancer.save_map(tmp_path / "a.yaml")
    assert gap(Enhancer(map=tmp_path / "a.yaml").enhance(scene()), enhancer.enhance(scene())) == 0
    write_image(tmp_path / "in/a.png", scene())
    cluie(
        "enhance", tmp_path / "in", "-o", tmp_path / "1", "--save-map", tmp_path / "b.yaml", "--strength", 0.5, *quick
    )
    cluie("enhance", tmp_path / "in", "-o", tmp_path / "2", "--map", tmp_path / "b.yaml", "--strength", 0.5)
    assert gap(read_image(tmp_path / "1/a.png"), read_image(tmp_path / "2/a.png")) == 0
    earlier = (tmp_path / "a.yaml").read_bytes()
    cluie(
        "stream", draw(tmp_path / "in.mp4", count=20), "--mode", "levels", "--hold", "--save-map", tmp_path / "a.yaml"
    )
    assert load_map(tmp_path / "a-2.yaml").matrix[0, 0, 0, 0] > 1.5
    assert (tmp_path / "a.yaml").read_bytes() == earlier
