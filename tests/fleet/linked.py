"""Stations that sync over a real broker, with no camera or model, and a link that can be cut."""

import socket
import threading
from contextlib import contextmanager, suppress

import msgspec
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from edge_runtime.api import Sensor
from edge_runtime.fleet.service import serve
from edge_runtime.settings.mqtt import MqttSettings
from tests.boxes import until
from tests.stations import opened


def mqtt(table):
    return msgspec.convert(table, MqttSettings, dec_hook=lambda kind, text: kind(text))


@contextmanager
def linked(folder, table, **settings):
    with opened(folder, mqtt=mqtt(table), **settings) as station, serve(station):
        yield station


def status(box):
    with Sensor(config=box.settings, read_only=True) as sensor:
        return sensor.status()


def fleet_of(station):
    return station.health.status().as_json()["fleet"]


def in_step(*stations):
    """Waits until each knows that all the others hold what it holds."""

    def agree():
        steps = [sum(peer["in_step"] for peer in fleet_of(one)["peers"]) for one in stations]
        held = {frozenset(_reconciled(one.database)) for one in stations}
        return min(steps) >= len(stations) - 1 and len(held) == 1

    until(agree, "the boxes to be in step")


def _reconciled(database):
    with database.reading:
        return [one for one in database.timeline.stored if not database.timeline.revoked(one)]


@contextmanager
def onlooker(broker, topic="#", user=None):
    """An ordinary client, and the list of the (topic, payload) that it has received."""
    heard, subscribed = [], threading.Event()
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _, __, message: heard.append((message.topic, message.payload))
    client.on_subscribe = lambda *_: subscribed.set()
    if user:
        client.username_pw_set(*user)
    client.connect("127.0.0.1", broker.port)
    client.subscribe(topic)
    client.loop_start()
    try:
        assert subscribed.wait(60)
        yield client, heard
    finally:
        client.disconnect()
        client.loop_stop()


class Cable:
    """Relays to the broker until `allowance` bytes have come down it, and is then cut."""

    def __init__(self, broker, allowance):
        self.allowance = allowance
        self._port = broker.port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, far = self._listener.accept()[0], socket.socket()
                far.connect_ex(("127.0.0.1", self._port))
                for ends in ((near, far, False), (far, near, True)):
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source, sink, is_down):
        with source, suppress(OSError):
            while self.allowance > 0 and (data := source.recv(16384)):
                self.allowance -= len(data) * is_down
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
