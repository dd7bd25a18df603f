"""The pilot's page, in Chromium."""

import functools
import http.server
import re
import signal
import threading

import pytest
from PIL import Image

from support.images import gap
from support.videos import draw, probe

IMAGE = """(src) => new Promise((done) => document.body.append(Object.assign(document.createElement("img"),
    {referrerPolicy: "no-referrer", src, onload: () => done(true), onerror: () => done(false)})))"""


def test_the_page_in_a_browser(page, stream, camera, free_port):
    running = stream(f"udp://127.0.0.1:{(port := free_port())}")
    sender, other = camera(port, pattern="bar"), stream(f"udp://127.0.0.1:{free_port()}")
    pixel = "[...document.querySelector('canvas').getContext('2d').getImageData(40, 120, 1, 1).data].slice(0, 3)"
    events = []
    page.on("pageerror", lambda error: events.append(error))
    page.on("request", lambda request: request.url.startswith(address) or events.append(request.url))
    page.goto(address := f"http://127.0.0.1:{running.page}/")
    running.wait(lambda: page.inner_text("#state") == "enhancing" and "fps" in page.inner_text("#figures"), "the state")
    running.wait(lambda: gap(page.evaluate(pixel), (0x20, 0x78, 0x60)) > 6 and page.is_hidden("#frozen"), "enhanced")
    page.click("text=Split")
    running.wait(lambda: gap(page.evaluate(pixel), (0x20, 0x78, 0x60)) <= 4, "the raw half")
    assert (page.inner_text("#left"), page.is_visible("#right")) == ("raw", True)
    page.fill("#contrast", "0.5")
    page.dispatch_event("body", "keydown", {"key": "\u0440", "code": "KeyH"})  # on a Russian keyboard
    running.wait(lambda: running.ask("/state").items() >= {"contrast": 0.5, "hold": True}.items(), "the controls")
    sender.close()
    running.wait(lambda: page.is_visible("#frozen") and "waiting" in page.inner_text("#state"), "the warning")
    page.click("[data-view=raw]")
    page.wait_for_timeout(700)
    assert (page.is_visible("#frozen"), page.is_disabled("#record"), page.is_hidden("#recording")) == (True,) * 3
    assert events == []

    stranger = page.context.browser.new_context(bypass_csp=True).new_page()
    stranger.goto(f"http://localhost:{other.page}/state")
    attempts = f"""Promise.all([
        fetch("{address}state").then(() => "read", () => "refused"),
        fetch("{address}controls", {{method: "POST", mode: "no-cors", body: '{{"hold": false}}'}}).catch(() => 0),
    ])"""
    assert stranger.evaluate(attempts)[0] == "refused"
    assert running.ask("/state")["hold"] is True


def test_each_state_of_the_recording_is_shown_when_it_is_true(page, stream, camera, free_port, tmp_path):
    folder, port = tmp_path / "dive", free_port()
    running = stream(f"udp://127.0.0.1:{port}", "--save", folder)
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(f"http://127.0.0.1:{running.page}/")

    def shows(words):
        running.wait(lambda: words in page.inner_text("#recording"), f"'{words}'")
        assert str(tmp_path) not in page.content()
        return sum(file.stat().st_size for file in folder.glob("*.mkv"))

    def videos_that_play():
        return sum(len(probe(file, "frames")) > 5 for file in folder.glob("*.mkv"))

    assert (shows("Waiting"), page.is_disabled("#still")) == (0, True)
    sender = camera(port)
    assert shows("Recording 00:01") > 0
    running.wait(lambda: videos_that_play() == 2, "the first take's two videos")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.keyboard.press("s")
    running.wait(lambda: page.inner_text("#toast") == "Still saved", "the still")
    stills = [Image.open(file) for file in sorted(folder.glob("*.jpg"))]
    taken = {still.getexif().get_ifd(0x8769)[0x9003].replace(":", "-").replace(" ", "_") for still in stills}
    assert ([still.size for still in stills], taken) == ([(320, 240)] * 2, {next(folder.glob("*.jpg")).name[:19]})
    page.click("#record")
    shows("Not recording")
    page.wait_for_timeout(500)
    size = shows("Not recording")
    page.wait_for_timeout(500)
    assert shows("Not recording") == size
    page.click("#record")
    assert shows("Recording 00") > size
    running.wait(lambda: videos_that_play() == 4, "the second take's")  # the raw one alone has frames from before it
    running.process.send_signal(signal.SIGSTOP)
    shows("Can't tell")
    running.process.send_signal(signal.SIGCONT)
    sender.close()
    shows("Waiting")
    max(folder.glob("*_raw.mkv")).unlink()
    shows("Recording stopped: the file was deleted")
    page.click("#record")
    shows("Not recording")
    assert "the file was deleted" in page.inner_text("#fault")
    page.click("#dismiss-fault")
    page.wait_for_selector("#fault", state="hidden")
    running.process.terminate()
    assert running.process.wait(20) == 1
    assert "the file was deleted" in running.output()
    assert (len(list(folder.glob("*.mkv"))), videos_that_play()) == (3, 3)


