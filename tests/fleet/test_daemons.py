"""Real daemons, the real model and Mosquitto, driven as a user drives them."""

import shutil
import signal
from contextlib import closing

from edge_runtime.api import Sensor
from tests.boxes import until
from tests.fleet.linked import Cable, onlooker, status
from tests.stations import teach


def agree(*boxes):
    until(lambda: len({status(box)["digest"] for box in boxes}) == 1, "equal digests")


def test_teach_one_box_and_the_other_knows_it(make_box, broker, parts):
    broker.key_file.write_text(make_box("c").run("fleet", "key").stdout)
    a, b = (make_box(name, mqtt=broker.table()) for name in "ab")
    a.run("learn", parts / "train")  # While its daemon is down.
    assert "not running" in a.run("fleet", "status").stdout
    a.start(), b.start()
    with onlooker(broker) as (_, heard):
        batch = a.json("learn", parts / "new")["batch"]
        agree(a, b)
        assert sum(len(payload) for _, payload in heard) < 48 * 41_000  # Each example goes once.

    gear = parts / "new" / "gear" / "000.jpg"
    until(lambda: b.classify(gear)[0]["label"] == "gear")
    assert b.classify(gear)[0]["verdict"] == "recognised"
    until(lambda: [(p["name"], p["in_step"]) for p in status(b)["peers"]] == [("a", True)])
    assert "1 of 1 peers in step" in b.run("fleet", "status").stdout

    b.run("undo", "--batch", batch, "--yes")
    until(lambda: "gear" not in status(a)["classes"])
    assert b.stop(signal.SIGKILL)
    until(lambda: a.json("fleet", "status")["peers"][0]["state"] == "offline")
    assert not any(status(a)["fleet"]["dropped"].values())
    assert a.stop() == 0


def test_a_wiped_broker_a_cut_link_and_a_clone(make_box, broker, tmp_path):
    a = make_box("a", mqtt=broker.table())
    with Sensor(config=a.settings) as sensor:
        teach(sensor.station, "good", 1500)
    broker.kill()
    a.start()
    assert status(a)["line"]["ready"]
    until(lambda: "No link to the broker" in "".join(status(a)["problems"]))
    broker.start()

    with closing(Cable(broker, allowance=1_000_000)) as cable:
        b = make_box("b", mqtt=broker.table(url=cable.url)).start()
        until(lambda: status(b)["representations"] and not status(b)["fleet"]["connected"])
        assert status(b)["representations"] < 1500
        broker.kill()
        b.stop(signal.SIGKILL)
        shutil.copytree(
            b.data, tmp_path / "clone" / "data", ignore=shutil.ignore_patterns("*.sock")
        )
        clone = make_box("clone", mqtt=broker.table())
        clone.configure(name="b")
        with Sensor(config=clone.settings) as sensor:
            teach(sensor.station, "dent")
        cable.allowance = 10**9
        b.start(), clone.start(), broker.start()
        agree(a, b, clone)
        assert status(a)["classes"] == {"dent": 12, "good": 1500}
        until(lambda: [peer["name"] for peer in status(a)["peers"] if peer["in_step"]] == ["b"] * 2)


def test_review_through_the_daemon(make_box, broker, parts):
    a = make_box("a", mqtt=broker.table()).start()
    b = make_box("b", mqtt=broker.table(accept="review")).start()
    b.run("learn", parts / "train")
    b.run("class", "nut", "--verdict", "fail"), b.run("class", "washer", "--verdict", "pass")
    agree(a, b)
    a.run("learn", "--label", "washer", *sorted((parts / "train" / "nut").iterdir()))
    until(lambda: status(b)["waiting_for_review"] == 12)
    assert status(b)["classes"]["nut"] == 12
    assert "would PASS" in b.run("fleet", "reject", "--yes").stdout
    agree(a, b)
    a.run("learn", parts / "new")
    until(lambda: status(b)["waiting_for_review"] == 12)
    assert b.json("fleet", "accept", "--yes")["accepted"] == 12
    assert status(b)["classes"] == dict.fromkeys(("bolt", "gear", "nut", "washer"), 12)


def test_a_missing_key_is_a_settings_error(make_box, broker):
    box = make_box(mqtt=broker.table(key_file="absent.key"))
    assert "absent.key" in box.run("run", expect=2).stderr
