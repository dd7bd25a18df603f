"""Serves the pilot's page. It reads no file for a request, and answers only the page's own origin and those allowed."""

import base64
import contextlib
import hashlib
import io
import json
import logging
import re
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib import resources
from typing import Any
from urllib.parse import parse_qs, urlsplit

from cluie_ros.base.errors import CluieError
from cluie_ros.base.system import REUSE_ADDRESS, lower_thread_priority
from cluie_ros.pilot.access import NO_TOKEN, AccessPolicy
from cluie_ros.pilot.addresses import FILE_ORIGIN, Address, refusal
from cluie_ros.pilot.page_state import CONTROLS
from cluie_ros.pilot.preview import VIEWS, PreviewBuffer, no_picture
from cluie_ros.stream.parameters import RULES

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 32  # a viewer takes two or three
MAX_REQUEST_BYTES, MAX_BODY_BYTES = 16 << 10, 1 << 10
REQUEST_TIMEOUT_S = 5.0  # for a whole request or reply
FRAME_TIMEOUT_S = 1.0  # that a request waits for a frame
FAREWELL_TIMEOUT_S = 1.0  # for the MJPEG viewers to get their last card
NICENESS = 5
_PAGES = ("/", "/picture")
_SLIDER = "type='range' min='0' max='1' step='0.05'"

Describe = Callable[[], Mapping[str, object]]
Steer = Callable[[dict[str, Any]], None]  # raises CluieError
Action = Callable[[dict[str, Any]], Mapping[str, object] | None]  # likewise; what it gives is added to the reply


def _page() -> bytes:
    """With a slider or a button for each control that has a label."""
    controls = [
        f"<label>{rule.label} <input id='{name}' data-control {_SLIDER}><output></output></label>"
        if rule.limits
        else f'<button id="{name}" data-control>{rule.label}</button>'
        for name, rule in sorted(RULES.items(), key=lambda row: not row[1].limits)
        if rule.label
    ]
    page = resources.files("cluie_ros.pilot").joinpath("page.html").read_text("utf-8")
    return page.replace("<!-- controls -->", "".join(controls)).encode()


def _token_page(page: bytes) -> bytes:
    """It has the page's own head, and so its style."""
    form = resources.files("cluie_ros.pilot").joinpath("token.html").read_bytes()
    return page[: page.index(b"<body>")] + form


def _policy(page: bytes, origins: Sequence[str]) -> str:
    """The page may run its own script and style, and reach this server alone."""
    blocks = {tag: re.findall(rb"<%b>(.*?)</%b>" % (tag, tag), page, re.DOTALL)[0] for tag in (b"script", b"style")}
    sources = (
        f"{tag.decode()}-src 'sha256-{base64.b64encode(hashlib.sha256(text).digest()).decode()}'"
        for tag, text in blocks.items()
    )
    ancestors = " ".join("file:" if each == FILE_ORIGIN else each for each in origins) or "'none'"
    fixed = "default-src 'none'", "connect-src 'self'", "img-src 'self' data:"
    return "; ".join([*fixed, f"frame-ancestors {ancestors}", *sources])


