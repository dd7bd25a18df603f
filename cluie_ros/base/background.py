"""Runs a call that may hang on a disk, on a thread that neither the frames nor the exit wait for."""

import threading
from collections.abc import Callable
from concurrent import futures
from typing import TypeVar

from cluie_ros.base.errors import CluieError

T = TypeVar("T")


def in_background(call: Callable[[], T]) -> "futures.Future[T]":
    """A ThreadPoolExecutor's threads would be joined at exit."""
    future: futures.Future[T] = futures.Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="disk", daemon=True).start()
    return future


def within(seconds: float, call: Callable[[], T]) -> T:
    future = in_background(call)
    if not futures.wait([future], seconds).done:
        raise CluieError(f"the disk has not answered for {seconds:g} s")
    return future.result()
