"""Keeps a connection to the broker for as long as it is open, and never makes a caller wait.

Every session is clean, and a connection sends nothing twice: the broker is only transport, and a
message that it refuses is not sent again for ever.
"""

import logging
import random
import socket
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from edge_runtime.errors import UsageError
from edge_runtime.fleet.messages import MAX_BYTES
from edge_runtime.settings.mqtt import MqttSettings

log = logging.getLogger(__name__)

_KEEPALIVE_S = 15
_ANSWER_S = 10.0
_FIRST_RETRY_S = 0.25
_LONGEST_RETRY_S = 5.0
_CLOSING_S = 1.0
_ROOM_BYTES = 2 << 20
"""Past this much unsent, senders hold back. Past twice as much, their messages are dropped."""
_KEPT_BYTES = 2 * MAX_BYTES
"""Of an incoming packet: enough to see, after any topic, that the payload is too large."""


class Will(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False


def _ignore(*_: object) -> None:
    return


class Plan(NamedTuple):
    """What one connection is for. Its callbacks come from the link's threads, and must be quick."""

    name: bytes
    """Random: two clients with one id would evict each other."""
    topics: Sequence[str] = ()
    will: Will | None = None
    on_up: Callable[["Connection"], None] = _ignore
    on_message: Callable[[str, bytes], None] = _ignore
    on_down: Callable[[], None] = _ignore
    on_acknowledged: Callable[[], None] | None = None
    """With it, messages go at QoS 1, and the caller must bound those that are on their way."""


def tls_context(settings: MqttSettings) -> ssl.SSLContext | None:
    if not settings.broker.tls:
        return None
    what = f"mqtt.ca_file {settings.ca_file}"
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.cert_file:
            what = f"mqtt.cert_file {settings.cert_file} or its key"
            context.load_cert_chain(settings.cert_file, settings.cert_key_file, password="")
    except ssl.SSLError:
        raise UsageError(
            f"cannot use {what}: it must be PEM, and a key must fit its certificate and have no "
            "passphrase"
        ) from None
    except OSError as error:
        raise UsageError(f"cannot read {what}: {error.strerror}") from None
    return context


class _Client(Client):
    """It relies on paho's private names, so pyproject.toml bounds paho's version."""

    on_end: Callable[[], None]

    def loop_forever(self, *args: Any, **kwargs: Any) -> MQTTErrorCode:
        try:
            return super().loop_forever(*args, **kwargs)
        finally:
            self.on_end()

    def _sock_recv(self, bufsize: int) -> bytes:
        # paho would keep a whole packet, and MQTT allows 256 MB.
        del self._in_packet["packet"][_KEPT_BYTES:]
        return super()._sock_recv(min(bufsize, MAX_BYTES))

    def release(self) -> None:
        self._reset_sockets()


class Connection:
    """One attempt to connect, and then its use."""

    def __init__(self, settings: MqttSettings, tls: ssl.SSLContext | None, plan: Plan) -> None:
        self.is_up = False
        self.fault = ""
        self.sent_bytes = self.received_bytes = 0
        self.messages_out = 0
        """How many have been written, or at QoS 1 acknowledged. Both happen in order."""
        self._messages = 0
        self._broker = broker = settings.broker
        self._would_expose_password = settings.would_expose_password
        self._plan = plan
        self._unsent: deque[int] = deque()
        self._written = 0
        self._sending = threading.Lock()
        self._answered, self._ended = threading.Event(), threading.Event()
        # 23 letters and digits are what every broker must accept.
        client_id = f"edge{plan.name.hex()[:19]}"
        client = _Client(CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message, client.on_publish = self._on_message, self._on_publish
        client.on_end = self._on_end
        client.max_inflight_messages = 0
        if broker.username:
            client.username_pw_set(broker.username, broker.password or None)
        if tls:
            client.tls_set_context(tls)
        if will := plan.will:
            client.will_set(will.topic, will.payload, retain=will.retain)
        self._client = client

    @property
    def has_room(self) -> bool:
        return self.sent_bytes - self._written < _ROOM_BYTES

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> int:
        """Gives the message's number, from 1; or 0 where it was dropped."""
        with self._sending:
            if not self.is_up or self.sent_bytes - self._written >= 2 * _ROOM_BYTES:
                return 0
            self._unsent.append(len(topic) + len(payload))
            self.sent_bytes += len(topic) + len(payload)
            self._messages += 1
            self._client.publish(topic, payload, int(bool(self._plan.on_acknowledged)), retain)
            return self._messages

    def open(self) -> bool:
        """Waits for the broker's answer. On False, `fault` says what is wrong."""
        if self._would_expose_password:
            self.fault = (
                "the password would cross the network in clear; use mqtts://, or accept that "
                "with allow_clear_password = true"
            )
        else:
            try:
                self._client.connect(self._broker.host, self._broker.port, _KEEPALIVE_S)
            except OSError as error:
                self.fault = _explain(error)
        if self.fault:
            self._on_end()
            return False
        if isinstance(connection := self._client.socket(), socket.socket):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._client.loop_start()
        if not self._answered.wait(_ANSWER_S):
            self.fault = "it does not answer in MQTT; check the port"
        if self.fault:
            self.close()
        return not self.fault

    def wait(self) -> None:
        self._ended.wait()

    def close(self) -> None:
        """The broker sends the will only for a client that vanishes, so it is sent here."""
        if will := self._plan.will:
            self.publish(*will)
        with self._sending:
            if not self._ended.is_set():
                self._client.disconnect()
        self._ended.wait(_CLOSING_S)
        if isinstance(stuck := self._client.socket(), socket.socket):
            with suppress(OSError):
                socket.socket.shutdown(stuck, socket.SHUT_RDWR)

    def _on_connect(self, client: Client, _: Any, __: Any, code: ReasonCode, ___: Any) -> None:
        if code.is_failure:
            self.fault = f"it refused this box ({code}); check username, password and certificate"
        elif self._plan.topics:
            client.subscribe([(topic, 0) for topic in self._plan.topics])
        else:
            self._come_up()

    def _on_subscribe(self, _: Client, __: Any, ___: int, codes: list[ReasonCode], *r: Any) -> None:
        if any(code.is_failure for code in codes):
            self.fault = f"its access rules forbid subscribing to {' or '.join(self._plan.topics)}"
            self._answered.set()
        else:
            self._come_up()

    def _come_up(self) -> None:
        self.is_up = True
        self._plan.on_up(self)
        self._answered.set()

    def _on_message(self, _: Client, __: Any, message: MQTTMessage) -> None:
        with suppress(UnicodeDecodeError):
            self.received_bytes += len(message.topic) + len(message.payload)
            self._plan.on_message(message.topic, bytes(message.payload))

    def _on_publish(self, *_: Any) -> None:
        self._written += self._unsent.popleft()
        self.messages_out += 1
        if self._plan.on_acknowledged:
            self._plan.on_acknowledged()

    def _on_end(self) -> None:
        with self._sending:
            was_up, self.is_up = self.is_up, False
            self._client.release()
            self.fault = self.fault or (
                "the connection was lost"
                if was_up
                else "it closed the connection; check whether it wants mqtts:// or a certificate"
            )
            self._ended.set()
        self._answered.set()
        if was_up:
            self._plan.on_down()


def _explain(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted ({error.verify_message}); check ca_file, the host "
            "name in url, and this box's date"
        )
    if isinstance(error, ssl.SSLError | ConnectionResetError):
        return "the TLS handshake failed; check that the port speaks TLS, and cert_file"
    if isinstance(error, socket.gaierror):
        return "its host name is not known; check url and DNS"
    return f"{error.strerror or error}; check that it runs, and url and the firewall"


class Link:
    def __init__(self, settings: MqttSettings, name: str, plan: Callable[[], Plan]) -> None:
        self.fault = ""
        """Why it is down. Empty while it is up, and until the first attempt has failed."""
        self.connection: Connection | None = None
        self._settings = settings
        self._tls = tls_context(settings)
        self._plan = plan
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self.hang_up()

    def hang_up(self) -> None:
        """Unless the link is closed, a new connection follows."""
        if (connection := self.connection) and connection.is_up:
            connection.close()

    def _run(self) -> None:
        retry, broker = _FIRST_RETRY_S, self._settings.broker
        while not self._closed.is_set():
            started = time.monotonic()
            self.connection = connection = Connection(self._settings, self._tls, self._plan())
            if connection.open():
                self.fault = ""
                log.info("%s: connected to %s", self._thread.name, broker)
                if self._closed.is_set():
                    connection.close()
                connection.wait()
            if connection.fault != self.fault and not self._closed.is_set():
                log.warning("%s: no link to %s: %s", self._thread.name, broker, connection.fault)
            self.fault = connection.fault
            has_lasted = time.monotonic() - started > 2 * _ANSWER_S
            retry = _FIRST_RETRY_S if has_lasted else min(2 * retry, _LONGEST_RETRY_S)
            self._closed.wait(retry * random.uniform(0.5, 1))
