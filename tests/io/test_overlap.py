import errno
import threading

import pytest

from cluie_ros.io.bags import overlap
from cluie_ros.io.bags.storage import Record

FRAME = bytes(overlap.BATCH_BYTES)


def records(count, data=b""):
    return (Record(None, time, data) for time in range(count))


@pytest.mark.parametrize("data", [b"", FRAME], ids=["small", "large"])
@pytest.mark.parametrize("count", [0, 1, overlap.BATCH_RECORDS, 1000])
def test_every_record_arrives_in_order(count, data):
    written = []
    with overlap.read_ahead(records(count, data)) as read:
        overlap.write_behind(read, written.append)
    assert [record.time for record in written] == list(range(count))


def test_few_frames_are_held_between_reading_and_writing():
    taken, held = [], []

    def source():
        for record in records(200, FRAME):
            taken.append(record.time)
            yield record

    with overlap.read_ahead(source()) as read:
        overlap.write_behind(read, lambda record: held.append(len(taken) - record.time))
    assert max(held) <= overlap.BATCHES_AHEAD + overlap.BATCHES_BEHIND + 2


def test_a_reading_that_is_left_is_closed_by_the_thread_that_began_it():
    threads = []

    def source():
        threads.append(threading.get_ident())
        try:
            yield from records(1000, FRAME)
        finally:
            threads.append(threading.get_ident())

    with overlap.read_ahead(source()) as read:
        next(read)
    began, closed = threads
    assert began == closed != threading.get_ident()


def test_a_failed_read_is_raised():
    def source():
        yield from records(3, FRAME)
        raise OSError(errno.EIO, "bad sector")

    with pytest.raises(OSError, match="bad sector"), overlap.read_ahead(source()) as read:
        list(read)


@pytest.mark.parametrize("failing", [0, 99])
def test_a_failed_write_is_raised_even_if_it_is_the_last(failing):
    def write(record):
        if record.time == failing:
            raise OSError(errno.ENOSPC, "disk full")

    with pytest.raises(OSError, match="disk full"):
        overlap.write_behind(records(100, FRAME), write)


def test_an_interrupt_leaves_no_thread_writing():
    def source():
        yield from records(50, FRAME)
        raise KeyboardInterrupt

    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        overlap.write_behind(source(), lambda record: None)
    assert set(threading.enumerate()) <= before