class _Rationed(io.RawIOBase):
    """Gives each request so many bytes and seconds, however slowly they are fed."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self.renew()

    def renew(self) -> None:
        self._left = MAX_REQUEST_BYTES
        self._deadline = time.monotonic() + REQUEST_TIMEOUT_S

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._left <= 0 or time.monotonic() > self._deadline:
            raise TimeoutError
        count = self._connection.recv_into(buffer, min(len(buffer), self._left))
        self._left -= count
        return count


class _Handler(BaseHTTPRequestHandler):
    server: "ViewServer"
    protocol_version = "HTTP/1.1"
    timeout = REQUEST_TIMEOUT_S
    disable_nagle_algorithm = True

    def setup(self) -> None:
        super().setup()
        self.rfile.close()
        self._ration = _Rationed(self.connection)
        self.rfile = io.BufferedReader(self._ration)
        lower_thread_priority(NICENESS)  # a viewer never holds up a frame

    def handle_one_request(self) -> None:
        self._ration.renew()
        self._sharing: dict[str, str] = {}
        super().handle_one_request()

    def log_message(self, format: str, *arguments: object) -> None:
        pass

    def _begin(self, status: HTTPStatus, kind: str, more: Mapping[str, str]) -> None:
        self.send_response(status)
        headers = {
            "Content-Type": kind,
            "Cache-Control": "no-store",
            "Content-Security-Policy": self.server.policy,
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "same-origin",  # an address may hold the token
            "X-Content-Type-Options": "nosniff",
        }
        for name, value in {**headers, **self._sharing, **more}.items():
            self.send_header(name, value)
        self.end_headers()

    def _reply(
        self, status: HTTPStatus, body: bytes = b"", kind: str = "text/plain; charset=utf-8", **more: str
    ) -> None:
        self._begin(
            status,
            kind,
            {"Content-Length": str(len(body)), **more} | ({"Connection": "close"} if status >= 400 else {}),
        )
        self.wfile.write(body)

    def _query(self) -> dict[str, str]:
        return {name: values[0] for name, values in parse_qs(self.path.partition("?")[2]).items()}

    def _admitted(self) -> bool:
        is_page = self.path.partition("?")[0] in _PAGES
        reason, self._sharing = self.server.access.judge(self.headers, self._query().get("token", ""), is_page)
        if reason == NO_TOKEN and is_page:
            self._reply(HTTPStatus.UNAUTHORIZED, self.server.token_page, "text/html; charset=utf-8")
        elif reason:
            self._reply(HTTPStatus.UNAUTHORIZED if reason == NO_TOKEN else HTTPStatus.FORBIDDEN, reason.encode())
        return not reason

    def do_OPTIONS(self) -> None:
        if self._admitted():
            asked = {"Methods": "GET, POST", "Headers": "Content-Type", "Private-Network": "true"}
            self._reply(
                HTTPStatus.NO_CONTENT, b"", "text/plain", **{f"Access-Control-Allow-{k}": v for k, v in asked.items()}
            )

    def do_GET(self) -> None:
        if not self._admitted():
            return
        url, query = urlsplit(self.path), self._query()
        view, after = query.get("view", "enhanced"), query.get("after", "0")
        if url.path in _PAGES:
            self._reply(HTTPStatus.OK, self.server.page, "text/html; charset=utf-8")
        elif url.path == "/state":
            self._reply(HTTPStatus.OK, json.dumps(self.server.describe()).encode(), "application/json")
        elif url.path == "/stream.mjpg" and view in VIEWS:
            self._send_frames(view)
        elif url.path != "/frame.jpg" or view not in VIEWS or not re.fullmatch(r"[0-9]{1,15}", after):
            self._reply(HTTPStatus.NOT_FOUND, b"There is no such page.")
        elif shown := self.server.preview.jpeg(view, int(after), FRAME_TIMEOUT_S):
            about = {"Frame": str(shown.number), "Live-For": f"{min(shown.live_until - time.monotonic(), 60):.3f}"}
            self._reply(HTTPStatus.OK, shown.data, "image/jpeg", **about)
        else:
            self._reply(HTTPStatus.NO_CONTENT)

    def _send_frames(self, view: str) -> None:
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 17)  # a slow viewer gets fewer, not older
        self._begin(HTTPStatus.OK, "multipart/x-mixed-replace; boundary=frame", {"Connection": "close"})
        preview, number, jpeg = self.server.preview, 0, no_picture()
        with self.server.streaming():
            self.wfile.write(b"--frame\r\n")
            while not preview.closed:
                if fresh := preview.jpeg(view, number, FRAME_TIMEOUT_S / 2):
                    number, jpeg = fresh.number, fresh.data
                elif not preview.live:
                    jpeg = no_picture()
                self._send_part(jpeg)
            for _ in range(2):  # a browser draws a part only once the next has begun, and keeps the last for ever
                self._send_part(no_picture())

    def _send_part(self, jpeg: bytes) -> None:
        head = b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
        self.wfile.write(head + jpeg + b"\r\n--frame\r\n")

    def do_POST(self) -> None:
        if not self._admitted():
            return None
        route, actions = self.path.partition("?")[0], self.server.actions
        length = self.headers.get("Content-Length", "")
        # A form or a plain request from another site can't claim to be JSON.
        if route not in actions or self.headers.get_content_type() != "application/json":
            return self._reply(HTTPStatus.BAD_REQUEST, f"Expected JSON at {' or '.join(actions)}.".encode())
        if not re.fullmatch(r"[0-9]{1,9}", length) or int(length) > MAX_BODY_BYTES:
            return self._reply(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, b"Expected a length of 1,024 bytes at most.")
        try:
            if not isinstance(request := json.loads(self.rfile.read(int(length)) or b"{}"), dict):
                raise CluieError("expected an object")
            answer = actions[route](request) or {}
        except (CluieError, ValueError, RecursionError) as error:
            return self._reply(HTTPStatus.BAD_REQUEST, str(error).encode(errors="replace"))
        return self._reply(HTTPStatus.OK, json.dumps({**self.server.describe(), **answer}).encode(), "application/json")


class ViewServer(socketserver.ThreadingTCPServer):
    allow_reuse_address = REUSE_ADDRESS
    daemon_threads = True
    request_queue_size = MAX_CONNECTIONS

    def __init__(
        self,
        address: Address,
        preview: PreviewBuffer,
        describe: Describe,
        steer: Steer,
        origins: Sequence[str],
        actions: Mapping[str, Action],
    ) -> None:
        """`actions` are what may be posted beside the controls, by route."""
        self.preview = preview
        self.describe = describe
        self.actions: dict[str, Action] = {"/controls": self._change, **actions}
        self.page = _page()
        self.token_page = _token_page(self.page)
        self.policy = _policy(self.page, origins)
        self.address_family = address.family
        self._steer = steer
        self._toggling = threading.Lock()
        self._places = threading.BoundedSemaphore(MAX_CONNECTIONS)
        self._streams = 0  # of MJPEG
        self._streams_changed = threading.Condition()
        try:
            host = str(socket.getaddrinfo(address.host, address.port, address.family)[0][4][0])
            self.access = AccessPolicy(address, host, origins)
            super().__init__(Address(host, address.port), _Handler)
        except OSError as error:
            raise refusal(address, error, "choose another port for the page") from error
        self._thread = threading.Thread(target=self.serve_forever, args=[0.1], daemon=True)

    @contextlib.contextmanager
    def streaming(self) -> Iterator[None]:
        with self._streams_changed:
            self._streams += 1
        try:
            yield
        finally:
            with self._streams_changed:
                self._streams -= 1
                self._streams_changed.notify()

    def _change(self, changes: dict[str, Any]) -> None:
        if changes.keys() - CONTROLS:
            raise CluieError(f"expected an object with any of {', '.join(CONTROLS)}")
        with self._toggling:
            now = self.describe()
            switches = [name for name, value in changes.items() if value == "toggle" and not RULES[name].limits]
            self._steer(changes | {name: not now.get(name) for name in switches})

    def start(self) -> None:
        self._thread.start()
        log.info("the page is at %s", " and ".join(self.access.addresses()))

    def process_request(self, request: Any, client_address: Any) -> None:
        if self._places.acquire(blocking=False):
            super().process_request(request, client_address)
            return
        with contextlib.suppress(OSError):
            request.setblocking(False)
            request.send(b"HTTP/1.1 503 Too many viewers\r\nContent-Length: 0\r\n\r\n")
        self.shutdown_request(request)

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        try:
            super().process_request_thread(request, client_address)
        finally:
            self._places.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.debug("a viewer was dropped", exc_info=True)

    def close(self) -> None:
        self.preview.close()
        with self._streams_changed:
            self._streams_changed.wait_for(lambda: not self._streams, FAREWELL_TIMEOUT_S)
        if self._thread.is_alive():
            self.shutdown()
        self.server_close()
