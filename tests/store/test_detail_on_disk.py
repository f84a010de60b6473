"""Detail beyond what memory keeps is read from the journal, and damage to it is a known loss."""

import gc
import random
import tracemalloc

import psutil
import pytest
from msgspec.structs import replace

from edge_runtime.inspection.results import Verdict
from edge_runtime.memory.blob import Blob
from edge_runtime.settings.backup import BackupSettings
from edge_runtime.station.control.remote import RemoteOperations, serve
from edge_runtime.station.state.snapshots import fetch
from edge_runtime.store import detail_on_disk
from edge_runtime.store.backup.saving import save
from edge_runtime.store.backup.target import Folder
from edge_runtime.store.entries import Stored
from edge_runtime.store.packing import pack_record
from edge_runtime.store.store import open_store
from tests.boxes import until
from tests.brokers import Mosquitto
from tests.fleet.linked import in_step, linked
from tests.stations import decide, opened, records_of, sample
from tests.store.samples import add

SIZE = 35_000


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    monkeypatch.setattr(detail_on_disk, "IN_MEMORY", 2 * SIZE)


def detail(number):
    return random.Random(number).randbytes(SIZE)


def teach_detailed(station, count=30):
    samples = [replace(sample("good", n), detail=detail(n)) for n in range(count)]
    station.teaching.teach("default", [("good", one) for one in samples], "tester")


def damage(data, number):
    journal = data / "store/journal"
    with journal.open("r+b") as file:
        file.seek(journal.read_bytes().index(detail(number)) + 100)
        file.write(b"rot")


def test_memory_does_not_grow_with_detail_that_is_taught_opened_or_compacted(tmp_path):
    def is_small():
        return tracemalloc.get_traced_memory()[0] < 100 * SIZE / 4

    rng = random.Random(0)
    tracemalloc.start()
    try:
        store, _ = open_store(tmp_path)
        records = [add(rng, 40, detail=Blob(detail(n))) for n in range(100)]
        store.commit(records)
        assert is_small()
        store, contents = open_store(tmp_path)
        assert is_small()
        store.compact(contents.records[::-1], [])
        assert is_small()
    finally:
        tracemalloc.stop()
    for kept in (records, [stored.record for stored in contents.records]):
        assert [record.detail.read() for record in kept] == list(map(detail, range(100)))
    assert open_store(tmp_path)[1].records[::-1] == [Stored(record, 1) for record in records]


def test_no_replaced_journal_is_held_open(tmp_path):
    gc.collect()
    before = psutil.Process().num_fds()
    with opened(tmp_path) as station:
        teach_detailed(station)
        for _ in range(3):
            station.database.compact()
        assert psutil.Process().num_fds() <= before + 1
    del station
    gc.collect()
    assert psutil.Process().num_fds() <= before


def test_a_command_gets_the_detail_through_the_daemon(tmp_path):
    with opened(tmp_path) as station, serve(station, tmp_path):
        teach_detailed(station)
        adds = fetch(RemoteOperations(tmp_path).snapshots, 1).classes[""]["good"]
    assert {one.detail.read() for one in adds} == set(map(detail, range(30)))


def test_damage_under_a_running_box_is_never_used_and_heals_from_the_mirror(tmp_path):
    data, usb = tmp_path / "box", tmp_path / "usb"
    with opened(data, backup=BackupSettings(to=str(usb))) as station:
        station.recipes.change(1, "tester", defects=False)  # Made-up detail would pass nothing.
        teach_detailed(station)
        save(Folder(usb), station.settings, station.backups.state, None, thorough=False)
        whole, packed = station.health.status().digest, set(map(pack_record, records_of(station)))
        damage(data, 0)
        damage(data, 20)
        station.recipes.set_class("good", "tester", verdict="pass")
        decide(station, "good")
        until(lambda: station.health.status().store.lost == 1)
        until(lambda: decide(station, "good").verdict is Verdict.PASS)
        status = station.health.status()
        assert (status.classes, len(status.store.set_aside)) == ({"good": 29}, 1)

        station.backups.heal_from_mirror()
        assert station.health.status().digest == whole
    with opened(data) as station:
        assert set(map(pack_record, records_of(station))) == packed


def test_damage_under_a_running_box_heals_from_a_peer(tmp_path):
    with (
        Mosquitto(tmp_path / "broker") as broker,
        linked(tmp_path / "a", broker.table()) as a,
        linked(tmp_path / "b", broker.table()) as b,
    ):
        teach_detailed(b)
        in_step(a, b)
        whole = b.health.status().digest
        damage(tmp_path / "a", 20)
        a.backups.rewrite()
        assert a.health.status().store.damaged_places == 1
        until(lambda: a.health.status().digest == whole, "healing")
