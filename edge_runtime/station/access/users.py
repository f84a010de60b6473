"""The people and programs that may use this box, for OPC UA and the page alike."""

import hashlib
import hmac
import os
import secrets
import threading
import time
from enum import IntEnum

from msgspec import Struct
from msgspec.structs import replace

from edge_runtime.errors import EdgeRuntimeError, UsageError
from edge_runtime.memory.records import clean_name, fold
from edge_runtime.station.operation import operation
from edge_runtime.station.state.database import Database

MIN_PASSWORD = 8
_FREE_ATTEMPTS = 5
_LOCKOUT_S = 60
_TRACKED_CALLERS = 1000


class Role(IntEnum):
    """Each role may do all that the lower ones may."""

    VIEWER = 1
    TRIGGER = 2
    OPERATOR = 3
    ENGINEER = 4

    @property
    def word(self) -> str:
        return self.name.lower()


ROLE_NAMES = {role.word: role for role in Role} | {"read": Role.VIEWER, "teach": Role.OPERATOR}


class User(Struct, frozen=True):
    name: str
    role: Role
    seal: str = ""
    """Changes with the password and the role, so that old sign-ins can be told from new."""


class TooManyAttempts(EdgeRuntimeError):
    pass


class _Account(Struct, frozen=True):
    name: str
    role: Role
    salt: bytes
    password: bytes
    """Scrypt's output; empty for an account that has only tokens."""
    tokens: tuple[bytes, ...] = ()

    @property
    def user(self) -> User:
        return User(self.name, self.role, f"{self.role.word}-{self.salt.hex()[:16]}")


def hash_of_token(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _stretch(password: str, salt: bytes) -> bytes:
    return hashlib.scrypt(password.encode(errors="replace"), salt=salt, n=2**14, r=8, p=1)


class Users:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._failures: dict[str, tuple[int, float]] = {}
        self._checking = threading.Lock()  # One hash at a time: each takes 16 MB.

    def _account(self, name: str) -> _Account | None:
        return self._database.notes.get(f"user/{fold(name)}", _Account)

    def _existing(self, name: str) -> _Account:
        if account := self._account(name):
            return account
        raise EdgeRuntimeError(f"there is no user {name!r}; see `edge-runtime user list`")

    def _save(self, name: str, account: _Account | None, who: str, what: str) -> None:
        self._database.commit(
            who, notes={f"user/{fold(name)}": account}, event=f"user {name}: {what}"
        )

    @operation
    def every(self) -> list[User]:
        return [account.user for account in self._database.notes.under("user/", _Account)]

    @operation
    def put(self, name: str, role: Role, password: str | None, who: str) -> None:
        """Add or change a user. None keeps the password; a new one also ends the user's tokens."""
        name = clean_name(name, "user's name")
        if password is not None and len(password) < MIN_PASSWORD:
            raise UsageError(f"a password needs at least {MIN_PASSWORD} characters")
        with self._database.writing:
            salt = os.urandom(16)
            if password is None and (old := self._account(name)):
                account = replace(old, name=name, role=role)
            else:
                account = _Account(name, role, salt, _stretch(password, salt) if password else b"")
            self._save(name, account, who, role.word + (", new password" if password else ""))

    @operation
    def remove(self, name: str, who: str) -> None:
        with self._database.writing:
            self._save(self._existing(name).name, None, who, "removed")

    @operation
    def new_token(self, name: str, who: str) -> str:
        """A token for the HTTP API, in place of the user's earlier one. Only its hash is kept."""
        token = secrets.token_urlsafe(32)
        with self._database.writing:
            old = self._existing(name)
            self._save(old.name, replace(old, tokens=(hash_of_token(token),)), who, "new token")
        return token

    def get(self, name: str) -> User | None:
        account = self._account(name)
        return account.user if account else None

    def by_token(self, token: str) -> User | None:
        hashed = hash_of_token(token)
        accounts = self._database.notes.under("user/", _Account)
        return next((account.user for account in accounts if hashed in account.tokens), None)

    def by_password(self, name: str, password: str, caller: str) -> User | None:
        """Slow on purpose: call it off any event loop. `caller` is the client's address.

        After five failures, a caller gets one attempt a minute.
        """
        with self._checking:
            failures, last = self._failures.pop(caller, (0, 0.0))
            wait = last + _LOCKOUT_S - time.monotonic()
            if failures >= _FREE_ATTEMPTS and wait > 0:
                self._failures[caller] = failures, last
                raise TooManyAttempts(f"too many wrong passwords; try again in {wait:.0f} s")
            account = self._account(name)
            offered = _stretch(password, account.salt if account else bytes(16))
            if account and hmac.compare_digest(offered, account.password):
                if failures and wait > 0:  # Knowing one password buys no guesses at another.
                    self._failures[caller] = failures, last
                return account.user
            self._failures[caller] = failures + 1, time.monotonic()
            if len(self._failures) > _TRACKED_CALLERS:
                del self._failures[next(iter(self._failures))]
            return None
