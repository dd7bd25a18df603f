"""Waiting on a condition, with a deadline."""

import time
from collections.abc import Callable

from cluie_ros.base.errors import CluieError


def wait_until(
    condition: Callable[[], object], what: str, timeout: float = 30.0, check: Callable[[], None] | None = None
) -> None:
    """`check` may raise to end the wait early."""
    deadline = time.monotonic() + timeout
    while not condition():
        if check:
            check()
        if time.monotonic() > deadline:
            raise CluieError(f"waited {timeout:g} s for {what}")
        time.sleep(0.005)
