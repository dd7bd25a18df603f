"""What `cluie evaluate` measures, and the page that shows it."""

import pickle
import re

import numpy as np
import pytest

from cluie_ros.metrics.markers import aruco

pytest.importorskip("rosbags")

from cluie_ros.io.image_files.images import write_image
from cluie_ros.metrics.features import Tracker
from cluie_ros.metrics.markers import lay_markers
from cluie_ros.metrics.motion import Motion
from cluie_ros.report.report import write_report
from cluie_ros.report.series import MAX_POINTS, Series
from cluie_ros.report.uncertainty import difference
from cluie_ros.report.verdict import verdict

from support import bags, tools
from support.bags import CAMERA
from support.images import dive, flat, noisy, psnr


def test_motion_is_no_flicker_and_a_change_of_brightness_is():
    texture = dive(400, 240).clear(0) // 2
    before, after = texture[:, :320].copy(), texture[:, 5:325].copy()
    motion = Motion(before, after)
    assert motion.residue(before, after)["flicker"] < 0.3
    assert motion.residue(before, after + 6)["flicker"] == pytest.approx(6, abs=0.3)


def test_features_count_only_if_they_survive():
    tracker, texture = Tracker(), dive(400, 240).clear(0)
    assert min([tracker.track(texture[:, 4 * n : 4 * n + 320].copy(), n > 0) for n in range(5)][1:]) > 100
    assert tracker.mean_length() > 2.5
    assert [tracker.track(noisy(flat(120, 320, 240), 30, seed), True) for seed in range(3)] == [0, 0, 0]


def test_the_verdict_says_where_cluie_is_worse():
    methods = {
        "raw": {"uiqm": 2, "flicker": 1},
        "baseline": {"uiqm": 2.5, "flicker": 3},
        "cluie": {"uiqm": 3, "flicker": 2},
    }
    assert [(line["good"], line["text"]) for line in verdict(methods, None)] == [
        (True, "CLUIE is better than raw and better than the baseline."),
        (False, "CLUIE is worse than raw and better than the baseline."),
    ]


def test_a_series_takes_no_more_memory_for_a_longer_recording():
    series, sizes = Series(), []
    for number in range(20 * MAX_POINTS):
        series.add(number, {"value": number})
        if number in (2 * MAX_POINTS - 1, 20 * MAX_POINTS - 1):
            sizes.append(len(pickle.dumps(series)))
    assert sizes[1] <= sizes[0]
    assert series.means() == {"value": 10 * MAX_POINTS - 0.5}


def test_a_reference_topic_or_folder_gives_psnr(evaluate, tmp_path):
    raws, clears = bags.frames(3), [dive(96, 72).clear(number / bags.RATE) for number in range(3)]
    bag = bags.write(tmp_path / "dive", map(list.__add__, bags.dive(raws), bags.dive(clears, "/truth/image")))
    for name, images in (("raw", raws), ("clear", clears)):
        for number, image in enumerate(images):
            write_image(tmp_path / name / f"{number}.png", image)
    for report in (
        evaluate(bag, "--reference", "/truth/image"),
        evaluate(bag, "--topic", CAMERA, "--reference", tmp_path / "clear"),
        evaluate(tmp_path / "raw", "--reference", tmp_path / "clear"),
    ):
        (camera,) = report["topics"].values()
        assert camera["methods"]["raw"]["psnr"] == pytest.approx(np.mean(list(map(psnr, raws, clears))))


@pytest.mark.parametrize(("options", "where"), [((), "in process"), (("--live",), "over DDS")])
def test_the_paced_pass(options, where, evaluate, tmp_path):
    if options:
        pytest.importorskip("rclpy")
    timing = evaluate(bags.write(tmp_path / "dive", bags.dive(bags.frames(20))), "--paced-seconds", 5, *options)[
        "topics"
    ][CAMERA]["timing"]
    assert (timing["measured"], timing["frames_sent"]) == (where, 20)
    assert timing["frames_out"] + timing["frames_dropped"] == 20
    assert 0 < timing["latency_ms"]["p50"] <= timing["latency_ms"]["max"]


