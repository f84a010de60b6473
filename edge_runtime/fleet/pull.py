"""One pass that gets from one peer everything that this box lacks.

It descends only into ranges whose fingerprints differ, depth first, and fetches as it goes. So
its traffic follows the difference, and its memory is bounded. The peer keeps no state for it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from edge_runtime.fleet.index import DIGITS, NOTHING, Index
from edge_runtime.fleet.messages import (
    MOST_FETCHED,
    MOST_PREFIXES,
    Compare,
    Compared,
    Fetch,
    Fetched,
    PeerRequest,
    RecordKind,
)

_IN_FLIGHT = 4
_FIRST_TIMEOUT_S = 1.0
_LONGEST_TIMEOUT_S = 16.0
_TRIES = 3


class Pull:
    def __init__(
        self,
        kinds: Iterable[RecordKind],
        indexes: Sequence[Index],
        lacks: Callable[[RecordKind, bytes], bool],
        lost: Iterable[bytes],
        numbers: Iterator[int],
        now: float,
    ) -> None:
        self.kinds = list(kinds)
        """Those still to do. The first is being done."""
        self.due = now + _FIRST_TIMEOUT_S
        self._indexes = indexes
        self._lacks = lacks
        self._numbers = numbers
        self._prefixes = [""]
        self._wanted = list(lost)
        self._asked: dict[int, PeerRequest] = {}
        self._timeout = _FIRST_TIMEOUT_S
        self._silences = 0

    @property
    def unanswered(self) -> bool:
        return self._silences >= _TRIES

    def awaits(self, number: int) -> bool:
        return number in self._asked

    def requests(self, now: float) -> list[PeerRequest]:
        """What to send now."""
        if now >= self.due:
            # The timeout never shrinks within a pass: on a slow link, repeats would choke it.
            self._silences += 1
            self._timeout = min(2 * self._timeout, _LONGEST_TIMEOUT_S)
            self.due = now + self._timeout
            return [] if self.unanswered else list(self._asked.values())
        if not (self._asked or self._wanted or self._prefixes):
            self.next_kind()
        fresh: list[PeerRequest] = []
        while self.kinds and len(self._asked) < _IN_FLIGHT and (request := self._next_request()):
            self._asked[request.number] = request
            fresh.append(request)
            self.due = now + self._timeout
        return fresh

    def next_kind(self) -> None:
        del self.kinds[0]
        self._prefixes, self._wanted, self._asked = [""], [], {}

    def hear(self, reply: Compared | Fetched, now: float) -> None:
        request = self._asked.pop(reply.number)
        self._silences, self.due = 0, now + self._timeout
        if isinstance(request, Fetch) and isinstance(reply, Fetched):
            self._wanted += request.ids[max(reply.covered, 1) :]
        elif isinstance(request, Compare) and isinstance(reply, Compared):
            index = self._indexes[request.kind]
            for prefix, theirs in zip(request.prefixes, reply.ranges, strict=False):
                self._wanted += (one for one in theirs.ids if self._lacks(request.kind, one))
                self._prefixes += (
                    prefix + digit
                    for digit, part in zip(DIGITS, theirs.parts, strict=False)
                    if part != NOTHING and part != index.fingerprint(prefix + digit)
                )

    def _next_request(self) -> PeerRequest | None:
        if self._wanted:
            ids, self._wanted[-MOST_FETCHED:] = self._wanted[-MOST_FETCHED:], []
            return Fetch(next(self._numbers), ids)
        if self._prefixes:
            prefixes, self._prefixes[-MOST_PREFIXES:] = self._prefixes[-MOST_PREFIXES:], []
            return Compare(next(self._numbers), self.kinds[0], prefixes)
        return None
