"""Stations on a real broker: the guards of the line, review, and what `status` explains."""

import os

import psutil
import pytest
from msgspec.structs import replace
from paho.mqtt.client import Client

from edge_runtime.errors import UsageError
from edge_runtime.fleet import intake, service
from edge_runtime.fleet.envelope import Envelope
from edge_runtime.fleet.key import new_key, read_key
from edge_runtime.inspection.results import ErrorCode, Verdict
from edge_runtime.settings.model import ModelSettings
from edge_runtime.settings.store import StoreSettings
from edge_runtime.station.teaching.selection import Selection
from tests.boxes import until
from tests.fleet.linked import fleet_of, in_step, linked, onlooker
from tests.stations import decide, opened, records_of, sample, teach
from tests.store.samples import later, zero_block

EVERYONE = "edge-runtime/plant-a/all"


@pytest.fixture
def link(broker, tmp_path):
    def link(name, table=None, **settings):
        return linked(tmp_path / name, broker.table(**table or {}), **settings)

    return link


def digest(station):
    return station.health.status().digest


def settled(station, look):
    station.prepared.settle()
    return decide(station, look)


def commission(station):
    for label, verdict in (("good", "pass"), ("crack", "fail")):
        teach(station, label)
        station.recipes.set_class(label, "tester", verdict=verdict)


def test_relabelling_rollback_and_consolidation_spread(link):
    with link("a") as a, link("b") as b:
        teach(a, "good", 40)
        in_step(a, b)
        mark = b.checkpoints.save("tester")
        a.teaching.relabel(Selection(label="good"), "fine", "tester")
        in_step(a, b)
        assert b.health.status().classes == {"fine": 40}
        b.checkpoints.rollback(str(mark.id), "default", "tester")
        in_step(a, b)
        assert a.health.status().classes == {"good": 40}
        a.teaching.consolidate("default", 10, "tester")
        with link("late") as late:
            in_step(a, b, late)
            assert late.health.status().classes == {"good": 10}
            assert digest(a) == digest(b) == digest(late)


def test_a_peer_that_empties_a_failing_class_stops_the_line(link):
    with link("a") as a, link("b") as b:
        commission(a)
        in_step(a, b)
        assert settled(b, "good").verdict is Verdict.RECOGNISED
        b.undoing.undo(Selection(label="crack"), "tester")
        in_step(a, b)
        assert settled(a, "good").error is ErrorCode.CLASS_EMPTIED
        a.health.acknowledge("tester")
        assert settled(a, "good").verdict is Verdict.PASS


def test_examples_replaced_while_a_box_was_off_do_not_stop_it(link):
    with link("b") as b:
        with link("a") as a:
            commission(a)
            in_step(a, b)
        b.undoing.undo(Selection(label="crack"), "tester")
        teach(b, "crack", look="new crack")
        with link("a") as a:
            in_step(a, b)
            assert settled(a, "new crack").verdict is Verdict.FAIL


def test_a_box_under_review_relays_and_still_teaches(link):
    with link("guarded", {"accept": "review"}) as guarded:
        with link("author") as author:
            teach(author, "dent")
            in_step(author, guarded)
        teach(guarded, "good")
        assert guarded.health.status().classes == {"good": 12}
        with link("late") as late:
            in_step(guarded, late)
            assert late.health.status().classes == {"dent": 12, "good": 12}
            assert fleet_of(late)["peers"][0]["waiting_for_review"] == 12
            guarded.peers.accept("tester")
            assert digest(guarded) == digest(late)


def test_rot_heals_even_in_an_undone_example_that_a_pin_needs(link, tmp_path):
    with link("b") as b:
        with link("a") as a:
            teach(a, "good")
            batch = teach(a, "dent").batch
            a.checkpoints.pin(None, "tester")
            in_step(a, b)
            checksum, records = a.health.status().checksum, records_of(a)
            a.undoing.undo(Selection(batch=batch), "tester")
            in_step(a, b)
        for record in (records[5], records[18]):
            zero_block(tmp_path / "a", record)
        with opened(tmp_path / "a") as a:
            assert a.health.status().as_json()["store"]["lost"] >= 2
        with link("a") as a:
            until(lambda: not a.health.status().as_json()["store"]["lost"], "healing")
            assert (a.health.status().checksum, digest(a)) == (checksum, digest(b))


def detailed(count, size, **fields):
    samples = (sample("good", n) for n in range(count))
    return [("good", replace(one, detail=os.urandom(size), **fields)) for one in samples]


def test_a_box_relays_large_records_of_a_model_that_it_does_not_run(link):
    with link("relay", model=ModelSettings(name="fast")) as relay:
        with link("a") as a:
            a.teaching.teach("default", detailed(20, 40_000), "tester")
            in_step(a, relay)
            a.teaching.teach("default", detailed(3, 122_000, space="own-224:1"), "tester")
            with pytest.raises(UsageError, match="message between boxes carries 125000"):
                a.teaching.teach("default", detailed(1, 123_000, space="own-224:2"), "tester")
            in_step(a, relay)
            taught = set(records_of(a))
        assert relay.health.status().classes == {}
        with link("late") as late:
            in_step(relay, late)
            assert late.health.status().classes == {"good": 20}
            assert set(records_of(late)) == taught


