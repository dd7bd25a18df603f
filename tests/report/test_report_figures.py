"""Each figure of the dive report against a sum made here by other means, and what the page says of it."""

import re

import cv2
import numpy as np
import pytest
import yaml

pytest.importorskip("rosbags")

from skimage.metrics import structural_similarity

from cluie_ros import Enhancer
from cluie_ros.io.image_files.images import list_images, read_image, write_image
from cluie_ros.metrics import markers
from cluie_ros.report.series import Series
from cluie_ros.report.uncertainty import difference
from cluie_ros.report.verdict import answer, verdict

from support import bags, messages, tools
from support.bags import CAMERA
from support.images import dive, noisy, psnr, scene
from support.videos import draw

needs_aruco = pytest.mark.skipif(not markers.aruco, reason="needs an OpenCV that has the marker detector")


def page_of(tmp_path):
    return (tmp_path / "report/report.html").read_text()


def cells(page, title):
    return [
        float(each)
        for each in re.findall(
            r'(?<!"count")>([\d.]+)</td>', re.search(rf"<tr><th>{title}</th>(.*?)</tr>", page, re.S)[1]
        )
    ]


@pytest.mark.parametrize("size", [(256, 256), (1920, 1080)])
def test_psnr_and_ssim_are_taken_at_full_size(size, evaluate, tmp_path):
    raw, clear = noisy(scene(*size), 6), dive(*size).clear(0)
    write_image(tmp_path / "raw/wreck.png", raw)
    write_image(tmp_path / "clear/wreck.png", clear)
    evaluate(tmp_path / "raw", "--reference", tmp_path / "clear", "--mode", "levels")
    page, shown = page_of(tmp_path), (raw, Enhancer(mode="levels").enhance(raw))
    assert cells(page, "PSNR")[::2] == pytest.approx([psnr(each, clear) for each in shown], abs=0.006)
    assert cells(page, "SSIM")[::2] == pytest.approx(
        [structural_similarity(each, clear, channel_axis=2) for each in shown], abs=6e-4
    )
    assert "<figcaption>wreck.png" in page
    assert "0.00 s" not in page
    assert "CLUIE" not in page


