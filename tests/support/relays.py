"""A tether that can be cut: relays on loopback that drop datagrams, or hold a connection's bytes."""

import contextlib
import socket
import threading
import time

KEY_FRAME_PACKETS, BURST_S = 8, 0.01


class Relay:
    """`state` is open or cut. With "mid key frame" it opens a few packets into the next large frame."""

    def __init__(self, kind, destination):
        self.state = "open"
        self._destination = "127.0.0.1", destination
        self._socket = socket.socket(type=kind)
        self._socket.bind(("127.0.0.1", 0))
        self.port = self._socket.getsockname()[1]
        if kind == socket.SOCK_STREAM:
            self._socket.listen()
        self._start(self._accept if kind == socket.SOCK_STREAM else self._pass_datagrams)

    @staticmethod
    def _start(work, *arguments):
        def run():
            with contextlib.suppress(OSError):
                work(*arguments)

        threading.Thread(target=run, daemon=True).start()

    def _pass_datagrams(self):
        burst, last = 0, 0.0
        while datagram := self._socket.recv(65536):
            burst = burst + 1 if time.monotonic() - last < BURST_S else 1
            last = time.monotonic()
            if self.state == "mid key frame" and burst == KEY_FRAME_PACKETS:
                self.state = "open"
            if self.state == "open":
                self._socket.sendto(datagram, self._destination)

    def _accept(self):
        while True:
            near, far = self._socket.accept()[0], socket.create_connection(self._destination)
            self._start(self._pass_bytes, near, far)
            self._start(self._pass_bytes, far, near)

    def _pass_bytes(self, source, target):
        with source:
            while data := source.recv(65536):
                while self.state == "cut":
                    time.sleep(0.01)
                target.sendall(data)

    def close(self):
        self.state = "open"
        self._socket.close()