def test_a_later_releases_records_are_relayed_unchanged(link, tmp_path):
    with opened(tmp_path / "newer") as newer:
        teach(newer, "dent", 2)
        kept, undone = records_of(newer)
        [revoke] = newer.database.revokes([kept], "tester", "batch")
    news = [later(revoke, unless=1), later(undone, kind="sketch")]
    with link("a") as a, link("b") as b:
        a.peers.receive([kept, *news], "tester")
        in_step(a, b)
        assert sorted(records_of(b), key=lambda r: r.id) == sorted(
            [kept, *news], key=lambda r: r.id
        )
        assert b.health.status().classes == {"dent": 1}


@pytest.mark.parametrize(
    ("table", "connects"),
    [
        ({"url": "mqtt://192.0.2.1"}, False),
        ({"url": "mqtt://localhost.plant.example"}, False),
        ({"url": "mqtt://192.0.2.1", "allow_clear_password": True}, True),
        ({"url": "mqtt://192.0.2.1", "password": ""}, True),
        ({"url": "mqtts://192.0.2.1"}, True),
        ({"url": "mqtt://[::1]"}, True),
    ],
)
def test_the_password_does_not_leave_the_box_in_clear(tmp_path, monkeypatch, table, connects):
    def connect(*_):
        raise OSError("it tried to connect")

    monkeypatch.setattr(Client, "connect", connect)
    (tmp_path / "key").write_text(new_key())
    login = {"username": "line-1", "password": "secret", "key_file": str(tmp_path / "key")}
    with linked(tmp_path / "a", login | table) as station:
        [problem] = until(lambda: station.health.status().problems)
    assert ("it tried to connect" if connects else "use mqtts://") in problem


def test_the_quota_is_explained_on_both_sides_and_room_heals_it(link, monkeypatch):
    monkeypatch.setattr(intake, "RETRY_S", 0.2)
    with link("a") as a, link("small", store=StoreSettings(quota_mb=1)) as small:
        teach(a, "good", 300)
        batch = teach(a, "dent", 300).batch
        until(lambda: "quota" in "".join(small.health.status().problems))
        until(lambda: [peer["state"] for peer in fleet_of(a)["peers"]] == ["its store is full"])
        a.undoing.undo(Selection(batch=batch), "tester")
        in_step(a, small)
        until(lambda: not small.health.status().problems)
        assert digest(a) == digest(small)


def test_bad_messages_are_counted_and_explained_and_the_link_goes_on(link, broker, tmp_path):
    other_key = tmp_path / "other.key"
    other_key.write_text(new_key())
    with (
        onlooker(broker, EVERYONE) as (client, heard),
        link("a") as a,
        link("b") as b,
        link("wrong", {"key_file": str(other_key)}) as wrong,
    ):
        in_step(a, b)
        session = fleet_of(a)["peers"][0]["session"]
        teach(wrong, "poison"), teach(b, "good")
        in_step(a, b)
        sent = next(payload for _, payload in heard if payload[9:13].hex() == session)
        versions = [sent[:4] + bytes([protocol]) + sent[5:] for protocol in (1, 9)]
        for payload in (sent, *versions, b"", os.urandom(2_000_000)):
            client.publish(EVERYONE, payload)
        reasons = {
            "wrong_key",
            "older_protocol",
            "newer_protocol",
            "replayed",
            "malformed",
            "oversize",
        }
        until(lambda: fleet_of(a)["dropped_because"].keys() == reasons)
        teach(b, "dent")
        in_step(a, b)
        assert a.health.status().classes == {"dent": 12, "good": 12}
        assert [peer["session"] for peer in fleet_of(a)["peers"]] == [session]


def test_a_huge_message_is_not_kept(link, broker):
    sizes, hear = [], service._Sync._on_message
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            service._Sync, "_on_message", lambda s, t, p: (sizes.append(len(p)), hear(s, t, p))
        )
        with onlooker(broker, "nothing") as (client, _), link("a") as a:
            until(lambda: fleet_of(a)["connected"])
            client.publish(EVERYONE, bytes(20_000_000))
            until(lambda: fleet_of(a)["dropped"]["oversize"])
    assert max(sizes) < 500_000


def test_a_will_sent_too_early_does_not_silence_a_box(link, broker):
    with onlooker(broker, EVERYONE) as (client, heard), link("a") as a, link("b") as b:
        in_step(a, b)
        envelope = Envelope(read_key(broker.key_file), "plant-a")
        for session in {payload[9:25] for _, payload in heard}:
            client.publish(EVERYONE, envelope.goodbye(session))
        until(lambda: len({payload[9:25] for _, payload in heard}) == 4, "new sessions")
        teach(a, "good")
        in_step(a, b)


def test_reconnecting_leaks_no_socket(link, broker):
    with link("a") as a:
        descriptors = []
        for _ in range(4):
            until(lambda: fleet_of(a)["connected"])
            descriptors.append(psutil.Process().num_fds())
            broker.kill()
            until(lambda: not fleet_of(a)["connected"])
            broker.start()
        assert descriptors[-1] <= descriptors[0]