def test_settings_are_offered_back_after_a_restart_and_an_end_is_no_fault(page, stream, free_port, tmp_path):
    first = stream(f"udp://127.0.0.1:{free_port()}", "--mode", "levels")
    page.goto(f"http://127.0.0.1:{first.page}/")
    page.fill("#strength", "0.3")
    first.wait(lambda: first.ask("/state")["strength"] == 0.3, "the change")
    first.close()
    page.wait_for_selector("#strength:disabled")
    second = stream(f"udp://127.0.0.1:{free_port()}", "--mode", "levels", "--view", first.page)
    second.page = first.page
    page.click("text=Restore mine")
    second.wait(lambda: second.ask("/state")["strength"] == 0.3, "the settings")
    second.close()
    clip = draw(tmp_path / "a.mp4", "-c:v", "libx264", "-pix_fmt", "yuv420p", count=120)
    assert stream(clip, "--mode", "levels", "--view", first.page).process.wait(30) == 0
    page.wait_for_timeout(1000)
    assert (page.inner_text("#state"), page.get_attribute("#state", "class")) == ("The video has ended", "")


@pytest.fixture
def site(tmp_path):
    """Another web site, with an empty page. Gives its port."""
    (tmp_path / "index.html").write_text("<body>")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


def test_only_an_allowed_site_frames_the_page_and_works_it(page, site, stream, camera, free_port):
    running = stream(f"udp://127.0.0.1:{(port := free_port())}", "--allow-origin", f"HTTP://localhost:{site}/")
    camera(port)
    attempts = """async (ours) => {
        const add = (tag, src) => new Promise((done) => document.body.append(
            Object.assign(document.createElement(tag), {src, onload: () => done(true), onerror: () => done(false)})));
        const body = '{"enabled": "toggle"}', headers = {"Content-Type": "application/json"};
        await add("iframe", ours + "picture");
        return [await add("img", ours + "stream.mjpg"),
                await fetch(ours + "controls", {method: "POST", headers, body}).then((r) => r.ok, () => false)];
    }"""
    for host, allowed in (("127.0.0.1", False), ("localhost", True)):
        page.goto(f"http://{host}:{site}/")
        assert page.evaluate(attempts, f"http://127.0.0.1:{running.page}/") == [allowed] * 2
        assert (page.frames[1].locator("canvas").count(), running.ask("/state")["enabled"]) == (allowed, not allowed)
    running.wait(lambda: page.frames[1].is_hidden("#frozen"), "the framed image")
    assert page.frames[1].is_hidden("footer")


def test_a_double_click_and_a_stray_space_toggle_nothing_more(page, stream, free_port, tmp_path):
    running = stream(f"udp://127.0.0.1:{free_port()}", "--mode", "levels", "--save", tmp_path / "dive")
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.post_data_json))
    page.goto(f"http://127.0.0.1:{running.page}/")
    page.dblclick("text=Stop recording", delay=100)
    page.wait_for_selector("text=Not recording")
    assert "double tap" in page.inner_text("#toast")
    page.wait_for_timeout(800)
    page.focus("#record")
    page.keyboard.press("Space")
    page.mouse.click(*(page.locator("#still").bounding_box()[axis] + 9 for axis in "xy"))
    assert (page.inner_text("#toast"), page.get_attribute("#still", "title")) == ("There is no image",) * 2
    page.goto(f"http://127.0.0.1:{running.page}/picture")
    page.wait_for_selector("#hold:enabled", state="attached")
    for key in "hes":
        page.keyboard.press(key)
    page.wait_for_timeout(300)
    assert posts == [{"on": False}]


def test_a_restart_is_announced_and_the_offer_lasts_until_any_tab_has_restored(
    page, stream, camera, free_port, tmp_path
):
    arguments = f"udp://127.0.0.1:{(port := free_port())}", "--mode", "levels", "--record", tmp_path / "dive.mkv"
    camera(port)
    first, other = stream(*arguments), page.context.new_page()
    first.await_state("; recording")
    first.ask("/controls", {"strength": 0.3})
    for tab in (page, other):
        tab.goto(f"http://127.0.0.1:{first.page}/")
        tab.wait_for_selector("text=30%")
    first.close()
    stream(*arguments, "--view", first.page)
    page.wait_for_selector("text=The recording goes on in dive-2.mkv")
    page.reload()
    page.wait_for_selector("text=restarted, after a gap of")
    page.route("**/controls", lambda route: route.abort())
    page.click("#restore")
    page.wait_for_selector("text=That did not get through")
    assert page.is_visible("#restore")
    other.click("#restore")
    page.wait_for_selector("#restore", state="hidden")
    assert page.is_visible("#restart")