@pytest.mark.parametrize("size", [(256, 256), (1920, 1080)])
def test_the_steadiness_of_a_still_scene_whose_light_swings(size, evaluate, tmp_path):
    texture = cv2.resize(dive(256, 256).clear(0) // 2, size)
    for number in range(4):
        write_image(tmp_path / f"raw/{number}.png", texture + np.uint8(4 * (number % 2)))
    evaluate(tmp_path / "raw", "--fps", 10, "--duration", 99, "--mode", "levels", "--strength", 0)
    page = page_of(tmp_path)
    for title in ("flicker", "pixel change", "flicker at equal contrast"):
        assert cells(page, title)[::2] == pytest.approx([4, 4], abs=0.15)
    assert "4 frames judged, over 0.4 s" in page
    assert 3 < cells(page, "track length")[0] <= 4


def test_references_follow_start_and_each_lack_has_its_reason(evaluate, tmp_path):
    images = [noisy(scene(96, 64), 20, number) for number in range(12)]
    video = draw(tmp_path / "in.mov", "-c:v", "png", images=images)
    for number, image in enumerate(images[:10]):
        write_image(tmp_path / f"clear/in_00-00-{number / 30:06.3f}.png", image[:32] if number == 7 else image)
    (tmp_path / "clear/in_00-00-00.267.png").write_bytes(b"damaged")
    (camera,) = evaluate(video, "--reference", tmp_path / "clear", "--start", 0.1)["topics"].values()
    assert camera["methods"]["raw"]["psnr"] == 100
    assert [note.replace(" of 9 frames had", "") for note in camera["notes"]] == [
        "2 no reference.",
        "1 a reference of another size.",
        "1 a reference that can't be read.",
    ]


def read_markers(*images):
    """The dictionary that is found, and the count in each image."""
    counter = markers.MarkerCount()
    counts = [counter.count({"raw": image})["raw"] for image in images]
    return counter.family(), [each.get(counter.family(), 0) for each in counts]


def marked(size, tags, side):
    image = noisy(scene(*size), 2)
    for place, (family, number) in enumerate(tags):
        dictionary = markers._dictionary(family)
        draw_marker = getattr(markers.aruco, "generateImageMarker", None) or markers.aruco.drawMarker
        code = draw_marker(dictionary, number, dictionary.markerSize + 2) // 255
        tag = np.pad(cv2.resize(code, (side, side), interpolation=cv2.INTER_NEAREST), side // 4, constant_values=1)
        image[40 : 40 + len(tag), 30 + 2 * side * place :][:, : len(tag)] = np.rot90(30 + 170 * tag, place)[..., None]
    return cv2.GaussianBlur(image, (0, 0), 0.6)


@needs_aruco
def test_every_clear_marker_counts_once(evaluate, tmp_path):
    for number in range(6):
        write_image(
            tmp_path / f"in/{number}.png", marked((320, 240), [("4X4_1000", 2 * number + n) for n in (0, 1)], 48)
        )
    (camera,) = evaluate(tmp_path / "in")["topics"].values()
    assert (camera["methods"]["raw"]["markers"], camera["different_markers"]["raw"]) == (2, 12)
    for family in markers.FAMILIES:
        assert read_markers(marked((640, 360), [(family, 3), (family, 9)], 63)) == (family, [2])
    assert read_markers(*(noisy(dive(640, 360).clear(time), 9) for time in range(4))) == (None, [0] * 4)


@needs_aruco
def test_small_tags_are_counted_by_their_own_dictionary():
    tags = marked((1280, 200), [("6X6_50", number) for number in range(24)], 20)
    images = [noisy(cv2.GaussianBlur(tags, (0, 0), blur), 6) for blur in (0.3, 0.8, 0.9, 1.0, 1.1)]
    own, largest = (
        [len(markers._detect(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY), name)) for each in images]
        for name in ("6X6_50", "6X6_1000")
    )
    assert read_markers(*images) == ("6X6_1000", own)
    assert sum(own) > sum(largest)


def test_every_camera_and_every_loss_is_at_the_top_and_a_dropout_is_a_gap(evaluate, tmp_path):
    broken = vars(messages.image(scene(8, 8))) | {"data": b"x"}
    ticks = [[*tick, ("/aft/image_raw", bags.IMAGE, broken)] for tick in bags.dive(bags.frames(20))]
    bag = bags.write(tmp_path / "dive", [[] if 5 < number < 15 else tick for number, tick in enumerate(ticks)])
    listing = yaml.safe_load((bag / "metadata.yaml").read_text())
    lost = {"topic_metadata": {"name": "/down/image_raw", "type": bags.IMAGE}, "message_count": 9}
    listing["rosbag2_bagfile_information"]["topics_with_message_count"].append(lost)
    (bag / "metadata.yaml").write_text(yaml.safe_dump(listing))
    report = evaluate(bag, "--denoise", 1)
    top, rest = page_of(tmp_path).split("<section>")
    assert (report["bad_frames"], sorted(report["unread_cameras"])) == (11, ["/aft/image_raw", "/down/image_raw"])
    assert "/aft/image_raw could" in top
    assert "/down/image_raw could" in top
    assert "from 0.5 to 1.5 s" in top
    assert rest.split("</svg>")[0].count("<polyline") == 6
    assert "Taking out snow and noise moved" in rest
    assert {line["rating"] for line in report["topics"][CAMERA]["verdict"]} == {"unknown"}


def test_cameras_are_timed_together(evaluate, tmp_path):
    ticks = map(list.__add__, bags.dive(bags.frames(8)), bags.dive(bags.frames(8), "/aft/image_raw"))
    report = evaluate(bags.write(tmp_path / "dive", ticks), "--paced-seconds", 5)
    assert [(each["timing"]["frames_sent"], each["timing"]["cameras_timed"]) for each in report["topics"].values()] == [
        (8, 2)
    ] * 2


def test_a_verdict_agrees_with_its_own_ranges_and_green_means_better_than_raw():
    methods = {
        "raw": {"uiqm": 2, "inliers": 500},
        "baseline": {"uiqm": 4, "inliers": 90},
        "cluie": {"uiqm": 3, "inliers": 490},
    }
    ranges = {
        "raw": {"uiqm": (0.5, 1.5), "inliers": (-20, -0.3)},
        "baseline": {"uiqm": (-2, -0.5), "inliers": (1, 900)},
    }
    timing = {"frames_sent": 9, "frames_dropped": 0, "frames_read_late": 0, "measured": "", "correction_age_ms": None}
    image, tracking, time = verdict(methods, timing | {"latency_ms": {"p50": 1, "p99": 2}}, ranges)
    assert [line["rating"] for line in (image, tracking, time)] == ["better", "same", "unknown"]
    assert "-20 to +0" in tracking["figures"]
    ranges["raw"]["inliers"] = -20, -2
    assert (
        answer(verdict(methods, None, ranges), "CLUIE") == "CLUIE makes the image better, but tracking worse than raw."
    )


def test_on_a_tablet_and_in_print(evaluate, tmp_path):
    playwright, browser = pytest.importorskip("playwright.sync_api"), tools.program("chromium")
    for number, image in enumerate(bags.frames(12, 320, 180)):
        write_image(tmp_path / f"in/{number}.png", image)
    evaluate(tmp_path / "in")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=browser).new_page(has_touch=True)
        page.goto((tmp_path / "report/report.html").as_uri())
        slider, share = page.locator(".slider").first, page.locator(".slider input").first
        slider.tap(position={"x": slider.bounding_box()["width"] - 9, "y": 50})
        assert (share.input_value(), slider.locator(".tag").all_inner_texts()) == ("25", ["CLUIE", "raw"])
        slider.locator(".handle").drag_to(slider)
        assert int(share.input_value()) == pytest.approx(50, abs=2)
        page.emulate_media(media="print")
        printed = page.locator(".three").first.locator(".tag:visible").all_inner_texts()
        assert (printed, re.findall("--|driver|back end", page.inner_text("body"))) == (["raw", "CLUIE"], [])
        scale = "(e.ownerSVGElement ? e.getScreenCTM().a : 1)"
        sizes = (
            f"all => all.filter(e => e.checkVisibility()).map(e => parseFloat(getComputedStyle(e).fontSize) * {scale})"
        )
        page.set_viewport_size({"width": 688, "height": 1016})  # A4 within its margins
        assert min(page.eval_on_selector_all("body *:not(svg, rect, polyline)", sizes)) >= 8 * 96 / 72 - 0.01
        assert page.get_by_text("(terms: ").bounding_box()["y"] < 300
        assert 2 <= len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) <= 3