def test_figures_that_read_the_same_are_marked_alike(evaluate, tmp_path):
    report = evaluate(bags.write(tmp_path / "dive", bags.dive(bags.frames(2))))
    camera = report["topics"][CAMERA]
    camera["snapshots"] = {"spread": [], "poorest": [], "shakiest": []}
    for method, length in zip(camera["methods"].values(), (75.31, 75.34, 75.1), strict=True):
        method["track_length"] = length
    write_report(report, tmp_path / "again")
    cells = re.findall(r'<td class="(\w*)">75\.\d<', (tmp_path / "again/report.html").read_text())
    assert cells == ["best", "best", ""]


def test_the_page_in_a_browser(evaluate, tmp_path):
    playwright, browser = pytest.importorskip("playwright.sync_api"), tools.program("chromium")
    name = "plongée <img src=x onerror=alert(1)> & {{7*7}}"
    evaluate(bags.write(tmp_path / name, bags.dive(bags.frames(6, 160, 120), f"/{name}</script>")))
    with playwright.sync_playwright() as driver:
        page, events = driver.chromium.launch(executable_path=browser).new_page(), []
        page.on("pageerror", lambda error: events.append(error))
        page.on("dialog", lambda dialog: events.append(dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
        page.goto(address := (tmp_path / "report/report.html").as_uri())
        assert (page.inner_text("h1"), page.inner_text("h2")) == (f"CLUIE on {name}", f"/{name}</script>")
        assert page.locator(".verdict li").count() == 3
        assert page.locator("polyline").count() >= 12
        assert page.evaluate("[...document.images].every(image => image.naturalWidth == 160)")
        page.locator(".slider input").first.fill("20")
        assert "80%" in page.locator(".before").first.evaluate("image => getComputedStyle(image).clipPath")
        assert events == [address]


def test_a_difference_is_clear_only_if_the_stretches_agree():
    def interval(lead, frames=900):
        ours, theirs, rng = Series(), Series(), np.random.default_rng(0)
        swings = rng.normal(0, 1, 10).repeat(90)  # each lasts three seconds, so frames are no evidence by themselves
        for number, swing in enumerate(swings[:frames] - swings.mean()):
            ours.add(number / 30, {"uiqm": 3 + lead + swing})
            theirs.add(number / 30, {"uiqm": 3})
        return difference(ours, theirs, "uiqm", stills=False)

    assert interval(0.15)[0] < 0 < interval(1)[0] < 1 < interval(1)[1]
    assert interval(1, frames=3) is None
    methods = {"raw": {"uiqm": 2}, "baseline": {"uiqm": 2.85}, "cluie": {"uiqm": 3}}
    (line,) = verdict(methods, None, {"raw": {"uiqm": interval(1)}, "baseline": {"uiqm": interval(0.15)}})
    assert line["text"] == "CLUIE is better than raw, with no clear difference from the baseline."


@pytest.mark.skipif(not aruco, reason="this OpenCV has no marker detector")
def test_a_plain_gain_is_as_steady_as_raw_at_equal_contrast_and_markers_are_counted(evaluate, tmp_path):
    marked = lay_markers(dive(640, 360).frame(0), 0)[0]
    report = evaluate(
        bags.write(tmp_path / "dive", bags.dive([noisy(marked, 2, n) for n in range(6)])),
        "--mode",
        "levels",
        "--contrast",
        0,
    )
    camera = report["topics"][CAMERA]
    raw, ours = camera["methods"]["raw"], camera["methods"]["cluie"]
    assert ours["change"] > 2 * raw["change"]
    assert ours["change_at_equal_contrast"] == pytest.approx(raw["change"], rel=0.3)
    assert 0 < camera["different_markers"]["raw"] <= camera["different_markers"]["cluie"] <= 6
    assert camera["verdict"][-1]["about"] == "Markers"
    assert 'alt="baseline frame"' in (tmp_path / "report/report.html").read_text()
