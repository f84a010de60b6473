"""Who is signed in. Sessions outlive a restart, in a file that holds only their tokens' hashes."""

import logging
import secrets
import threading
from pathlib import Path
from typing import NamedTuple

import msgspec

from edge_runtime import files
from edge_runtime.station.access.users import Role, User, Users, hash_of_token
from edge_runtime.station.clock import Clock

log = logging.getLogger(__name__)

SHIFT_S = 12 * 3600
LINK_S = 600
_PER_USER = 50


class _Grant(NamedTuple):
    user: User
    expires: float
    """On the monotonic clock, and in the file on the wall clock."""


def _is_display(user: User) -> bool:
    """A display on the wall stays signed in for as long as it asks."""
    return user.role < Role.OPERATOR


class Sessions:
    """A grant ends with its time, and when its user is removed or gets a new password or role."""

    def __init__(self, users: Users, file: Path, clock: Clock) -> None:
        self._users = users
        self._file = file
        self._clock = clock
        self._sessions = self._loaded()
        self._links: dict[bytes, _Grant] = {}
        self._lock = threading.Lock()
        self._saving = threading.Lock()

    def open(self, user: User) -> str:
        token = self._grant(self._sessions, user, SHIFT_S)
        self._save()
        return token

    def link(self, user: User, url: str) -> str:
        """The code is in the fragment, which reaches no log and no link previewer."""
        return f"{url}/#link={self._grant(self._links, user, LINK_S)}"

    def redeem(self, code: str) -> User | None:
        with self._lock:
            return self._valid(self._links.pop(hash_of_token(code), None))

    def user(self, token: str) -> User | None:
        key = hash_of_token(token)
        with self._lock:
            user = self._valid(self._sessions.get(key))
            if user and _is_display(user):
                self._sessions[key] = _Grant(user, self._clock.monotonic() + SHIFT_S)
            return user

    def close(self, token: str) -> None:
        with self._lock:
            closed = self._sessions.pop(hash_of_token(token), None)
        if closed:
            self._save()

    def _valid(self, grant: _Grant | None) -> User | None:
        if (
            grant
            and self._clock.monotonic() < grant.expires
            and self._users.get(grant.user.name) == grant.user
        ):
            return grant.user
        return None

    def _grant(self, grants: dict[bytes, _Grant], user: User, seconds: float) -> str:
        secret, now = secrets.token_urlsafe(32), self._clock.monotonic()
        with self._lock:
            own = [key for key, grant in grants.items() if grant.user.name == user.name]
            ended = [key for key, grant in grants.items() if grant.expires <= now]
            for key in {*own[: 1 - _PER_USER], *ended}:
                del grants[key]
            grants[hash_of_token(secret)] = _Grant(user, now + seconds)
        return secret

    def _save(self) -> None:
        """A disk that cannot be written must not keep people from signing in to see why."""
        with self._saving:
            to_wall = self._clock.wall() - self._clock.monotonic()
            with self._lock:
                saved = {k: _Grant(g.user, g.expires + to_wall) for k, g in self._sessions.items()}
            try:
                files.write_atomic(self._file, msgspec.msgpack.encode(saved), 0o600)
            except OSError as error:
                log.warning("sessions cannot be saved in %s: %s", self._file, error.strerror)

    def _loaded(self) -> dict[bytes, _Grant]:
        try:
            saved = msgspec.msgpack.decode(self._file.read_bytes(), type=dict[bytes, _Grant])
        except (OSError, msgspec.DecodeError):
            return {}
        sessions = {}
        for key, (user, expires) in saved.items():
            left = SHIFT_S if _is_display(user) else expires - self._clock.wall()
            if 0 < left <= SHIFT_S:  # More is left only where the clock has gone back.
                sessions[key] = _Grant(user, self._clock.monotonic() + left)
        return sessions