def test_cuts_are_counted_under_hold_too(evaluate, tmp_path):
    bag = bags.write(tmp_path / "dive", bags.dive([*bags.frames(2), *(255 - each for each in bags.frames(2))]))
    assert [evaluate(bag, *options)["topics"][CAMERA]["restarts"] for options in ((), ("--hold",))] == [
        {"scene cut": 1}
    ] * 2


@needs_aruco
def test_small_soft_markers_count_as_opencv_finds_them():
    tags = [("APRILTAG_36h11", number) for number in range(8)]
    soft = noisy(cv2.GaussianBlur(marked((640, 360), tags, 24), (0, 0), 1.1), 3)
    found = markers.find_laid_markers(soft)
    assert len(found) >= 4
    assert read_markers(soft) == ("APRILTAG_36h11", [len(found)])


@needs_aruco
def test_real_seabed_and_overlays_give_no_marker():
    files = list_images(tools.data("vehicle/overlay"))[::3]
    assert read_markers(*map(read_image, files))[0] is None


@pytest.mark.parametrize(
    ("present", "outage"),
    [
        (range(10), "There is no image from 9.0 to 119.0 s."),
        (range(110, 120), "There is no image for the first 110.0 s."),
        ([*range(15), *range(105, 120)], "There is no image from 14.0 to 105.0 s."),
        (range(120), ""),
    ],
    ids=["dies", "starts late", "drops out for 90 s", "whole"],
)
def test_a_dropout_is_judged_against_the_whole_recording(present, outage, evaluate, tmp_path, monkeypatch):
    monkeypatch.setattr(bags, "RATE", 1)
    ticks = bags.with_company(bags.dive(bags.frames(120, 32, 24)))
    ticks = [[each for each in tick if each[0] != CAMERA or n in present] for n, tick in enumerate(ticks)]
    report = evaluate(bags.write(tmp_path / "dive", ticks), "--mode", "levels")
    assert report["topics"][CAMERA]["outage"] == outage
    assert "clock" not in " ".join(report["notes"])
    assert outage in page_of(tmp_path)


