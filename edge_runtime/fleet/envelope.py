"""Seals a message for one topic, so that only holders of the fleet key can read or make it.

Each session has a key of its own, and its counter is the nonce. No nonce can repeat under one
key, however boxes are cloned, and nothing needs to be stored.
"""

import struct
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from edge_runtime.fleet.drops import Dropped, DropReason
from edge_runtime.fleet.key import key_id
from edge_runtime.fleet.messages import MAX_BYTES, FleetMessage, Goodbye
from edge_runtime.memory.records import fold

PROTOCOL = 2
SESSION_BYTES = 16
LAST_COUNTER = 2**64 - 1

_MAGIC = b"ERFL"
_HEADER = struct.Struct(">4sB4s16sQ")
_encode = msgspec.msgpack.Encoder().encode
_decode_message = msgspec.msgpack.Decoder(FleetMessage).decode


class Opened(NamedTuple):
    session: bytes
    counter: int
    message: FleetMessage


class Envelope:
    def __init__(self, key: bytes, fleet: str) -> None:
        self.key_id = key_id(key)
        self._key = key
        self._root = f"edge-runtime/{quote(fold(fleet), safe='')}"

    def topic(self, session: bytes | None = None) -> str:
        """One session's, or with None everyone's."""
        return f"{self._root}/to/{session.hex()}" if session else f"{self._root}/all"

    def seal(self, topic: str, session: bytes, counter: int, message: FleetMessage) -> bytes:
        header = _HEADER.pack(_MAGIC, PROTOCOL, self.key_id, session, counter)
        cipher, nonce = self._cipher(session), counter.to_bytes(12)
        return header + cipher.encrypt(nonce, _encode(message), header + topic.encode())

    def goodbye(self, session: bytes) -> bytes:
        """A session's last message, sealed in advance so that the broker can send it."""
        return self.seal(self.topic(), session, LAST_COUNTER, Goodbye())

    def open(self, topic: str, payload: bytes) -> Opened:
        """Raises Dropped. Nothing but the header is parsed before it is known to be authentic."""
        if len(payload) > MAX_BYTES:
            raise Dropped(DropReason.OVERSIZE, f"over {MAX_BYTES} bytes")
        header = payload[: _HEADER.size]
        if len(header) < _HEADER.size or not header.startswith(_MAGIC):
            raise Dropped(DropReason.MALFORMED, "not a fleet message")
        _, protocol, their_key, session, counter = _HEADER.unpack(header)
        try:
            plain = self._cipher(session).decrypt(
                counter.to_bytes(12), payload[_HEADER.size :], header + topic.encode()
            )
        except InvalidTag:
            plain = b""
        if protocol != PROTOCOL:
            reason = DropReason.NEWER_PROTOCOL if protocol > PROTOCOL else DropReason.OLDER_PROTOCOL
            sender = _sender_of(plain)
            raise Dropped(
                reason, f"{sender} speaks protocol {protocol}; this box speaks {PROTOCOL}"
            )
        if their_key != self.key_id:
            raise Dropped(
                DropReason.WRONG_KEY, f"key {their_key.hex()}; this box has {self.key_id.hex()}"
            )
        if not plain:
            raise Dropped(DropReason.MALFORMED, "it failed authentication")
        try:
            return Opened(session, counter, _decode_message(plain))
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise Dropped(DropReason.MALFORMED, str(error)) from None

    def _cipher(self, session: bytes) -> ChaCha20Poly1305:
        return ChaCha20Poly1305(HKDF(SHA256(), 32, session, b"edge-runtime 1").derive(self._key))


def _sender_of(plain: bytes) -> str:
    """Every protocol shares the envelope, and has the box's `name` in its hello."""
    with suppress(ValueError, msgspec.DecodeError, RecursionError):
        match msgspec.msgpack.decode(plain):
            case {"name": str(name)} | [_, {"name": str(name)}]:
                return f"box {name}"
    return "it"
