"""Tells live messages from replayed ones, with no clock in common.

A session's name is random, so an authentic message that names this box's session is newer than
the session. Such a message admits its sender. From then on each of the sender's later counters
is accepted once. Until then the sender is a stranger, and nothing that it says is used.
"""

import math
from dataclasses import dataclass

from edge_runtime.fleet.drops import Dropped, DropReason, Drops
from edge_runtime.fleet.envelope import LAST_COUNTER, Opened
from edge_runtime.fleet.messages import Goodbye, Hello

HELLO_S = 20.0

_SILENT_S = 3.25 * HELLO_S
_WINDOW = 1024
"""How far a message may be overtaken, as it can be in a clustered broker."""
_PROOF_S = 5.0
_MOST_STRANGERS = 4096
_MOST_SESSIONS = 10_000


class ReplayWindow:
    """The counters still acceptable: those above `highest`, and the unseen ones just below."""

    __slots__ = ("_unseen", "highest")

    def __init__(self, highest: int) -> None:
        self.highest = highest
        self._unseen = 0

    def accept(self, counter: int) -> None:
        ahead = counter - self.highest
        if ahead > 0:
            ahead = min(ahead, _WINDOW)
            self._unseen = (self._unseen << ahead | (1 << ahead) - 2) % (1 << _WINDOW)
            self.highest = counter
        elif -ahead < _WINDOW and self._unseen >> -ahead & 1:
            self._unseen ^= 1 << -ahead
        else:
            raise Dropped(DropReason.REPLAYED, "its counter was seen already")


@dataclass(eq=False, slots=True)
class Peer:
    session: bytes
    window: ReplayWindow
    heard: float
    hello: Hello | None = None
    gone: bool = False
    retry_at: float = 0.0
    """It was busy or silent, and is not pulled from before this."""
    silences: int = 0
    asked_for_lost: bool = False

    def online(self, now: float) -> bool:
        return not self.gone and now - self.heard < _SILENT_S


@dataclass(slots=True)
class _Stranger:
    deadline: float
    highest: int = -1
    messages: int = 0


class Roster:
    def __init__(self, session: bytes, drops: Drops) -> None:
        self.peers: dict[bytes, Peer] = {}
        """Never forgotten: a forgotten session's messages could be replayed."""
        self.owed: dict[bytes, None] = {}
        """The sessions to name in the next hello."""
        self.echoed = False
        """The broker has handed back one of this session's own messages."""
        self._session = session
        self._own = ReplayWindow(0)
        self._strangers: dict[bytes, _Stranger] = {}
        self._drops = drops

    @property
    def is_spent(self) -> bool:
        """Time for a new session: the roster is full, or the broker has sent this one's will."""
        return len(self.peers) > _MOST_SESSIONS or self._own.highest == LAST_COUNTER

    def sender(self, opened: Opened, addressed: bool, now: float) -> Peer | None:
        """None for a message to pass over. Raises Dropped for a copy."""
        session, counter, message = opened
        if session == self._session:
            self._own.accept(counter)
            self.echoed = True
            return None
        asked = isinstance(message, Hello) and self._session in message.asks
        greeted = isinstance(message, Hello) and self._session in message.greets
        if peer := self.peers.get(session):
            peer.window.accept(counter)
        elif addressed or asked or greeted:
            peer = self.peers[session] = Peer(session, ReplayWindow(counter), now)
            self._strangers.pop(session, None)
        else:
            self._challenge(opened, now)
            return None
        if asked:
            self.owed[session] = None
        peer.heard = now
        peer.gone |= isinstance(message, Goodbye)
        return peer

    def expire(self, now: float) -> float:
        """Counts the messages of strangers that never answered. Returns when the next is due."""
        while self._strangers:
            session, stranger = next(iter(self._strangers.items()))
            if stranger.deadline > now and len(self._strangers) <= _MOST_STRANGERS:
                return stranger.deadline
            del self._strangers[session]
            self.owed.pop(session, None)
            detail = "its sender did not answer a challenge"
            self._drops.note(DropReason.REPLAYED, now, detail, stranger.messages)
        return math.inf

    def _challenge(self, opened: Opened, now: float) -> None:
        if isinstance(opened.message, Goodbye):
            return
        stranger = self._strangers.setdefault(opened.session, _Stranger(now + _PROOF_S))
        stranger.messages += 1
        if opened.counter > stranger.highest:
            stranger.highest = opened.counter
            self.owed[opened.session] = None
