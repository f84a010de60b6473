"""Follows a camera's frame ids, which GigE Vision wraps from 65,535 to 1. No I/O."""

MOST_SKIPPED = 256
_LAST_16_BIT = 0xFFFF


def _distance(earlier: int, later: int) -> int:
    wrapped = later < earlier <= _LAST_16_BIT + MOST_SKIPPED
    return later - earlier + _LAST_16_BIT * wrapped


def first_id(earlier: int, later: int) -> int:
    """The next acquisition's first frame id, from those of the last two.

    Some cameras count on across acquisitions, and some start again.
    """
    return later if earlier == later else later + 1


class FrameCounter:
    """`number` is the last frame's id without its wraps, and is never 0 for a frame."""

    def __init__(self, next_id: int) -> None:
        self._id = next_id - 1
        self.number = max(next_id, 1) - 1

    def advance(self, frame_id: int | None) -> int | None:
        """How many frames were skipped before this one, or None if the count has broken.

        An incomplete frame may lack its id, and is taken for the next.
        """
        step = 1 if frame_id is None else _distance(self._id, frame_id)
        if not 0 < step <= MOST_SKIPPED + 1:
            return None
        self._id = self._id + 1 if frame_id is None else frame_id
        self.number += step
        return step - 1
