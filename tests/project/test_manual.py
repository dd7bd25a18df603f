"""The manual's Python runs as it is printed."""

import inspect
import re
from unittest import mock

import pytest

from cluie_ros import Enhancer
from cluie_ros.cli.main import main
from cluie_ros.stream.replay import Replay
from cluie_ros.weights import load_weights, save_weights

from support.images import noisy, scene
from support.tools import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    f"{page.name} {number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S), 1)
}
LAUNCH_NAMES = "GroupAction", "PushRosNamespace", "IncludeLaunchDescription", "enhance_launch_py"


def readers_own(code):
    """What an example leaves to the reader. `launch` has no wheels, so its names are stand-ins."""
    frames = [noisy(scene(96, 64, time), 2) for time in (0, 0.03, 0.07)]
    names = {"rgb": frames[0], "survey_images": frames, "video_frames": frames}
    if "cluie_ros.model" in code:
        torch = pytest.importorskip("torch")
        shapes = {"image": (1, 3, 9, 12), "x": (1, 4, 5, 8), "k": (1, 20, 8), "v": (1, 20, 8), "w": (8,)}
        names |= {name: torch.rand(shape) for name, shape in shapes.items()} | {
            "weight": torch.rand(8, 3, 3),
            "scale": 1.0,
        }
    return names | {name: mock.Mock() for name in LAUNCH_NAMES}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = readers_own(EXAMPLES[name])
    exec(EXAMPLES[name], names)
    results = [names[each] for each in ("better", "enhanced") if each in names]
    assert [len(result.shape) for result in results] in ([3], [4]) or names["GroupAction"].called


def test_every_argument_in_the_api_is_named_as_in_the_code():
    known = {each.__name__: each for each in (Enhancer, Replay, load_weights, save_weights, main)}
    known |= {name: each for name, each in vars(Enhancer).items() if inspect.isfunction(each)}
    calls = re.findall(r"(\w+)\(([\w, *=]+)\)`", (ROOT / "docs/api.md").read_text())
    shown = [(name, re.findall(r"\b[a-z_]+\b", arguments)) for name, arguments in calls if name in known]
    assert len(shown) >= 10
    for name, arguments in shown:
        assert set(arguments) <= inspect.signature(known[name]).parameters.keys(), name


def test_every_link_to_a_heading_finds_it():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    pages = [*PAGES, ROOT / "CHANGELOG.md"]
    links = [(page, *link) for page in pages for link in re.findall(r"]\(([\w./-]*)#([^)]+)\)", page.read_text())]
    assert [link for link in links if link[2] not in anchors(link[0].parent / link[1] if link[1] else link[0])] == []
