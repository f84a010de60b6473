"""Tries the key, the broker and its access rules, for `doctor`. No peer is disturbed."""

import os
import queue

from edge_runtime.errors import EdgeRuntimeError
from edge_runtime.fleet.envelope import SESSION_BYTES, Envelope
from edge_runtime.fleet.key import read_key
from edge_runtime.fleet.link import Connection, Plan, tls_context
from edge_runtime.fleet.messages import MAX_BYTES
from edge_runtime.settings.mqtt import MqttSettings


def _opened(settings: MqttSettings, plan: Plan) -> Connection:
    connection = Connection(settings, tls_context(settings), plan)
    if not connection.open():
        raise EdgeRuntimeError(f"no link to the broker {settings.broker}: {connection.fault}")
    return connection


def try_broker(settings: MqttSettings, timeout_s: float = 5.0) -> str:
    """A sentence on what works. Raises EdgeRuntimeError with what is wrong, and the fix."""
    broker = settings.broker
    if not settings.syncs:
        _opened(settings, Plan(os.urandom(SESSION_BYTES))).close()
        return f"{broker} takes this box's connection; it is in no fleet"
    envelope = Envelope(read_key(settings.key_file), settings.fleet)
    session = os.urandom(SESSION_BYTES)
    topic = envelope.topic(session)
    echoes: queue.SimpleQueue[bool] = queue.SimpleQueue()
    plan = Plan(
        session,
        [envelope.topic(), topic],
        on_message=lambda heard, _: echoes.put(True) if heard == topic else None,
        on_down=lambda: echoes.put(False),
    )
    connection = _opened(settings, plan)
    trials = {
        1: f"let this box's user read and write {topic.rpartition('/to/')[0]}/#",
        MAX_BYTES: "raise its size limit to 128 KiB",
    }
    try:
        for size, advice in trials.items():
            connection.publish(topic, bytes(size))
            try:
                is_echoed = echoes.get(timeout=timeout_s)
            except queue.Empty:
                is_echoed = False
            if not is_echoed:
                raise EdgeRuntimeError(f"the broker {broker} did not pass on a message: {advice}")
    finally:
        connection.close()
    return f"{broker} passes the fleet's messages; the key's id is {envelope.key_id.hex()}"
