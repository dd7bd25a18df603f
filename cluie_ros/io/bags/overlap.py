"""Reads and writes records on threads of their own, so that the disk works while frames are enhanced."""

import contextlib
import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from cluie_ros.io.bags.storage import Record

# Records cross in batches, or a 400 Hz sensor would cost a thread switch a message.
BATCH_BYTES, BATCH_RECORDS = 2 << 20, 64
BATCHES_AHEAD, BATCHES_BEHIND = 6, 12  # the 720p frames between two keyframes, read once and written twice


def _batches(records: Iterable[Record]) -> Iterator[list[Record]]:
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += len(record.data)
        if size >= BATCH_BYTES or len(batch) >= BATCH_RECORDS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


@contextlib.contextmanager
def read_ahead(records: Generator[Record, None, None]) -> Iterator[Iterator[Record]]:
    """The same records in the same order. One thread runs and closes `records`, as SQLite requires."""
    batches = _batches(records)
    with ThreadPoolExecutor(1) as thread:

        def request() -> Future[list[Record]]:
            return thread.submit(lambda: next(batches, []))

        def take() -> list[Record]:
            pending.append(request())
            return pending.popleft().result()

        pending = deque(request() for _ in range(BATCHES_AHEAD))
        try:
            yield itertools.chain.from_iterable(iter(take, []))
        finally:
            for future in pending:
                future.cancel()
            thread.submit(records.close)


def write_behind(records: Iterable[Record], write: Callable[[Record], None]) -> None:
    """Writes all of them in order, or raises what `write` raised. No write is under way afterwards."""

    def write_batch(batch: list[Record]) -> None:
        for record in batch:
            write(record)

    thread = ThreadPoolExecutor(1)
    pending: deque[Future[None]] = deque()
    try:
        for batch in _batches(records):
            pending.append(thread.submit(write_batch, batch))
            if len(pending) > BATCHES_BEHIND:
                pending.popleft().result()
        for future in pending:
            future.result()
    finally:
        thread.shutdown(cancel_futures=True)
