"""The worker process: small images in, corrections out. A hang or a crash here costs the node no frame."""

import contextlib
import logging
import socket
import time
from typing import Any, cast

import numpy as np

from cluie_ros.backends import Size, open_first
from cluie_ros.backends.choice import NoBackendError
from cluie_ros.base.allocator import release_freed_memory
from cluie_ros.base.errors import CluieError
from cluie_ros.base.system import join_parent, lower_process_priority
from cluie_ros.correction.fitting import fit
from cluie_ros.stream.channel import receive, send
from cluie_ros.weights import load_weights

NICENESS = 10


def _serve(channel: socket.socket, order: dict[str, Any]) -> None:
    lower_process_priority(NICENESS)
    logging.disable()  # the parent has named the weights' terms, and is sent every fault
    weights, wanted = load_weights(order["weights"]), order["size"] or "auto"
    opened = open_first(
        order["backends"], weights, cast(Size, wanted), order["threads"], lambda name: send(channel, {"loading": name})
    )
    del weights  # the back end has its own copy
    backend, size = opened.backend, opened.size
    assert size is not None
    with contextlib.closing(backend):
        send(channel, {"backend": backend.name, "size": size, "on_gpu": backend.on_gpu, "summary": opened.summary()})
        release_freed_memory()
        started = time.monotonic()
        backend.run(np.zeros((size, size, 3), np.uint8))
        send(channel, {"seconds": time.monotonic() - started})
        while True:
            request, pixels = receive(channel)
            small = np.frombuffer(pixels, np.uint8).reshape(size, size, 3)
            correction = fit(small, backend.run(small), request["local"])
            send(channel, {"cells": len(correction)}, correction.tobytes())


def main() -> int:
    with join_parent() as channel:
        try:
            _serve(channel, receive(channel)[0])
        except (EOFError, ConnectionError):
            return 0
        except Exception as error:
            with contextlib.suppress(OSError):
                reason = str(error) if isinstance(error, CluieError) else repr(error)
                send(channel, {"error": reason, "exhausted": isinstance(error, NoBackendError)})
    return 1
