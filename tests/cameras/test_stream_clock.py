import random

import pytest

from edge_runtime.cameras.capture.clock import LostSync, StreamClock

PERIOD = 0.04
DELAY = 0.2


def dates(count, held=lambda taken: 0.0, rate=1.0, seed=0):
    """(taken, dated) for frames that pass through a queue, which `held` blocks until a time."""
    dice = random.Random(seed)
    clock, arrived, epoch = StreamClock(DELAY), 0.0, dice.uniform(-1e5, 1e5)
    for number in range(count):
        taken = number * PERIOD
        due = max(taken + DELAY * 0.9 + dice.expovariate(100), held(taken))
        awaited, arrived = due > arrived + 0.002, max(due, arrived + 0.002)
        yield taken, clock.date(epoch + taken * rate, arrived, awaited)


@pytest.mark.parametrize("seed", range(30))
def test_no_frame_is_dated_later_than_it_was_taken(seed):
    dice = random.Random(seed)
    stalls = [(0, dice.uniform(0, 30)), (40, 40 + dice.uniform(0, 1.5))]

    def held(taken):
        return max((end for start, end in stalls if start <= taken < end), default=0)

    found = list(dates(1500, held, dice.uniform(0.9999, 1.0001), seed))
    assert all(dated <= taken for taken, dated in found if dated is not None)
    assert all(dated > taken - 0.1 for taken, dated in found[-100:])


def test_a_slow_camera_clock_is_followed_for_hours():
    *_, (taken, dated) = dates(200_000, rate=0.9999)
    assert taken - 0.1 < dated <= taken


@pytest.mark.parametrize("rate", [0, 0.8])
def test_timestamps_that_fall_behind_end_the_connection(rate):
    with pytest.raises(LostSync):
        list(dates(500, rate=rate))


def test_a_reader_that_never_catches_up_dates_nothing():
    clock = StreamClock(DELAY)
    assert {clock.date(n * PERIOD, 5 + n * PERIOD, False) for n in range(200)} == {None}
