"""Results and health as plain JSON, for SCADA or an MES. Nothing is ever read from these topics.

They have a connection of their own, so that a catch-up cannot delay them, and so that the broker
can mark the box offline. Results are sent from the result log, in order, and the log remembers how
far the broker has acknowledged them. So after an outage or a restart each arrives at least once.
"""

import logging
import os
import threading
from collections import deque
from collections.abc import Callable
from typing import Any

import msgspec

from edge_runtime.errors import StoreError
from edge_runtime.fleet.link import Connection, Link, Plan, Will
from edge_runtime.settings.mqtt import MqttSettings
from edge_runtime.station.production.rows import Entry
from edge_runtime.station.station import Station

log = logging.getLogger(__name__)

_POLL_S = 1.0
_HEARTBEAT_S = 60.0
_UNACKNOWLEDGED = 64
_READ_AT_ONCE = 500
_SUBSCRIBERS_RETURN_S = 5.0
"""After an outage results wait this long, since the broker may have lost its subscribers too."""
_CLOSING_S = 1.0


class Scada:
    def __init__(self, station: Station, settings: MqttSettings) -> None:
        self._station = station
        self._log = station.production.log
        self._clock = station.database.clock
        self._topic = settings.scada_topic.rstrip("/")
        self._link = Link(settings, "scada", self._plan)
        self._connection: Connection | None = None
        self._read = 0
        """The key of the last result taken from the log for this connection."""
        self._unsent: deque[Entry] = deque()
        self._in_flight: deque[tuple[int, int]] = deque()
        """Each message's number on the connection, and its result's key."""
        self._not_before = 0.0
        self._was_down = False
        self._last_health: tuple[object, float] = None, 0.0
        self._failure = ""
        self._results_due, self._health_due = threading.Event(), threading.Event()
        self._is_closing = False
        self._threads = [
            threading.Thread(target=self._repeat, args=work, name=name, daemon=True)
            for name, work in (
                ("scada results", (self._send_results, self._results_due)),
                ("scada health", (self._send_health, self._health_due)),
            )
        ]
        station.line.listeners.append(self._wake_results)
        station.health.reporters["scada"] = self._report
        for thread in self._threads:
            thread.start()
        self._link.start()

    def close(self) -> None:
        self._station.line.listeners.remove(self._wake_results)
        self._is_closing = True
        self._wake_all()
        for thread in self._threads:
            thread.join()
        deadline = self._clock.monotonic() + _CLOSING_S
        while self._in_flight and self._results_due.wait(deadline - self._clock.monotonic()):
            self._results_due.clear()
            self._note_acknowledged()
        self._link.close()

    def _wake_results(self, *_: object) -> None:
        self._results_due.set()

    def _wake_all(self, *_: object) -> None:
        self._results_due.set()
        self._health_due.set()

    def _plan(self) -> Plan:
        self._was_down = self._was_down or bool(self._link.fault)
        offline = self._json({"online": False, "ready": False})
        will = Will(f"{self._topic}/health", offline, retain=True)
        return Plan(
            os.urandom(16),
            will=will,
            on_up=self._wake_all,
            on_down=self._wake_results,
            on_acknowledged=self._wake_results,
        )

    def _report(self) -> dict[str, Any]:
        fault = self._link.fault or self._failure
        return {
            "summary": f"{self._topic}/result and /health{': not connected' if fault else ''}",
            "problems": [f"Results do not reach SCADA, and wait: {fault}."] if fault else [],
        }

    def _repeat(self, send: Callable[[Connection], None], due: threading.Event) -> None:
        is_last = False
        while not is_last:
            due.wait(_POLL_S)
            due.clear()
            is_last = self._is_closing
            if (connection := self._link.connection) and connection.is_up:
                try:
                    send(connection)
                except Exception:
                    log.exception("publishing to SCADA failed, and goes on")

    def _note_acknowledged(self) -> None:
        while self._connection and self._in_flight:
            if self._in_flight[0][0] > self._connection.messages_out:
                return
            self._log.note_delivered(self._in_flight.popleft()[1])

    def _send_results(self, connection: Connection) -> None:
        self._note_acknowledged()
        # Keys fall once, where the log's file could not be opened until now.
        if connection is not self._connection or self._read > self._log.state.last_key:
            self._connection, self._read = connection, self._log.state.delivered or 0
            self._unsent.clear()
            self._in_flight.clear()
            self._not_before = self._clock.monotonic() + _SUBSCRIBERS_RETURN_S * self._was_down
        if self._clock.monotonic() < self._not_before:
            return
        while len(self._in_flight) < _UNACKNOWLEDGED and (self._unsent or self._read_on()):
            fields = self._unsent[0].as_json()
            del fields["ranking"], fields["commit"]
            if not (number := connection.publish(f"{self._topic}/result", self._json(fields))):
                return
            self._in_flight.append((number, self._unsent.popleft().key))

    def _read_on(self) -> bool:
        try:
            self._unsent += self._station.trace.following(self._read, _READ_AT_ONCE)
            self._failure = ""
        except StoreError as error:
            self._failure = str(error)
        if self._unsent:
            self._read = self._unsent[-1].key
        return bool(self._unsent)

    def _send_health(self, connection: Connection) -> None:
        station, now = self._station, self._clock.monotonic()
        state, problems = station.line.state(), station.health.status().problems
        # A sensor's frame number changes with every part, and is no news.
        news, (told, when) = (connection, state._replace(frame=0), problems), self._last_health
        if news != told or now > when + _HEARTBEAT_S:
            self._last_health = news, now
            health = {"online": True, **state._asdict(), "when": self._clock.wall()}
            health |= {"counts": station.production.counts.by_verdict, "problems": problems}
            connection.publish(f"{self._topic}/health", self._json(health), retain=True)

    def _json(self, fields: dict[str, Any]) -> bytes:
        return msgspec.json.encode({"box": self._station.settings.name, **fields})