def test_an_empty_colour_camera_is_named_whatever_it_is_called(evaluate, tmp_path):
    bag = bags.write(tmp_path / "dive", bags.dive(bags.frames(2)))
    listing = yaml.safe_load((bag / "metadata.yaml").read_text())
    colour = ["/depth_camera/color/image_raw", "/depthai/image"]
    for name in [
        *colour,
        "/camera/depth/image_rect_raw",
        "/camera/aligned_depth_to_color/image_raw",
        "/zed/depth_image",
    ]:
        empty = {"topic_metadata": {"name": name, "type": bags.IMAGE}, "message_count": 0}
        listing["rosbag2_bagfile_information"]["topics_with_message_count"].append(empty)
    (bag / "metadata.yaml").write_text(yaml.safe_dump(listing))
    assert sorted(evaluate(bag)["unread_cameras"]) == colour


@pytest.mark.parametrize(
    ("lost", "references", "names", "paired"),
    [
        ((), range(17), "{0}", 17),
        ((), range(1, 17), "{0}", 0),
        ((5, 6, 7), range(17), "{0}", 0),
        ((5, 6, 7), range(14), "{0}", 0),
        ((0, 5, 6), [*range(9), *range(10, 17)], "{1}", 13),
    ],
    ids=["whole", "one missing", "frames lost", "frames lost and as many references", "by stamp"],
)
def test_references_pair_by_stamp_or_where_nothing_can_have_slipped(
    lost, references, names, paired, evaluate, tmp_path
):
    images = [noisy(scene(96, 64), 20, number) for number in range(17)]
    ticks = [[] if number in lost else tick for number, tick in enumerate(bags.dive(images))]
    (tmp_path / "clear").mkdir()
    for number in references:  # as 12 bits in 16
        name = names.format(number, f"{bags.START + number // 10}.{number % 10}00000000")
        cv2.imwrite(
            str(tmp_path / f"clear/{name}.png"), np.rint(images[number][..., ::-1] * (4095 / 255)).astype(np.uint16)
        )
    report = evaluate(bags.write(tmp_path / "dive", ticks), "--reference", tmp_path / "clear")
    camera = report["topics"][CAMERA]
    assert (camera["frames_measured"].get("psnr", 0), camera["methods"]["raw"].get("psnr", 100)) == (paired, 100)
    assert ("can't be paired in order" in " ".join(report["notes"])) == (not paired)


