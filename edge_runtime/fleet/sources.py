"""Decides whom to pull from and when, and whom to serve.

A box pulls from one peer at a time, and only the box that is behind asks. A lighter peer with
records of its own pulls first, and is then the heavier one. Only if it stays lighter, as a full
box does, is it pulled from as it is.
"""

import math
import random
from collections.abc import Callable
from typing import NamedTuple

from edge_runtime.fleet.messages import MOST_FETCHED, Fetch, Hello, PeerRequest
from edge_runtime.fleet.roster import Peer
from edge_runtime.fleet.sync_set import SyncSet

_SETTLE_S = 0.05
"""Time for a push that a hello overtook."""
_SPREAD_S_PER_PEER = 0.02
_LIGHTER_S = 30.0
_LONGEST_BACKOFF_S = 60.0
_MOST_SERVED = 4
_SERVED_FOR_S = 1.0


class _Candidate(NamedTuple):
    hello: Hello
    soon: float
    """When to pull from it, if it is at least as heavy as this box."""
    late: float
    """When, if it is lighter."""


class Sources:
    def __init__(self, sync_set: SyncSet, rng: random.Random) -> None:
        self.due = math.inf
        """Before this, `choose` finds nobody."""
        self._sync_set = sync_set
        self._rng = rng
        self._candidates: dict[Peer, _Candidate] = {}
        self._served: dict[Peer, float] = {}

    def offer(self, peer: Peer, hello: Hello, fleet_size: int, now: float) -> None:
        soon = now + _SETTLE_S + self._rng.uniform(0, _SPREAD_S_PER_PEER * fleet_size)
        late = now + _LIGHTER_S * self._rng.uniform(1, 2)
        if before := self._candidates.get(peer):
            soon, late = min(soon, before.soon), late if hello.catching_up else before.late
        self._candidates[peer] = _Candidate(hello, soon, late)
        self.due = min(self.due, soon)

    def choose(self, has_more: Callable[[Peer], bool], now: float) -> Peer | None:
        if now < self.due:
            return None
        weight = self._sync_set.summary.weight
        self.due, ready = math.inf, []
        for peer, (hello, soon, late) in list(self._candidates.items()):
            if not peer.online(now) or not has_more(peer):
                del self._candidates[peer]
                continue
            may_heal = not peer.asked_for_lost and self._sync_set.store.lost()
            at = max(soon if hello.summary.weight >= weight or may_heal else late, peer.retry_at)
            self.due = min(self.due, at)
            if at <= now:
                ready.append((hello.summary.weight, peer))
        # The heavier of two, since the heaviest of all would be everyone's choice.
        drawn = self._rng.sample(ready, min(len(ready), 2))
        return max(drawn, key=lambda entry: entry[0])[1] if drawn else None

    def back_off(self, peer: Peer, now: float, silent: bool) -> None:
        """After a pull that failed: the peer was busy, or it did not answer."""
        peer.silences = peer.silences + 1 if silent else 0
        delay = min(2 ** min(peer.silences, 8), _LONGEST_BACKOFF_S)
        peer.retry_at = now + delay * self._rng.uniform(0.5, 1.5)

    def may_serve(self, peer: Peer, request: PeerRequest, now: float) -> bool:
        """Only a few large transfers at a time, so that a large change spreads as a tree."""
        self._served = {one: at for one, at in self._served.items() if now - at < _SERVED_FOR_S}
        if peer not in self._served and len(self._served) >= _MOST_SERVED:
            return False
        if isinstance(request, Fetch) and len(request.ids) == MOST_FETCHED:
            self._served[peer] = now
        return True