def test_a_page_that_is_open_to_the_network_needs_its_token(
    page, site, stream, camera, free_port, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    camera(port := free_port())
    address = f"http://127.0.0.1:{(view := free_port())}/"
    tokens = []
    for _ in range(2):
        running = stream(f"udp://127.0.0.1:{port}", "--view", f"0.0.0.0:{view}", "--allow-origin", "file://")
        tokens += re.findall(rf"{address}\?token=(\S+)", running.output())
        if len(tokens) == 1:
            running.close()
    assert (tokens[0], (tmp_path / "cluie_ros/view_token").stat().st_mode & 0o77) == (tokens[1], 0)
    for route in ("", "image", "state", "frame.jpg", "stream.mjpg", "state?token=wrong"):
        assert page.request.get(address + route).status == 401
    for route in ("controls", "recording", "still"):
        assert page.request.post(address + route, data={}).status == 401
    for cookie in ("wrong", "", tokens[0][:-1]):
        assert page.request.get(address + "state", headers={"Cookie": f"cluie_token_{view}={cookie}"}).status == 401
    page.goto(f"http://localhost:{site}/")
    assert [page.evaluate(IMAGE, f"{address}stream.mjpg{query}") for query in ("", f"?token={tokens[0]}")] == [
        False,
        True,
    ]
    for query in (f"?token={tokens[0]}", ""):  # the cookie keeps it
        page.goto(address + query)
        page.wait_for_selector("#frozen", state="hidden")
    page.click("#hold")
    page.wait_for_selector("text=with the correction held")


def test_allowing_a_desktop_program_shows_the_video_to_no_site(page, site, stream, free_port, monkeypatch):
    monkeypatch.setenv("CLUIE_VIEW_TOKEN", "mine")
    running = stream(f"udp://127.0.0.1:{free_port()}", "--mode", "levels", "--allow-origin", "file://")
    page.goto(f"http://localhost:{site}/")
    address = f"http://127.0.0.1:{running.page}/stream.mjpg"
    assert [page.evaluate(IMAGE, address + query) for query in ("", "?token=mine")] == [False, True]


def test_the_token_can_be_typed_on_a_phone_and_two_commands_keep_their_own(page, stream, free_port, monkeypatch):
    page.set_viewport_size({"width": 360, "height": 640})
    views = {"one": free_port(), "two": free_port()}
    for token, view in views.items():
        monkeypatch.setenv("CLUIE_VIEW_TOKEN", token)
        stream(f"udp://127.0.0.1:{free_port()}", "--mode", "levels", "--view", f"0.0.0.0:{view}")
        page.goto(f"http://127.0.0.1:{view}/")
        assert page.locator("[name=token]").bounding_box()["width"] > 250
        page.fill("[name=token]", f"{token} ")
        page.keyboard.press("Enter")
        page.wait_for_selector("#hold:enabled")
    assert [page.goto(f"http://127.0.0.1:{view}/").status for view in views.values()] == [200, 200]


def test_a_page_that_is_a_file_works_the_controls_with_the_token_alone(page, stream, free_port, monkeypatch, tmp_path):
    monkeypatch.setenv("CLUIE_VIEW_TOKEN", "mine")
    running = stream(f"udp://127.0.0.1:{free_port()}", "--mode", "levels", "--allow-origin", "file://")
    (tmp_path / "index.html").write_text("<body>")
    page.goto((tmp_path / "index.html").as_uri())
    toggle = """(address) => fetch(address, {method: "POST", headers: {"Content-Type": "application/json"},
        body: '{"enabled": "toggle"}'}).then((reply) => reply.ok, () => false)"""
    address = f"http://127.0.0.1:{running.page}/controls"
    assert [page.evaluate(toggle, address + query) for query in ("", "?token=mine")] == [False, True]
    assert running.ask("/state")["enabled"] is False


@pytest.mark.parametrize("width", [360, 800, 1400])
def test_no_control_ever_moves_and_none_is_ignored_in_silence(width, page, stream, camera, free_port, tmp_path):
    running = stream(f"udp://127.0.0.1:{(port := free_port())}", "--mode", "levels", "--record", tmp_path / "a.mkv")
    page.set_viewport_size({"width": width, "height": 700})
    page.goto(f"http://127.0.0.1:{running.page}/?view=split")

    def places(words):
        page.wait_for_selector(f"text={words}")
        return [each.bounding_box() for each in page.locator("footer :is(button, input)").all()]

    waiting = places("Stop recording")
    camera(port)
    assert places("shown") == waiting
    page.click("#record")
    assert places("Not recording") == waiting
    page.keyboard.press("s")
    assert "--save" in page.inner_text("#toast")
    page.keyboard.press("e")
    assert places("raw: enhancing is off") == waiting