@pytest.mark.parametrize(
    ("fault", "outage"),
    [
        ("frozen", "The image is frozen from 1.0 to 2.9 s."),
        ("black", "The image is black from 1.0 to 2.9 s."),
        ("gaps", "13 frames, 32% of all, are lost in short gaps."),
    ],
)
def test_a_camera_that_freezes_goes_black_or_stutters(fault, outage, evaluate, tmp_path):
    images = bags.frames(40)
    images[10:30] = {"frozen": [images[10]] * 20, "black": [0 * images[10]] * 20}.get(fault, images[10:30])
    ticks = [[] if fault == "gaps" and n % 3 == 2 else tick for n, tick in enumerate(bags.dive(images))]
    assert evaluate(bags.write(tmp_path / "dive", ticks), "--mode", "levels")["topics"][CAMERA]["outage"] == outage


def test_a_long_dive_is_measured_in_stretches_and_searched_for_losses_in_full(evaluate, tmp_path, monkeypatch):
    monkeypatch.setattr("cluie_ros.report.evaluate.STRETCHES", 5)
    monkeypatch.setattr("cluie_ros.report.evaluate.STRETCH_FRAMES", 4)
    images = bags.frames(150)
    images[20:40] = [images[20]] * 20
    bag = bags.write(tmp_path / "dive", bags.dive(images))
    some, whole = (
        evaluate(bag, "--mode", "levels", "--overwrite", *options)["topics"][CAMERA] for options in ((), ["--all"])
    )
    assert [(each["frames"], each["frames_measured"]["uiqm"], each["stretches"]) for each in (some, whole)] == [
        (150, 20, 5),
        (150, 150, None),
    ]
    assert some["outage"] == whole["outage"] == "The image is frozen from 2.0 to 3.9 s."
    assert some["methods"]["cluie"]["uiqm"] == pytest.approx(whole["methods"]["cluie"]["uiqm"], rel=0.05)
    assert some["restarts"] == whole["restarts"]


def test_a_saved_map_keeps_up_and_shows_the_terms_of_its_weights(evaluate, tmp_path):
    (enhancer := Enhancer(weights="research", size=32)).hold([scene()])
    enhancer.save_map(tmp_path / "a.yaml")
    report = evaluate(
        bags.write(tmp_path / "dive", bags.dive(bags.frames(4))), "--map", tmp_path / "a.yaml", "--paced-seconds", 1
    )
    assert "non-commercial" in report["weights"]
    timing = report["topics"][CAMERA]["timing"] | {"frames_dropped": 0, "frames_read_late": 0}
    assert verdict({"cluie": {}}, timing)[-1]["rating"] == "better"


def test_a_loss_is_printed_whatever_its_file_is_called(evaluate, tmp_path):
    video = draw(tmp_path / "dive--2.mkv", count=60)
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 2 // 3])
    evaluate(video)
    assert re.search(r'<p class="alert"><strong>[^<]*</strong> dive--2.mkv [^<]*</p>', page_of(tmp_path))


@pytest.mark.parametrize(("dropped", "keeps_up"), [(0, True), (9, True), (11, False), (500, False)])
def test_it_keeps_up_only_with_99_frames_in_100(dropped, keeps_up):
    delays = {"p50": 1, "p99": 2}
    timing = {"frames_sent": 1000, "frames_dropped": dropped, "frames_read_late": 0, "measured": ""}
    (line,) = verdict({"cluie": {}}, timing | {"latency_ms": delays, "correction_age_ms": delays})
    assert (line["good"], "does not keep up" in line["text"]) == (keeps_up, not keeps_up)


def test_the_interval_is_as_wide_as_one_of_95_percent():
    """For the mean of n independent values that is 1.96 standard errors each way; one of 90% has 1.64."""
    values, ours, theirs = np.random.default_rng(0).normal(size=50), Series(), Series()
    for number, value in enumerate(values):
        ours.add(number, {"uiqm": value})
        theirs.add(number, {"uiqm": 0})
    low, high = difference(ours, theirs, "uiqm", stills=True)
    assert (high - low) / 2 / (values.std(ddof=1) / np.sqrt(50)) == pytest.approx(1.96, abs=0.1)
