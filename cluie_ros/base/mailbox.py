"""A thread that works through what is put in its queue."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Mailbox(Generic[T]):
    """`handle` gets all that has been waiting, oldest first. `finish` runs on the same thread, after the last."""

    def __init__(self, name: str, handle: Callable[[list[T]], None], finish: Callable[[], None] = lambda: None) -> None:
        self._handle = handle
        self._finish = finish
        self._waiting: deque[T] = deque()
        self._changed = threading.Condition()
        self.closed = False
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def put(self, item: T, room: int | None = None) -> int:
        """The oldest give way where more than `room` would be waiting. Gives their number."""
        with self._changed:
            self._waiting.append(item)
            dropped = max(0, len(self._waiting) - room) if room else 0
            for _ in range(dropped):
                self._waiting.popleft()
            self._changed.notify()
        return dropped

    def _take(self) -> list[T]:
        with self._changed:
            self._changed.wait_for(lambda: self.closed or self._waiting)
            taken = list(self._waiting)
            self._waiting.clear()
        return taken

    def _run(self) -> None:
        while items := self._take():
            self._handle(items)
        self._finish()

    def close(self, timeout: float | None = 0.5) -> None:
        """Waits so long for the rest to be handled."""
        with self._changed:
            self.closed = True
            self._changed.notify()
        self._thread.join(timeout)
